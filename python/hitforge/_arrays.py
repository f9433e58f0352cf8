"""Checks users' arrays, and lines constants up with frames."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hitforge.errors import UsageError

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]


def floats(name: str, given: ArrayLike) -> Array:
    """Numbers in single precision."""
    return _numbers(name, given).astype(np.float32, copy=False)


def integers(name: str, given: ArrayLike, dtype: type[np.integer[Any]], most: int | None = None) -> Array:
    """Whole numbers that fit `dtype`, and are at most `most`. None is rounded or wrapped."""
    values, limits = _numbers(name, given), np.iinfo(dtype)
    most = limits.max if most is None else most
    wrong = (values < limits.min) | (values > most)
    if values.dtype.kind == "f":
        wrong |= values != np.floor(values)
    if wrong.any():
        raise UsageError(f"{name} has {values[wrong][0]}: give whole numbers from {limits.min} to {most}")
    return values.astype(dtype, copy=False)


def _numbers(name: str, given: ArrayLike) -> Array:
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
        return np.broadcast_to(values, shape)
    except ValueError:
        raise UsageError(f"{name} has the shape {values.shape}, which does not broadcast to {shape}") from None


def leading(values: Array, entry: Shape) -> Shape:
    """The axes of a constant that run over channels, when one channel's has the shape `entry`."""
    return values.shape[: max(values.ndim - len(entry), 0)]


def rows(name: str, values: Array, entry: Shape, channels: Shape) -> Array:
    """A constant with a row for each of the `channels`, or with one row if they all share it."""
    everywhere = broadcast(name, values, channels + entry)
    if math.prod(leading(values, entry)) == 1:
        return np.broadcast_to(values, leading(values, entry) + entry).reshape(1, *entry)
    return everywhere.reshape(math.prod(channels), *entry)


def shaped(results: Mapping[str, Array], channels: Shape) -> dict[str, Array]:
    """Results with a row for each frame, in the frames' shape."""
    return {name: values.reshape(channels + values.shape[1:]) for name, values in results.items()}
