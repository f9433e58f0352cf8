import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from conftest import assert_same_bits
from distributed import Client, LocalCluster

import hitforge
from hitforge import dask

NAME = "140X_mcRun3_2024_realistic_v26"


@pytest.fixture
def payloads(sample, tmp_path, monkeypatch):
    """Serve the sample's constants as a global tag, and give a function that lists the queries for payloads."""
    if "HITFORGE_TEST_DATA" not in os.environ:
        pytest.skip("the stand-in for Frontier is beside the reference data")
    shared, database, log = Path(os.environ["HITFORGE_TEST_DATA"]).parent, tmp_path / "tag.db", tmp_path / "log"
    writer = [sys.executable, shared / "conddb/make-global-tag", sample / "conditions", database, "--name", NAME]
    subprocess.run(writer, check=True)
    serve = [sys.executable, shared / "frontier/serve", database]
    with log.open("w") as errors, subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=errors, text=True) as server:
        monkeypatch.setenv("FRONTIER_SERVER", server.stdout.readline().strip())
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.delenv("FRONTIER_PROXY", raising=False)
        yield lambda: [line for line in log.read_text().splitlines() if "STREAMER_INFO" in line]
        server.kill()


def test_workers_take_a_name_and_fetch_each_payload_once(payloads, sample, tmp_path):
    local = hitforge.Job(sample / "events.raw", sample / "conditions", detectors="hcal")
    job = replace(local, conditions=NAME)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        dataset = dask.write(client, job, tmp_path / "parts", events_per_part=1)
    expected = local.stream().to_arrow()
    assert_same_bits(pq.read_table(dataset.files), expected)
    assert_same_bits(job.stream().to_arrow(), expected)
    assert len(set(payloads())) == len(payloads()) > 0
    assert len(hitforge.Conditions(NAME).read("ecal.intercalibration")["detId"]) == 75_848


def test_a_path_is_never_a_name():
    with pytest.raises(hitforge.ConditionsError, match="No such file"):
        hitforge.Conditions(Path(NAME)).read("ecal.pedestals")
    with pytest.raises(hitforge.UsageError, match="FRONTIER_SERVER"):
        hitforge.Conditions(NAME).read("ecal.pedestals")


def test_a_job_without_conditions_is_told_to_name_a_global_tag(sample):
    with pytest.raises(hitforge.ConditionsError, match='Try conditions="GLOBAL_TAG"'):
        hitforge.Job(sample / "events.raw", [], preset="run3").stream()
