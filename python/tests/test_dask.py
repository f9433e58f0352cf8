import json
import os
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import awkward as ak
import pyarrow.parquet as pq
import pytest
from conftest import assert_same_bits
from distributed import Client, LocalCluster

import hitforge
from hitforge import _worker, dask


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


def stamps(folder):
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.glob("*.parquet")}


def test_a_rerun_does_only_what_is_missing_and_workers_load_conditions_once(client, ecal_job, ecal_table, tmp_path):
    def loads():
        return client.run(lambda: _worker._open.cache_info().misses)

    before = loads()
    dataset = dask.write(client, ecal_job, tmp_path, events_per_part=5)
    assert max(count - before[worker] for worker, count in loads().items()) == 1
    assert (dataset.events, len(dataset.files), dataset.is_complete) == (48, 10, True)

    first = stamps(tmp_path)
    dataset.files[3].unlink()
    dataset.files[9].write_bytes(b"cut short")
    dask.write(client, replace(ecal_job, device="cpu", threads=2), tmp_path)
    redone = sorted(name for name, stamp in stamps(tmp_path).items() if stamp != first[name])
    assert redone == [dataset.files[3].name, dataset.files[9].name]
    assert_same_bits(pq.read_table(tmp_path), ecal_table)


def test_a_dataset_never_mixes_settings_or_inputs(client, ecal_job, tmp_path):
    raw, conditions, folder = tmp_path / "events.raw", tmp_path / "conditions", tmp_path / "hits"
    shutil.copy(ecal_job.inputs[0], raw)
    shutil.copytree(Path(ecal_job.inputs[0]).with_name("conditions"), conditions)
    job = replace(ecal_job, inputs=raw, conditions=conditions)
    dask.write(client, job, folder)
    first = stamps(folder)

    record = job.conditions.read("ecal.adc_to_gev")
    for change, message in [
        ({"preset": "run2"}, "other configuration"),
        ({"config": {"ecal.fit.amplitude_error": False}}, "other configuration"),
        ({"keep": "digis"}, "other kept collections"),
        ({"conditions": job.conditions.replace("ecal.adc_to_gev", record)}, "other conditions"),
        ({"inputs": ecal_job.inputs}, "no longer among the inputs"),
        ({"events": 3}, "count through all inputs"),
    ]:
        with pytest.raises(hitforge.UsageError, match=message):
            dask.write(client, replace(job, **change), folder)
    assert dask.write(client, replace(job, conditions=ecal_job.conditions), folder).is_complete

    hitforge.simulate(tmp_path, 1, seed=5, detectors="ecal")
    with pytest.raises(hitforge.UsageError, match="other conditions"):
        dask.write(client, job, folder)
    with pytest.raises(hitforge.UsageError, match="has changed"):
        dask.write(client, replace(job, conditions=ecal_job.conditions), folder)
    assert stamps(folder) == first


def test_unreadable_inputs_fail_the_job_after_the_others_are_done(client, ecal_job, ecal_table, tmp_path):
    (good,), folder = ecal_job.inputs, tmp_path / "hits"
    cut, absent, listing = tmp_path / "cut.raw", tmp_path / "absent.raw", tmp_path / "files.txt"
    cut.write_bytes(Path(good).read_bytes()[:-1000])
    listing.write_text(f"{absent}\n{cut}\n{good}\n{good}\n")
    job = replace(ecal_job, inputs=listing)
    with pytest.raises(hitforge.DatasetError, match="truncated") as raised:
        dask.write(client, job, folder)
    assert list(raised.value.failures) == [str(absent), str(cut)]
    assert_same_bits(pq.read_table(folder), ecal_table)
    manifest = json.loads((folder / "_manifest.json").read_text())
    assert not manifest["complete"]
    assert "truncated" in manifest["inputs"][str(cut)]["failure"]

    first = stamps(folder)
    shutil.copy(good, absent)
    with pytest.warns(hitforge.HitforgeWarning, match="truncated"):
        assert dask.write(client, replace(job, salvage=True), folder).events == 48 + 47 + 48
    assert first.items() < stamps(folder).items()


@pytest.mark.filterwarnings("ignore:.*picked events")
def test_relative_paths_and_parts_without_events(client, ecal_job, ecal_table, tmp_path, monkeypatch):
    monkeypatch.chdir(Path(ecal_job.inputs[0]).parent)
    (wanted,) = ecal_table.select(["run", "luminosityBlock", "event"]).slice(30, 1).to_pylist()
    sources = ["conditions", "ecal.pedestals+=conditions"]
    job = replace(ecal_job, inputs="events.raw", conditions=sources, pick=[tuple(wanted.values())])
    dataset = dask.write(client, job, tmp_path, events_per_part=12)
    assert dataset.is_complete
    assert_same_bits(pq.read_table(tmp_path), ecal_table.slice(30, 1))
    assert len(ak.from_parquet(tmp_path)) == 1


def test_the_workers_of_a_machine_take_different_gpus(client):
    def choose():
        from unittest import mock

        with mock.patch("hitforge._native.gpu_count", return_value=2):
            return _worker._own_device("auto"), _worker._own_device("cpu")

    chosen = [client.submit(choose, workers=worker, pure=False).result() for worker in client.nthreads()]
    assert sorted(chosen) == [("cuda:0", "cpu"), ("cuda:1", "cpu")]


def test_every_event_appears_once_when_a_worker_is_killed_half_way(client, ecal_job, ecal_table, tmp_path):
    def die_while_writing(marker):
        """Make the worker that starts the middle part kill itself as soon as that has some events."""

        class Fatal:
            def __init__(self, shown):
                pass

            def __call__(self, done, expected):
                if list(marker.parent.glob(".part-00000-000000024.*.part")) and not marker.exists():
                    marker.write_text(str(os.getpid()))
                    os.kill(os.getpid(), signal.SIGKILL)

        _worker.Bar = Fatal

    marker, workers = tmp_path / "_killed", set(client.run(os.getpid).values())
    client.run(die_while_writing, marker)
    dataset = dask.write(client, ecal_job, tmp_path, events_per_part=4)
    assert int(marker.read_text()) in workers
    assert_same_bits(pq.read_table(tmp_path), ecal_table)
    assert set(tmp_path.iterdir()) == {*dataset.files, marker, tmp_path / "_manifest.json"}
