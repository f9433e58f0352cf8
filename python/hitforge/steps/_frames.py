"""Lines frames up with their constants, and fits them chunk by chunk.

The frames make a grid. Its columns are the channels: the last axes, as many as any constant runs over. Its rows are
the other axes, such as events. So the tables of constants are built once for each channel, however many events it has.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from hitforge import _native
from hitforge._arrays import Array, Arrays, Shape, broadcast, refuse_ambiguous, rows
from hitforge._chunks import Results, chunk_size, counted_from, queue_on, slices

Entries: TypeAlias = dict[str, tuple[Array, Shape]]
"""Arrays by name, each with the shape that it has for one frame."""

_CHUNK_FRAMES = 1 << 13

# One number never serves for all of a channel's values of these, so their last axis cannot be taken for the channels.
_NEVER_UNIFORM = {"covariances", "gain_ratios", "nonlinearity", "templates"}


def fit(
    prepare: Callable[[Arrays], _native.Multifit | _native.Mahi],
    frames: Shape,
    digis: Entries,
    constants: Entries,
    device: str,
) -> Arrays:
    """Run the step that `prepare` makes of some channels' constants. The results have the shape of the `frames`."""
    for name, (values, entry) in constants.items():
        if name not in _NEVER_UNIFORM:
            refuse_ambiguous(name, values, entry, frames)
    tables = {name: rows(name, values, entry, frames) for name, (values, entry) in constants.items()}
    split = len(frames) - max(len(axes) for _, axes in tables.values())
    grid = events, channels = math.prod(frames[:split]), math.prod(frames[split:])
    digi_grids = {
        name: broadcast(name, values, frames + entry).reshape(grid + entry) for name, (values, entry) in digis.items()
    }
    queue = queue_on(device)
    size, results = chunk_size(_CHUNK_FRAMES, queue), Results(grid)
    for block in slices(channels, size):
        with counted_from(block.start, f"channel {block.start}"):
            step = prepare({name: _pick(*table, frames[split:], block) for name, table in tables.items()})
        for some in slices(events, size // max(block.stop - block.start, 1)):
            chunk = {name: values[some, block] for name, values in digi_grids.items()}
            results.put((some, block), step.run(queue, chunk))
    return results.shaped(frames)


def _pick(table: Array, axes: Shape, channels: Shape, block: slice) -> Array:
    """A constant's row for each of a block of the flattened `channels`, or its only one."""
    if not axes:
        return table
    if axes == channels:
        return table[block]
    return table.take(np.broadcast_to(np.arange(len(table)).reshape(axes), channels).flat[block], axis=0)
