"""φ symmetry: miscalibrate the supermodules of the ECAL barrel, and find that again without the truth.

    python examples/phi_symmetry.py FOLDER

Collisions favour no azimuth, so all supermodules must see the same flow of energy. It simulates its events into FOLDER,
and fails if the miscalibration is not found.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import hitforge

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("folder", nargs="?", type=Path, default="phi_symmetry", help="where its files go")
folder = parser.parse_args().folder
hitforge.simulate(folder, events=1200, detectors="ecal")
SUPERMODULES = 36
# Above the noise, and below the rare showers that would dominate the sums.
WINDOW = ["RecHitEB.energy>0.5", "RecHitEB.energy<3"]


def supermodule(det_id):
    """Give a number for each stretch of 20 crystals in φ, on either side."""
    place = hitforge.ids.decode_ecal(det_id)
    return (place["iphi"] - 1) // 20 + SUPERMODULES // 2 * (place["ieta"] > 0)


def scaled(conditions, factors):
    """Make conditions in which each supermodule's intercalibration is multiplied by its factor."""
    record = conditions.read("ecal.intercalibration")
    barrel = hitforge.ids.decode_ecal(record["detId"])["ieta"] != 0
    ids = record["detId"][barrel]
    constants = record["intercalibration"][barrel] * factors[supermodule(ids)]
    return conditions.patch("ecal.intercalibration", {"detId": ids, "intercalibration": constants})


def flow(conditions):
    """Sum the energy in the window for each supermodule. No hit leaves the device."""
    job = hitforge.Job(folder / "events.raw", conditions, columns="RecHitEB.energy", cut=WINDOW)
    job.sum(folder / "sums.parquet")
    sums = pq.read_table(folder / "sums.parquet")
    return np.bincount(supermodule(sums["detId"].to_numpy()), sums["sumEnergy"].to_numpy())


planted = np.random.default_rng(1).normal(1, 0.05, SUPERMODULES)
planted /= planted.mean()
wrong = scaled(hitforge.Conditions(folder / "conditions"), planted)
measured = flow(wrong)

# A change of scale also moves hits into the window and out of it. A known change shows how much that matters.
step = 1.05
slope = np.log(flow(scaled(wrong, np.full(SUPERMODULES, step))).sum() / measured.sum()) / np.log(step)
found = (measured / measured.mean()) ** (1 / slope)

left = np.std(planted / found)
print(f"Planted:          {np.std(planted):.2%} r.m.s.")
print(f"Left afterwards:  {left:.2%} r.m.s., which falls with more events")
if left > np.std(planted) / 3:
    sys.exit("The miscalibration was not found.")
