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
    if not _are_whole(values, least, most):
        wide = values.astype(np.float64)
        wrong = values[(wide < least) | (wide > most) | (wide != np.floor(wide))]
        raise UsageError(f"{name} has {wrong[0]}: give whole numbers from {least} to {most}")
    return values.astype(dtype, copy=False)


def _are_whole(values: Array, least: int, most: int) -> bool:
    if values.size == 0:
        return True
    if values.dtype.kind == "f":
        return least <= float(values.min()) and float(values.max()) <= most and bool((values == np.floor(values)).all())
    # What the type rules out needs no pass over the values.
    own = np.iinfo(values.dtype)
    return (own.min >= least or int(values.min()) >= least) and (own.max <= most or int(values.max()) <= most)


def numbers(name: str, given: ArrayLike) -> Array:
    """Numbers of any type. Booleans become 0 and 1."""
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


def rows(name: str, values: Array, entry: Shape, channels: Shape) -> tuple[Array, Shape]:
    """A constant's rows of the shape `entry`, unrepeated, and the last axes of `channels` that they run over.

    Those axes are none if all channels share one row, and have the length 1 where it is shared along them.
    """
    broadcast(name, values, channels + entry)
    leading = values.shape[: max(values.ndim - len(entry), 0)]
    axes = tuple(itertools.dropwhile(lambda length: length == 1, leading))
    return broadcast(name, values, leading + entry).reshape(math.prod(axes), *entry), axes
