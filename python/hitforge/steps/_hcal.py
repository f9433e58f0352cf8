"""Frames of HB and HE to energies and times."""

import numpy as np
from numpy.typing import ArrayLike

from hitforge import _arguments, _native
from hitforge._arguments import Config
from hitforge._arrays import Array, Shape, floats, integers
from hitforge._signatures import checked
from hitforge.errors import UsageError
from hitforge.steps._frames import Entries, fit

_MOST_SAMPLES = 10


@checked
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
    if codes.ndim == 0 or not 0 < codes.shape[-1] <= _MOST_SAMPLES:
        raise UsageError(f"adc has the shape {codes.shape}: its last axis must have 1 to {_MOST_SAMPLES} samples")
    digis: Entries = {
        "adc": (codes, codes.shape[-1:]),
        "capid": (integers("capid", capid, np.uint8, 3), ()),
        "soi": (integers("soi", soi, np.uint8, codes.shape[-1] - 1), ()),
    }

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
    constants["samples_to_add"] = (integers("samples_to_add", samples_to_add, np.uint8, _MOST_SAMPLES), ())
    changes = _arguments.changes(preset, config)
    return fit(lambda own: _native.Mahi(own, qie == 11, changes), codes.shape[:-1], digis, constants, device)
