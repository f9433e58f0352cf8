"""Cuts a large call into chunks, and gathers their results.

A chunk stays in the cache from its copy to its results, and reuses the memory of the one before. The results go into
arrays of NumPy's, which asks for huge pages. Fresh small pages would cost more than some steps do.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from hitforge import _arguments, _native
from hitforge._arrays import Arrays, Shape
from hitforge.errors import UsageError

# A GPU needs this many times a CPU's chunk to be busy.
_GPU_FACTOR = 64


class _Queues(threading.local):
    def __init__(self) -> None:
        self.by_device: dict[str, _native.Queue] = {}


_QUEUES = _Queues()


def queue_on(device: str) -> _native.Queue:
    """A queue. Each thread keeps the CPU's for its next call, with a chunk's memory. A GPU gets its memory back."""
    queue = _QUEUES.by_device.get(device) or _native.Queue(_arguments.device(device))
    if not queue.is_gpu:
        _QUEUES.by_device[device] = queue
    return queue


def chunk_size(on_cpu: int, queue: _native.Queue) -> int:
    """The size that suits a queue's device."""
    return on_cpu * _GPU_FACTOR if queue.is_gpu else on_cpu


def slices(length: int, size: int) -> Iterator[slice]:
    """Slices of at most `size` that cover `length`. There is always one, so that no input still gives the fields."""
    return (slice(start, min(start + size, length)) for start in range(0, max(length, 1), size))


@contextmanager
def counted_from(first: int, origin: str) -> Iterator[None]:
    """Say in an error where its indices start, unless the chunk is the first."""
    try:
        yield
    except UsageError as error:
        if first == 0:
            raise
        raise UsageError(f"{error} (counted from {origin})") from None


class Results:
    """Arrays with a row for each place of a `grid`, filled chunk by chunk."""

    def __init__(self, grid: Shape) -> None:
        self._grid = grid
        self._arrays: Arrays = {}

    def put(self, place: tuple[slice, ...], chunk: Arrays) -> None:
        """Take the flat rows of a part of the grid."""
        part = tuple(axis.stop - axis.start for axis in place)
        for name, values in chunk.items():
            entry = values.shape[1:]
            if part == self._grid:
                self._arrays[name] = values.reshape(part + entry)
                continue
            if name not in self._arrays:
                self._arrays[name] = np.empty(self._grid + entry, values.dtype)
            self._arrays[name][place] = values.reshape(part + entry)

    def shaped(self, shape: Shape) -> Arrays:
        """The arrays, with `shape` in place of the grid."""
        return {name: values.reshape(shape + values.shape[len(self._grid) :]) for name, values in self._arrays.items()}
