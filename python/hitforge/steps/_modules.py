"""The constants of strip modules, from arrays to conditions."""

import numpy as np
from numpy.typing import ArrayLike

from hitforge import _native
from hitforge._arrays import Array, Arrays, floats, identifiers, integers, numbers, refuse_ambiguous, rows
from hitforge.errors import UsageError

_APV_STRIPS = 128
_SIZES = (512, 768)

# Copies of the arrays that were given last, and what was made of them.
_latest: tuple[Arrays, _native.Sources] | None = None


def distinct(det_id: Array) -> Array:
    """The different ids in rising order. A module's digis are neighbours, so few need to be sorted."""
    return _without_repeats(np.sort(_without_repeats(det_id.reshape(-1))))


def _without_repeats(values: Array) -> Array:
    return np.concatenate([values[:1], values[1:].compress(values[1:] != values[:-1])])


def module_constants(
    modules: ArrayLike, strips: ArrayLike, noise: ArrayLike, gain: ArrayLike, bad: ArrayLike
) -> _native.Sources:
    """The clusterizer's records. A whole tracker's take as long as dozens of events, so the latest are kept."""
    global _latest
    named = {"modules": identifiers("modules", modules), "strips": strips, "noise": noise, "gain": gain, "bad": bad}
    given, latest = {name: numbers(name, values) for name, values in named.items()}, _latest
    if latest is None or not all(np.array_equal(given[name], latest[0][name]) for name in given):
        copies = {name: values.copy() for name, values in given.items()}
        _latest = latest = copies, _build(**copies)
    return latest[1]


def _build(modules: Array, strips: Array, noise: Array, gain: Array, bad: Array) -> _native.Sources:
    ids, sizes = modules.ravel(), integers("strips", strips, np.uint16)
    if not set(np.unique(sizes).tolist()) <= set(_SIZES):
        raise UsageError("strips must be 512 or 768")
    noises, gains = floats("noise", noise), floats("gain", gain)
    for name, values in (("noise", noises), ("gain", gains)):
        if not (values.min(initial=0) >= 0 and values.max(initial=0) < np.inf):
            raise UsageError(f"{name} has a value that is negative or not finite")
    width = int(sizes.max(initial=min(_SIZES)))
    for name, values in (("noise", noises), ("gain", gains), ("bad", bad)):
        refuse_ambiguous(name, values, (width,), ids.shape)
    arrays = {
        "modules": ids,
        "apvs": rows("strips", (sizes // _APV_STRIPS).astype(np.uint8), (), ids.shape)[0],
        "noise": rows("noise", noises, (width,), ids.shape)[0],
        "gain": rows("gain", gains, (width // _APV_STRIPS,), ids.shape)[0],
        "bad": rows("bad", integers("bad", bad, np.uint8, 1), (width,), ids.shape)[0],
    }
    return _native.strip_constants(arrays)
