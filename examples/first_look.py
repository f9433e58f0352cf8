"""A first look at hits: reconstruct a few events, and plot the calorimeters and the strip clusters.

    python examples/first_look.py FOLDER

It simulates its events into FOLDER, and draws FOLDER/first_look.png. It needs matplotlib.
"""

import argparse
from pathlib import Path

import awkward as ak
import numpy as np
from matplotlib.figure import Figure

import hitforge

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("folder", nargs="?", type=Path, default="first_look", help="where its files go")
folder = parser.parse_args().folder
hitforge.simulate(folder, events=5)

job = hitforge.reconstruct(folder / "events.raw", conditions=folder / "conditions")
events = job.to_awkward()
print(job.outcome)

figure = Figure(figsize=(15, 4.5), layout="constrained")
spectra, display, charges = figure.subplots(1, 3)
for name in ("RecHitEB", "RecHitEE", "RecHitHBHE", "RecHitHF"):
    spectra.hist(ak.flatten(events[name].energy), np.geomspace(0.1, 1000, 50), histtype="step", label=name)
    hits = events[name][0]
    hits = hits[hits.energy > 1]
    eta, phi = hitforge.ids.eta(hits.detId), hitforge.ids.phi(hits.detId)
    display.scatter(eta, phi, s=4 * ak.to_numpy(hits.energy / np.cosh(eta)), alpha=0.6)
spectra.set(xscale="log", yscale="log", xlabel="energy (GeV)", ylabel="hits")
spectra.legend()
display.set(xlabel=r"$\eta$", ylabel=r"$\phi$", title="First event, by transverse energy")
charges.hist(ak.flatten(events.SiStripCluster.charge), np.arange(0, 600, 10), histtype="step")
charges.set(xlabel="charge (ADC counts)", ylabel="strip clusters")
figure.savefig(folder / "first_look.png")
print(f"Drew {folder / 'first_look.png'}")
