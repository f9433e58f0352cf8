"""ECAL frames to amplitudes and times."""

import numpy as np
from numpy.typing import ArrayLike

from hitforge import _arguments, _native
from hitforge._arguments import Config
from hitforge._arrays import Array, Arrays, broadcast, floats, integers
from hitforge._signatures import checked
from hitforge.errors import UsageError
from hitforge.steps._frames import Entries, fit

_SAMPLES = 10
_TEMPLATE = 12


@checked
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

    `config={"ecal.fit.method": "weights"}` takes the weights method, which finds each frame's own pedestal.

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
    if counts.shape[-1:] != (_SAMPLES,):
        raise UsageError(f"adc has the shape {counts.shape}: its last axis must have {_SAMPLES} samples")
    digis: Entries = {"adc": (counts, (_SAMPLES,)), "gain_id": (integers("gain_id", gain_id, np.uint8, 3), (_SAMPLES,))}

    constants: Entries = {
        "endcap": (integers("endcap", endcap, np.uint8, 1), ()),
        "pedestals": (floats("pedestals", pedestals), (3,)),
        "noise": (floats("noise", noise), (3,)),
        "gain_ratios": (floats("gain_ratios", gain_ratios), (2,)),
        "time_shifts": (floats("time_shifts", time_shifts), ()),
    }
    if templates is not None:
        constants["templates"] = (floats("templates", templates), (_TEMPLATE,))
    if covariances is not None:
        constants["covariances"] = (floats("covariances", covariances), (_TEMPLATE, _TEMPLATE))
    by_part, changes = _by_part(correlations, time_bias, sample_masks), _arguments.changes(preset, config)
    return fit(lambda own: _native.Multifit(own | by_part, changes), counts.shape[:-1], digis, constants, device)


def _by_part(
    correlations: ArrayLike | None, time_bias: tuple[ArrayLike, ArrayLike] | None, sample_masks: ArrayLike
) -> Arrays:
    """The constants of the barrel and the endcaps as wholes, as far as they are given."""
    arrays = {"sample_masks": broadcast("sample_masks", integers("sample_masks", sample_masks, np.uint16), (2,))}
    if correlations is not None:
        arrays["correlations"] = broadcast("correlations", floats("correlations", correlations), (2, 3, _SAMPLES))
    if time_bias is not None:
        if len(time_bias) != 2:
            raise UsageError(f"time_bias has {len(time_bias)} curves: give one for the barrel and one for the endcaps")
        for index, name in enumerate(("barrel_bias", "endcap_bias")):
            arrays[name] = floats("time_bias", time_bias[index])
            if arrays[name].size and arrays[name].shape[1:] != (2,):
                raise UsageError(f"time_bias has a curve of the shape {arrays[name].shape}, not (n, 2)")
    return arrays
