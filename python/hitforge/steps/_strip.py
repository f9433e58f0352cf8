"""Strip digis to clusters."""

import json
from collections import Counter
from collections.abc import Iterator

import awkward as ak
import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from hitforge import _arguments, _native
from hitforge._arguments import Config, Time
from hitforge._arrays import Array, Arrays, broadcast, identifiers, integers, numbers
from hitforge._chunks import chunk_size, counted_from, queue_on
from hitforge._signatures import checked
from hitforge.conditions import Sources, _stack
from hitforge.errors import UsageError, _warn
from hitforge.steps._joiner import joiner
from hitforge.steps._modules import distinct, module_constants

# About one event at high pile-up.
_CHUNK_DIGIS = 1 << 19


@checked
def clusterize(
    det_id: ArrayLike,
    strip: ArrayLike,
    adc: ArrayLike,
    *,
    counts: ArrayLike | None = None,
    noise: ArrayLike | None = None,
    gain: ArrayLike = 1.0,
    bad: ArrayLike = False,
    modules: ArrayLike | None = None,
    strips: ArrayLike = 768,
    conditions: Sources | None = None,
    run: int | None = None,
    lumi: int = 1,
    time: Time = None,
    candidates: bool = False,
    preset: str | None = None,
    config: Config = None,
    device: str = "auto",
) -> ak.Array:
    """Cluster zero-suppressed strip digis, with constants from arrays (`noise` and so on) or from `conditions`.

    Args:
        det_id: The module of each digi, or of all. Each event's digis are sorted by module and then by strip.
        strip: The strip of each digi.
        adc: Its count.
        counts: The number of digis in each event, if there are several events.
        noise: `(modules, strips)` in counts, which is rounded to tenths as CMS stores it.
        gain: `(modules, strips // 128)`, that of each APV.
        bad: `(modules, strips)`, whether each strip is bad.
        modules: The ids that those rows belong to. By default, the different `det_id` in rising order.
        strips: The size of each module, 512 or 768. The arrays are as wide as the largest.
        conditions: Sources that have the strip records, which are read as they are at `run`, `lumi` and `time`.
            Records that change need the `run`, or the `time`.
        candidates: Whether to keep what has a seed but fails a later cut, marked by `trueCluster`.

    Returns:
        Clusters as in `SiStripCluster`; with `counts`, a list of them for each event.
    """
    ids = identifiers("det_id", det_id)
    places = integers("strip", strip, np.uint16)
    if places.ndim != 1:
        raise UsageError(f"strip has the shape {places.shape}: give flat arrays, and the digis of each event as counts")
    sizes = integers("counts", [places.size] if counts is None else counts, np.uint32)
    if sizes.ndim != 1:
        raise UsageError(f"counts has the shape {sizes.shape}: give one number for each event")
    offsets = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
    if offsets[-1] != places.size:
        raise UsageError(f"counts adds up to {offsets[-1]}, but there are {places.size} digis")
    digis = {
        "det_id": broadcast("det_id", ids, places.shape),
        "strip": places,
        "adc": broadcast("adc", integers("adc", adc, np.uint16), places.shape),
    }

    is_plain = np.all(numbers("gain", gain) == 1) and not np.any(numbers("bad", bad))
    if conditions is not None and noise is None and modules is None and is_plain:
        sources = _stack(conditions)._loaded()
    elif conditions is None and noise is not None:
        sources = module_constants(distinct(ids) if modules is None else modules, strips, noise, gain, bad)
    else:
        raise UsageError("give the strips' constants either as arrays, starting with noise, or as conditions")
    when, changes = _arguments.when(run, lumi, time), _arguments.changes(preset, config)
    step, queue = _native.Clusterizer(sources, when, candidates, changes), queue_on(device)

    clusters, faults = None, Counter[tuple[str, str]]()
    for first, last in _chunks(offsets, chunk_size(_CHUNK_DIGIS, queue)):
        with counted_from(first, f"digi {offsets[first]} and event {first}"):
            table, counted = step.run(queue, _events(digis, offsets[first : last + 1]))
        found = pa.record_batch(table).column("SiStripCluster")
        clusters = clusters or joiner(found.type)
        clusters.add(found, share=(offsets[last] + last + 1) / (offsets[-1] + len(offsets)))
        for count in json.loads(counted):
            if count["severity"] in ("error", "warning", "unmatched"):
                faults[count["kind"], count["meaning"]] += count["times"]
    for (kind, meaning), times in faults.items():
        _warn(f"{kind}, {times} times: {meaning}")
    assert clusters is not None
    return ak.Array(clusters.layout().content if counts is None else clusters.layout())


def _chunks(offsets: Array, size: int) -> Iterator[tuple[int, int]]:
    """Ranges of whole events with at least `size` digis each, and then the rest. There is always one."""
    first, events = 0, len(offsets) - 1
    while (last := int(np.searchsorted(offsets, offsets[first] + size))) < events:
        yield first, last
        first = last
    yield first, events


def _events(digis: Arrays, offsets: Array) -> Arrays:
    """The digis between the first and the last of `offsets`."""
    own = {name: column[offsets[0] : offsets[-1]] for name, column in digis.items()}
    return own | {"offsets": (offsets - offsets[0]).astype(np.uint32)}
