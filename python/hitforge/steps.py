"""Single steps of the reconstruction on plain arrays, for test beams and machine learning.

Frames have their samples on the last axis, after any others, such as `(events, channels, samples)`. A constant has
one channel's values on its last axes, and broadcasts against the frames' other axes. So it may be shared by all, or
be given for each channel or for each frame.

`preset` (`run3` by default), `config` and `device` are as in `hitforge.Job`. The results are those of a whole job, in
every bit. A call uses one thread and releases the GIL, so several threads can share out the frames.
"""

import json
import math
import warnings

import awkward as ak
import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from hitforge import _arguments, _native
from hitforge._arguments import Config, Time
from hitforge._arrays import Array, Shape, broadcast, floats, integers, leading, rows, shaped
from hitforge.conditions import Sources, _stack
from hitforge.errors import HitforgeWarning, UsageError

__all__ = ["clusterize", "mahi", "multifit"]

_ECAL_SAMPLES = 10
_TEMPLATE = 12
_MOST_HCAL_SAMPLES = 10
_APV_STRIPS = 128
_MODULE_SIZES = (512, 768)


def multifit(
    adc: ArrayLike,
    gain_id: ArrayLike = 1,
    *,
    pedestals: ArrayLike,
    noise: ArrayLike,
    gain_ratios: ArrayLike = (2.0, 6.0),
    endcap: ArrayLike = False,
    templates: ArrayLike | None = None,
    covariances: ArrayLike | None = None,
    correlations: ArrayLike | None = None,
    time_shifts: ArrayLike = 0.0,
    time_bias: tuple[ArrayLike, ArrayLike] | None = None,
    sample_masks: ArrayLike = 0x3FF,
    preset: str | None = None,
    config: Config = None,
    device: str = "auto",
) -> dict[str, Array]:
    """Fit the amplitudes and times of ECAL frames. Constants that are left out are the nominal ones.

    Args:
        adc: `(..., 10)` counts. Of the `samples` of `DigiEB`, they are `samples & 0xFFF`.
        gain_id: Each sample's gain: 1, 2 and 3 for gains 12, 6 and 1, and 0 if saturated. It is `samples >> 12`.
        pedestals: `(..., 3)` counts, at gains 12, 6 and 1.
        noise: `(..., 3)`, their r.m.s.
        gain_ratios: `(..., 2)`, gain 12 over gain 6, and gain 6 over gain 1.
        endcap: Whether the channel takes the endcaps' settings and nominal constants.
        templates: `(..., 12)`, the pulse at intervals of 25 ns, with its peak of 1 in the third place.
        covariances: `(..., 12, 12)`, that of the template.
        correlations: `(2, 3, 10)`, that of the noise by part, gain, and the distance between two samples.
        time_shifts: The time calibration plus its offset, in ns. It decides only the out-of-time flag.
        time_bias: For the barrel and the endcaps, `(n, 2)` rising amplitudes, each with what the ratio method adds to
            the time there, in ns.
        sample_masks: `(2,)`, the samples that the ratio method uses in each part. Sample 0 is bit 9.

    Returns:
        The fields of `UncalibEB`: `amplitude`, `amplitudeError`, `outOfTimeAmplitudes` and `pedestal` in counts,
        `chi2`, `jitter`, `jitterError` and `uncorrectedJitter` in clocks of 25 ns, `aux`, `flags` and `quality`.
    """
    counts = integers("adc", adc, np.uint16, 0xFFF)
    if counts.shape[-1:] != (_ECAL_SAMPLES,):
        raise UsageError(f"adc has the shape {counts.shape}: its last axis must have {_ECAL_SAMPLES} samples")
    frames, nominal = counts.shape[:-1], _native.nominal_ecal()
    part = integers("endcap", endcap, np.uint8, 1)

    square = (_TEMPLATE, _TEMPLATE)
    if covariances is None:
        table, places = nominal["covariances"], part
    else:
        table = floats("covariances", covariances)
        own = leading(table, square)
        table, places = broadcast("covariances", table, own + square), np.arange(math.prod(own)).reshape(own)
    by_channel: dict[str, tuple[Array, Shape]] = {
        "endcap": (part, ()),
        "pedestals": (floats("pedestals", pedestals), (3,)),
        "noise": (floats("noise", noise), (3,)),
        "gain_ratios": (floats("gain_ratios", gain_ratios), (2,)),
        "templates": (
            nominal["templates"][part] if templates is None else floats("templates", templates),
            (_TEMPLATE,),
        ),
        "time_shifts": (floats("time_shifts", time_shifts), ()),
    }
    arrays = {name: rows(name, values, entry, frames) for name, (values, entry) in by_channel.items()}
    # The shifts go by the fit's channels, so there must be as many of those.
    if len(arrays["time_shifts"]) != 1:
        arrays["endcap"] = broadcast("endcap", part, frames).ravel()
    correlations = nominal["correlations"].reshape(2, 3, -1) if correlations is None else correlations
    arrays |= {
        "adc": counts,
        "gain_id": broadcast("gain_id", integers("gain_id", gain_id, np.uint8, 3), counts.shape),
        "covariances": table,
        "covariance_indices": rows("covariances", places.astype(np.uint32), (), frames),
        "correlations": broadcast("correlations", floats("correlations", correlations), (2, 3, _ECAL_SAMPLES)),
        "sample_masks": broadcast("sample_masks", integers("sample_masks", sample_masks, np.uint16), (2,)),
    }
    for index, name in enumerate(("barrel_bias", "endcap_bias")):
        arrays[name] = nominal[name] if time_bias is None else floats("time_bias", time_bias[index])
        if arrays[name].size and arrays[name].shape[1:] != (2,):
            raise UsageError(f"time_bias has a curve of the shape {arrays[name].shape}, not (n, 2)")
    return shaped(_native.multifit(arrays, _arguments.changes(preset, config), _arguments.device(device)), frames)


def mahi(
    adc: ArrayLike,
    capid: ArrayLike = 0,
    *,
    pedestals: ArrayLike,
    widths: ArrayLike,
    gains: ArrayLike,
    qie_slopes: ArrayLike,
    fc_by_pe: ArrayLike,
    pulse_shape: ArrayLike,
    qie_offsets: ArrayLike = 0.0,
    effective_pedestals: ArrayLike | None = None,
    effective_widths: ArrayLike | None = None,
    noise_correlation: ArrayLike = 0.0,
    nonlinearity: ArrayLike = (1.0, 0.0, 0.0),
    samples_to_add: ArrayLike = 2,
    containment_phase: ArrayLike = 6.0,
    soi: ArrayLike = 3,
    qie: int = 11,
    preset: str | None = None,
    config: Config = None,
    device: str = "auto",
) -> dict[str, Array]:
    """Fit the energies and times of HB and HE frames, with MAHI and Method 0. Charges are in fC.

    Args:
        adc: `(..., samples)` QIE codes, usually 8 and at most 10 to a frame.
        capid: The capacitor of each frame's first sample.
        pedestals: `(..., 4)` by capacitor, of the electronics alone.
        widths: `(..., 4)`, their widths.
        gains: `(..., 4)` in GeV per fC, with the response correction.
        qie_slopes: `(..., 4, 4)` by capacitor and then range, as in `hcal.qie_data`.
        fc_by_pe: The charge of one photoelectron.
        pulse_shape: CMSSW's number of the shape, such as 208 for a SiPM or 105 for an HPD.
        qie_offsets: `(..., 4, 4)`, like the slopes.
        effective_pedestals: `(..., 4)` with a SiPM's dark current. By default it has none.
        effective_widths: `(..., 4)`, their widths.
        noise_correlation: That of neighbouring samples.
        nonlinearity: `(..., 3)`, the SiPM's correction as a polynomial in the pixels fired, the constant first.
        samples_to_add: The samples that Method 0 adds.
        containment_phase: The phase in ns of that sum's containment correction, or NaN for none.
        soi: The index of each frame's sample of interest.
        qie: The chip: 11 with SiPMs, or 8 with HPDs.

    Returns:
        `energy`, `time`, `chi2`, `eraw`, `traw`, `flags` and `quality` as in `RecHitHBHE`. For the 8 samples of the
        fit, their `charges` above the pedestal, and the `amplitudes` of the pulses that start in them.
    """
    if qie not in (8, 11):
        raise UsageError(f"qie is {qie!r}: give 8 or 11")
    codes = integers("adc", adc, np.uint8, 255 if qie == 11 else 127)
    if codes.ndim == 0 or not 0 < codes.shape[-1] <= _MOST_HCAL_SAMPLES:
        raise UsageError(f"adc has the shape {codes.shape}: its last axis must have 1 to {_MOST_HCAL_SAMPLES} samples")
    frames = codes.shape[:-1]

    given: dict[str, tuple[ArrayLike, Shape]] = {
        "pedestals": (pedestals, (4,)),
        "widths": (widths, (4,)),
        "gains": (gains, (4,)),
        "effective_pedestals": (pedestals if effective_pedestals is None else effective_pedestals, (4,)),
        "effective_widths": (widths if effective_widths is None else effective_widths, (4,)),
        "qie_slopes": (qie_slopes, (4, 4)),
        "qie_offsets": (qie_offsets, (4, 4)),
        "nonlinearity": (nonlinearity, (3,)),
        "fc_by_pe": (fc_by_pe, ()),
        "noise_correlation": (noise_correlation, ()),
        "containment_phase": (containment_phase, ()),
    }
    constants = {name: (floats(name, values), entry) for name, (values, entry) in given.items()}
    constants["pulse_shape"] = (integers("pulse_shape", pulse_shape, np.uint32), ())
    constants["samples_to_add"] = (integers("samples_to_add", samples_to_add, np.uint8, _MOST_HCAL_SAMPLES), ())

    # Frames take the constants in turn, so those need not be repeated along the axes that none of them has.
    channels = frames[max(len(frames) - max(len(leading(*constant)) for constant in constants.values()), 0) :]
    arrays = {name: broadcast(name, values, channels + entry) for name, (values, entry) in constants.items()}
    arrays |= {
        "adc": codes.reshape(-1, codes.shape[-1]),
        "capid": broadcast("capid", integers("capid", capid, np.uint8, 3), frames),
        "soi": broadcast("soi", integers("soi", soi, np.uint8, codes.shape[-1] - 1), frames),
    }
    hits = _native.mahi(arrays, qie == 11, _arguments.changes(preset, config), _arguments.device(device))
    return shaped(hits, frames)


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
    run: int = 1,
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
        candidates: Whether to keep what has a seed but fails a later cut, marked by `trueCluster`.

    Returns:
        Clusters as in `SiStripCluster`; with `counts`, a list of them for each event.
    """
    ids = integers("det_id", det_id, np.uint32)
    places = integers("strip", strip, np.uint16)
    if places.ndim != 1:
        raise UsageError(f"strip has the shape {places.shape}: give flat arrays, and the digis of each event as counts")
    sizes = integers("counts", [places.size] if counts is None else counts, np.uint32)
    if sizes.sum(dtype=np.uint64) != places.size:
        raise UsageError(f"counts adds up to {sizes.sum(dtype=np.uint64)}, but there are {places.size} digis")
    digis = {
        "offsets": np.concatenate([[0], np.cumsum(sizes)]).astype(np.uint32),
        "det_id": broadcast("det_id", ids, places.shape),
        "strip": places,
        "adc": broadcast("adc", integers("adc", adc, np.uint16), places.shape),
    }

    if conditions is not None and noise is None and modules is None and np.all(gain == 1.0) and not np.any(bad):
        sources = _stack(conditions)._loaded
    elif conditions is None and noise is not None:
        sources = _strip_constants(np.unique(ids) if modules is None else modules, strips, noise, gain, bad)
    else:
        raise UsageError("give the strips' constants either as arrays, starting with noise, or as conditions")
    when, changes = (run, lumi, _arguments.time(time)), _arguments.changes(preset, config)
    table, counted = _native.clusterize(digis, sources, when, candidates, changes, _arguments.device(device))
    for count in json.loads(counted):
        if count["severity"] in ("error", "warning", "unmatched"):
            warnings.warn(f"{count['kind']}, {count['times']} times: {count['meaning']}", HitforgeWarning, stacklevel=2)
    clusters = ak.from_arrow(pa.record_batch(table))["SiStripCluster"]
    return clusters[0] if counts is None else clusters


def _strip_constants(
    modules: ArrayLike, strips: ArrayLike, noise: ArrayLike, gain: ArrayLike, bad: ArrayLike
) -> _native.Sources:
    ids = integers("modules", modules, np.uint32).ravel()
    sizes = integers("strips", strips, np.uint16)
    if not np.isin(sizes, _MODULE_SIZES).all():
        raise UsageError("strips must be 512 or 768")
    noises, gains = floats("noise", noise), floats("gain", gain)
    for name, values in (("noise", noises), ("gain", gains)):
        if not (np.isfinite(values) & (values >= 0)).all():
            raise UsageError(f"{name} has a value that is negative or not finite")

    def full_rows(name: str, values: Array, strips_each: int = 1) -> Array:
        width = int(sizes.max(initial=min(_MODULE_SIZES))) // strips_each
        spare = max(_MODULE_SIZES) // strips_each - width
        return np.pad(broadcast(name, values, (len(ids), width)), ((0, 0), (0, spare)))

    arrays = {
        "modules": ids,
        "apvs": broadcast("strips", sizes // _APV_STRIPS, ids.shape),
        "noise": full_rows("noise", noises),
        "gain": full_rows("gain", gains, _APV_STRIPS),
        "bad": full_rows("bad", integers("bad", bad, np.uint8, 1)),
    }
    return _native.Sources([_native.Source.of_strip_modules(arrays)], False)
