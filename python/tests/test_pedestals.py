import csv
from dataclasses import replace

import numpy as np
import pytest

import hitforge


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pedestal_run")
    hitforge.simulate(folder, 32, occupancy="pedestal", detectors="ecal")
    return hitforge.Job(folder / "events.raw", folder / "conditions", detectors="ecal")


def test_pedestals_are_those_of_numpy(run, tmp_path):
    outcome = run.pedestals(tmp_path, status=True)
    assert outcome.events == 32
    assert outcome.records == ["ecal.pedestals", "ecal.samples_correlation", "ecal.channel_status"]
    assert [part.name for part in outcome.parts] == ["EB gain 12", "EE gain 12"]
    assert "EB gain 12" in str(outcome)
    with (tmp_path / "flagged.csv").open() as file:
        rows = list(csv.reader(file))[1:]
    assert rows
    assert rows == [[str(field) for field in channel] for channel in outcome.flagged]

    digis = replace(run, columns="DigiEE").stream().to_awkward().DigiEE
    counts = (digis.samples.to_numpy() & 0xFFF).astype(float)
    pedestals = hitforge.Conditions(run.conditions, tmp_path).read("ecal.pedestals")
    own = np.isin(pedestals["detId"], digis.detId[0].to_numpy())
    assert own.sum() == outcome.parts[1].measured
    # Now and then a frame of noise is taken for a signal.
    assert np.isclose(pedestals["mean_x12"][own], counts.mean((0, 2)), rtol=1e-6).mean() > 0.999
    assert np.isclose(pedestals["rms_x12"][own], counts.var(0, ddof=1).mean(1) ** 0.5, rtol=1e-6).mean() > 0.999
    truth = hitforge.Conditions(run.conditions).read("ecal.pedestals")
    assert np.array_equal(pedestals["mean_x6"], truth["mean_x6"])


def test_mistakes_raise_and_write_nothing(run, tmp_path):
    with pytest.raises(hitforge.InputError, match="nothing was measured in 3 events"):
        replace(run, events=3).pedestals(tmp_path / "new")
    with pytest.raises(hitforge.UsageError, match="leave them out"):
        replace(run, keep="digis").pedestals(tmp_path / "new")
    assert not list(tmp_path.iterdir())
