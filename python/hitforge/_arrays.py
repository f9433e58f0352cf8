"""Checks and converts users' arrays."""

import itertools
import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hitforge.errors import UsageError

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, Array]
Shape: TypeAlias = tuple[int, ...]


def floats(name: str, given: ArrayLike) -> Array:
    """Numbers in single precision."""
    return numbers(name, given).astype(np.float32, copy=False)


def integers(name: str, given: ArrayLike, dtype: type[np.integer[Any]], most: int | None = None) -> Array:
    """Whole numbers that fit `dtype`, and are at most `most`. None is rounded or wrapped."""
    values, limits = numbers(name, given), np.iinfo(dtype)
    least, most = limits.min, limits.max if most is None else most
    refuse_rounded(name, values)
    if not _are_whole(values, least, most):
        wide = values.astype(np.float64)
        wrong = values[(wide < least) | (wide > most) | (wide != np.floor(wide))]
        raise UsageError(f"{name} has {wrong[0]}: give whole numbers from {least} to {most}")
    return values.astype(dtype, copy=False)


def identifiers(name: str, given: ArrayLike) -> Array:
    """Detector ids. One that has been a float may have been rounded to the id of a neighbour."""
    values = numbers(name, given)
    if values.dtype.kind == "f" and values.size:
        raise UsageError(f"{name} has the type {values.dtype}, which can round an id: give whole numbers as integers")
    return integers(name, values, np.uint32)


def refuse_rounded(name: str, values: Array) -> None:
    """Refuse floats that stand for whole numbers, if their type cannot tell those from the next."""
    if values.dtype.kind == "f" and np.any(np.abs(values) > 2.0 ** (np.finfo(values.dtype).nmant + 1)):
        raise UsageError(f"{name} has the type {values.dtype}, which rounds its values: give whole numbers as integers")


def _are_whole(values: Array, least: int, most: int) -> bool:
    if values.size == 0:
        return True
    if values.dtype.kind == "f":
        return least <= float(values.min()) and float(values.max()) <= most and bool((values == np.floor(values)).all())
    # What the type rules out needs no pass over the values.
    own = np.iinfo(values.dtype)
    return (own.min >= least or int(values.min()) >= least) and (own.max <= most or int(values.max()) <= most)


def _has_gaps(given: Any) -> bool:
    """Whether a value is masked or null. NumPy would take the number under the mask, or NaN."""
    if isinstance(given, list | tuple):
        return not set(map(type, given)) <= {int, float} and any(map(_has_gaps, given))
    if hasattr(given, "null_count"):
        return bool(np.any(np.asarray(given.null_count() if callable(given.null_count) else given.null_count)))
    return isinstance(given, np.ma.MaskedArray) and bool(np.ma.is_masked(given))


def numbers(name: str, given: ArrayLike) -> Array:
    """Numbers of any type. Booleans become 0 and 1."""
    if _has_gaps(given):
        raise UsageError(f"{name} has masked or missing values: fill them in, or leave their channels out")
    try:
        values = np.asarray(given)
    except ValueError as error:
        raise UsageError(f"{name} is no regular array: {error}") from error
    if values.dtype.kind not in "biuf":
        raise UsageError(f"{name} has the type {values.dtype}: give numbers")
    return values.astype(np.uint8) if values.dtype.kind == "b" else values


def broadcast(name: str, values: Array, shape: Shape) -> Array:
    """`values` in `shape`, by NumPy's rules."""
    try:
        return values if values.shape == shape else np.broadcast_to(values, shape)
    except ValueError:
        raise UsageError(f"{name} has the shape {values.shape}, which does not broadcast to {shape}") from None


def refuse_ambiguous(name: str, values: Array, entry: Shape, channels: Shape) -> None:
    """Refuse a constant that NumPy's rules share among all channels, if it may as well have a value for each."""
    if 0 < values.ndim <= len(entry) and channels and values.shape[0] == channels[-1] > 1:
        shared = (1,) * (len(entry) + 1 - values.ndim) + values.shape
        each = values.shape + (1,) * (len(entry) + 1 - values.ndim)
        raise UsageError(
            f"{name} has the shape {values.shape}, which is ambiguous with {channels[-1]} channels: "
            f"give {shared} for values that all channels share, or {each} for those of each channel"
        )


def rows(name: str, values: Array, entry: Shape, channels: Shape) -> tuple[Array, Shape]:
    """A constant's rows of the shape `entry`, unrepeated, and the last axes of `channels` that they run over.

    Those axes are none if all channels share one row, and have the length 1 where it is shared along them.
    """
    broadcast(name, values, channels + entry)
    leading = values.shape[: max(values.ndim - len(entry), 0)]
    axes = tuple(itertools.dropwhile(lambda length: length == 1, leading))
    return broadcast(name, values, leading + entry).reshape(math.prod(axes), *entry), axes
