"""A closure test: miscalibrate the ECAL barrel ring by ring, measure that against the truth, and undo it.

    python examples/calibration_closure.py FOLDER

It simulates its events into FOLDER, and fails if the calibration does not close.
"""

import argparse
import sys
from pathlib import Path

import awkward as ak
import numpy as np

import hitforge

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("folder", nargs="?", type=Path, default="calibration_closure", help="where its files go")
folder = parser.parse_args().folder
hitforge.simulate(folder, events=100, detectors="ecal")
truth = ak.from_parquet(folder / "truth.parquet").TrueEcal
truth = truth[truth.energy > 5]
BANDS = 17


def band(det_id):
    """Give the band of ten rings that each crystal of the barrel is in."""
    ieta = hitforge.ids.decode_ecal(det_id)["ieta"]
    return (ieta + 85 - (ieta > 0)) // 10


def keys(hits):
    """Give a number for each hit that stands for its event and its crystal."""
    return ak.to_numpy(ak.flatten(ak.local_index(hits, axis=0) << 32 | hits.detId))


def response(conditions):
    """Measure the median of reconstructed over true energy in each band."""
    hits = hitforge.reconstruct(folder / "events.raw", conditions, detectors="ecal").to_awkward().RecHitEB
    _, found, true = np.intersect1d(keys(hits), keys(truth), return_indices=True)
    hits = ak.flatten(hits)[found]
    ratios, bands = ak.to_numpy(hits.energy / ak.flatten(truth).energy[true]), band(hits.detId)
    return np.array([np.median(ratios[bands == index]) for index in range(BANDS)])


def scaled(conditions, factors):
    """Make conditions in which each band's intercalibration is multiplied by its factor."""
    record = conditions.read("ecal.intercalibration")
    barrel = hitforge.ids.decode_ecal(record["detId"])["ieta"] != 0
    ids, constants = record["detId"][barrel], record["intercalibration"][barrel]
    return conditions.patch("ecal.intercalibration", {"detId": ids, "intercalibration": constants * factors[band(ids)]})


injected = np.random.default_rng(1).normal(1, 0.05, BANDS)
wrong = scaled(hitforge.Conditions(folder / "conditions"), injected)
measured = response(wrong)
corrected = response(scaled(wrong, 1 / measured))

print(f"Injected:              {np.std(injected):.2%} r.m.s.")
print(f"Measured - injected:   {np.abs(measured - injected).max():.2%} at most")
print(f"After the correction:  {np.abs(corrected - 1).max():.2%} at most")
if not (np.abs(measured - injected).max() < 0.01 and np.abs(corrected - 1).max() < 0.001):
    sys.exit("The calibration does not close.")
