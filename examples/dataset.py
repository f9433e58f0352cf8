"""A dataset on a cluster: reconstruct several files into Parquet parts, and read them as one table.

    python examples/dataset.py FOLDER

It simulates its events into FOLDER, and writes FOLDER/hits. Run it again, and it finds nothing left to do. On a farm,
only the cluster differs: see docs/python.md.
"""

import argparse
from pathlib import Path

import awkward as ak
from distributed import Client, LocalCluster

import hitforge

# The workers are processes that import this file.
if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default="dataset", help="where its files go")
    folder = parser.parse_args().folder
    # One seed is one detector, so a single set of conditions serves both files.
    for occupancy in ("standard", "empty"):
        hitforge.simulate(folder / occupancy, events=12, occupancy=occupancy, detectors="ecal,hcal")
    job = hitforge.Job(sorted(folder.glob("*/events.raw")), folder / "standard/conditions", detectors="ecal,hcal")

    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster, Client(cluster) as client:
        dataset = hitforge.dask.write(client, job, folder / "hits", events_per_part=5)

    energies = ak.from_parquet(dataset.files, columns="RecHitEB.energy").RecHitEB.energy
    print(f"{dataset.events} events in {len(dataset.files)} parts, with {ak.sum(energies):.0f} GeV in the ECAL barrel")
