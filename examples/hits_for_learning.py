"""Calorimeter hits above 0.5 GeV with their positions, for machine learning: as one flat table, and as tensors.

    python examples/hits_for_learning.py FOLDER

It simulates its events into FOLDER, and writes FOLDER/table.parquet. With torch and a GPU, the tensors never leave
the card.
"""

import argparse
import dataclasses
import importlib.util
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import hitforge

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("folder", nargs="?", type=Path, default="hits_for_learning", help="where its files go")
folder = parser.parse_args().folder
hitforge.simulate(folder, events=20, detectors="ecal,hcal")
PARTS = ["RecHitEB", "RecHitEE", "RecHitHBHE", "RecHitHF"]
FEATURES = ["energy", "time", "x", "y", "z"]
job = hitforge.Job(
    folder / "events.raw",
    folder / "conditions",
    columns=[f"{part}.{feature}" for part in PARTS for feature in FEATURES],
    cut=[f"{part}.energy>0.5" for part in PARTS],
)

# A row for each hit, as pandas and most training code want it.
events = job.stream().to_arrow().combine_chunks().to_batches()[0]
tables = []
for part in PARTS:
    hits = pa.Table.from_struct_array(events[part].flatten())
    hits = hits.append_column("event", events["event"].take(events[part].value_parent_indices()))
    tables.append(hits.append_column("part", pa.repeat(part, len(hits))))
table = pa.concat_tables(tables)
pq.write_table(table, folder / "table.parquet")
print(f"{len(table)} hits of {len(events)} events are in {folder / 'table.parquet'}")

# A matrix of features for each batch, made where the hits are.
if importlib.util.find_spec("torch"):
    import torch as library

    device = "cuda" if library.cuda.is_available() else "cpu"
else:
    library, device = np, "cpu"
rows = 0
for batch in dataclasses.replace(job, device=device).stream_on_device():
    for part in PARTS:
        features = library.stack([library.from_dlpack(batch[part][name]) for name in FEATURES], 1)
        rows += len(features)
print(f"{rows} rows of {len(FEATURES)} features went to {library.__name__} on the device {device}")
if rows != len(table):
    sys.exit("The tensors and the table differ.")
