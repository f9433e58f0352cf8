"""HCAL's ADC codes to charges."""

import numpy as np
from numpy.typing import ArrayLike

from hitforge import _native
from hitforge._arrays import Array, broadcast, floats, integers, refuse_ambiguous
from hitforge._signatures import checked
from hitforge.errors import UsageError

_ENTRY = (4, 4)


@checked
def charges(
    adc: ArrayLike, capid: ArrayLike = 0, *, qie: int, qie_slopes: ArrayLike, qie_offsets: ArrayLike = 0.0
) -> Array:
    """Convert the codes of a QIE to charges in fC, with their pedestal, as in the digis' column `charge`.

    Args:
        adc: `(..., samples)` QIE codes.
        capid: The capacitor of each frame's first sample, or with as many axes as `adc` that of every sample.
        qie: The chip: 8, 10 or 11.
        qie_slopes: `(..., 4, 4)` by capacitor and then range, as in `hcal.qie_data`. With 1, the charges are in units
            of the chip's narrowest bin.
        qie_offsets: `(..., 4, 4)`, like the slopes.

    Returns:
        A charge for each code.
    """
    if qie not in (8, 10, 11):
        raise UsageError(f"qie is {qie!r}: give 8, 10 or 11")
    bins = _native.qie_bins(qie == 8)
    codes = integers("adc", adc, np.uint8, len(bins["centre"]) - 1)
    if codes.ndim == 0:
        raise UsageError("adc is one number: give it an axis of samples")
    frames = codes.shape[:-1]
    capacitors = integers("capid", capid, np.uint8, 3)
    if capacitors.ndim < codes.ndim:
        turns = (np.arange(codes.shape[-1]) % 4).astype(np.uint8)
        capacitors = (broadcast("capid", capacitors, frames)[..., np.newaxis] + turns) % 4
    places = (
        *np.indices((*frames, 1), sparse=True)[:-1],
        broadcast("capid", capacitors, codes.shape),
        bins["range"][codes],
    )

    def of_each_code(name: str, given: ArrayLike) -> Array:
        values = floats(name, given)
        if not np.isfinite(values).all():
            raise UsageError(f"{name} has a value that is not finite")
        refuse_ambiguous(name, values, _ENTRY, frames)
        found: Array = broadcast(name, values, frames + _ENTRY)[places]
        return found

    slopes = of_each_code("qie_slopes", qie_slopes)
    if (slopes <= 0).any():
        raise UsageError("qie_slopes has a value that is not positive")
    result: Array = (bins["centre"][codes] - of_each_code("qie_offsets", qie_offsets)) / slopes
    return result
