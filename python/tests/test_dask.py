import json
import os
import shutil
import signal
import warnings
from dataclasses import replace
from pathlib import Path

import awkward as ak
import pyarrow.parquet as pq
import pytest
from conftest import PRODUCTS, assert_same_bits, write_empty_events
from distributed import Client, LocalCluster

import hitforge
from hitforge import _lock, _native, _worker, dask


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


def stamps(folder):
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.glob("*.parquet")}


def flip_a_bit(path, share=0.5):
    contents = bytearray(path.read_bytes())
    contents[int(share * len(contents))] ^= 1
    path.write_bytes(contents)


def warnings_of(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call()
    return [str(warning.message) for warning in caught if warning.category is hitforge.HitforgeWarning]


@pytest.mark.filterwarnings("ignore::hitforge.HitforgeWarning")
def test_cmssw_digis_are_cut_into_parts(client, ecal_job, tmp_path):
    job = replace(ecal_job, inputs=PRODUCTS / "split_lzma.root", allow_unmatched=True)
    assert len(dask.write(client, job, tmp_path, events_per_part=5).files) == 2
    assert_same_bits(pq.read_table(tmp_path), job.stream().to_arrow())
    with pytest.raises(hitforge.UsageError, match="with other digis"):
        dask.write(client, replace(job, products="selectDigi"), tmp_path)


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
    flip_a_bit(dataset.files[5])
    with pytest.warns(hitforge.HitforgeWarning, match="is damaged, and is made again"):
        dask.write(client, replace(ecal_job, device="cpu", threads=2), tmp_path)
    redone = sorted(name for name, stamp in stamps(tmp_path).items() if stamp != first[name])
    assert redone == [dataset.files[index].name for index in (3, 5, 9)]
    assert_same_bits(pq.read_table(tmp_path), ecal_table)


def test_sums_have_the_bits_of_one_job_and_slim_parts_are_not_mixed(client, ecal_job, tmp_path):
    job = replace(ecal_job, columns="RecHitEB,RecHitEE.energy", cut="RecHitEB.energy>0.2")
    job.sum(tmp_path / "one.parquet", by="lumi")
    for _ in range(2):
        assert dask.sum(client, job, tmp_path / "many.parquet", by="lumi", events_per_part=5).events == 48
        assert (tmp_path / "many.parquet").read_bytes() == (tmp_path / "one.parquet").read_bytes()
    with pytest.raises(hitforge.UsageError, match="with other sums"):
        dask.write(client, job, tmp_path / "many.parquet.parts")
    with pytest.raises(hitforge.UsageError, match="must end in"):
        dask.sum(client, job, tmp_path / "sums.csv")
    assert not (tmp_path / "sums.csv.parts").exists()

    dask.write(client, job, tmp_path / "hits", events_per_part=20)
    assert_same_bits(pq.read_table(tmp_path / "hits"), job.stream().to_arrow())
    with pytest.raises(hitforge.UsageError, match="with other cuts"):
        dask.write(client, replace(job, cut=()), tmp_path / "hits")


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
        ({"strict": True}, "without strict=True"),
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
    link = tmp_path / "link.raw"
    link.hardlink_to(good)
    listing.write_text(f"{absent}\n{cut}\n{good}\n{link}\n")
    job = replace(ecal_job, inputs=listing)
    with pytest.raises(hitforge.DatasetError, match="truncated") as raised, pytest.warns(match="named 2 times"):
        dask.write(client, job, folder)
    assert list(raised.value.failures) == [str(absent), str(cut)]
    assert_same_bits(pq.read_table(folder), ecal_table)
    manifest = json.loads((folder / "_manifest.json").read_text())
    assert not manifest["complete"]
    assert "truncated" in manifest["inputs"][str(cut)]["failure"]

    first = stamps(folder)
    shutil.copy(good, absent)
    assert "truncated" in warnings_of(lambda: dask.write(client, replace(job, salvage=True), folder))[-1]
    assert pq.read_table(folder).num_rows == 48 + 47 + 48
    assert first.items() < stamps(folder).items()


def test_relative_paths_and_parts_without_events(client, ecal_job, ecal_table, tmp_path, monkeypatch):
    monkeypatch.chdir(Path(ecal_job.inputs[0]).parent)
    (wanted,) = ecal_table.select(["run", "luminosityBlock", "event"]).slice(30, 1).to_pylist()
    sources = ["conditions", "ecal.pedestals+=conditions"]
    job = replace(ecal_job, inputs="events.raw", conditions=sources, pick=[tuple(wanted.values())])
    dataset = dask.write(client, job, tmp_path, events_per_part=12)
    assert dataset.is_complete
    assert_same_bits(pq.read_table(tmp_path), ecal_table.slice(30, 1))
    assert len(ak.from_parquet(tmp_path)) == 1


def test_the_parts_of_a_failed_input_are_withheld_until_it_is_done(client, ecal_job, ecal_table, tmp_path):
    raw, folder = Path(shutil.copy(ecal_job.inputs[0], tmp_path)), tmp_path / "hits"
    job = replace(ecal_job, inputs=raw)
    flip_a_bit(raw)
    with pytest.raises(hitforge.DatasetError, match="checksum"):
        dask.write(client, job, folder, events_per_part=10)
    assert stamps(folder) == {}
    withheld = {path.stat().st_ino for path in folder.glob("*.withheld")}

    flip_a_bit(raw)
    dataset = dask.write(client, job, folder)
    assert_same_bits(pq.read_table(folder), ecal_table)
    assert len(withheld) == 4
    assert withheld < {path.stat().st_ino for path in dataset.files}


def test_a_folder_has_one_run_at_a_time(client, ecal_job, tmp_path):
    with _lock.locked(tmp_path), pytest.raises(hitforge.UsageError, match="another run"):
        dask.write(client, ecal_job, tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_conditions_count_by_the_files_that_are_read(client, ecal_job, tmp_path):
    own, table, folder = tmp_path / "own", tmp_path / "scale.txt", tmp_path / "hits"
    own.mkdir()
    (own / "conditions.toml").write_text('format = 1\n[[record]]\nname = "ecal.adc_to_gev"\nfile = "../scale.txt"\n')
    table.write_text("EB 0.04\nEE 0.07\n")
    job = replace(ecal_job, conditions=[ecal_job.conditions, own], pick="1:1:1")
    dask.write(client, job, folder)
    (own / "notes.txt").write_text("No job reads this.")
    assert dask.write(client, job, folder).is_complete
    table.write_text("EB 0.05\nEE 0.07\n")
    with pytest.raises(hitforge.UsageError, match="other conditions"):
        dask.write(client, job, folder)


@pytest.mark.filterwarnings("ignore::hitforge.HitforgeWarning")
def test_an_input_counts_by_all_its_events_and_not_by_its_time(client, ecal_job, tmp_path):
    raw, folder = write_empty_events(tmp_path / "events.raw", 100_000), tmp_path / "hits"
    job = replace(ecal_job, inputs=raw, pick="1:1:1")
    dask.write(client, job, folder, events_per_part=50_000)
    raw.touch()
    assert dask.write(client, job, folder).is_complete
    flip_a_bit(raw, 50_000.5 / 100_000)
    with pytest.raises(hitforge.UsageError, match="has changed"):
        dask.write(client, job, folder)


def test_the_warnings_are_those_of_one_job_over_all_events(client, ecal_job, tmp_path):
    def warned(name, **change):
        return warnings_of(lambda: dask.write(client, replace(ecal_job, **change), tmp_path / name, events_per_part=10))

    assert warned("found", pick="1:1:1,1:1:30") == []
    assert warned("absent", pick="1:1:1,1:1:999") == ["1 of the picked events were not found; the first is 1:1:999"]
    (tmp_path / "mask.json").write_text('{"315257": [[1, 88]]}')
    assert warned("masked", lumi_mask=tmp_path / "mask.json") == ["no event was selected"]


def test_a_detector_need_not_have_data_in_every_part(client, ecal_job, tmp_path):
    empty = write_empty_events(tmp_path / "empty.raw", 2, first=100)
    job = replace(ecal_job, inputs=[*ecal_job.inputs, empty], pick="1:1:1,1:1:100", strict=True)
    assert warnings_of(lambda: dask.write(client, job, tmp_path / "some")) == []
    assert pq.read_table(tmp_path / "some")["event"].to_pylist() == [1, 100]
    with pytest.raises(hitforge.UsageError, match="no event has data of ecal"):
        dask.write(client, replace(job, inputs=empty), tmp_path / "none")
    assert stamps(tmp_path / "none") == {}


@pytest.mark.parametrize("name", ["digis.parquet", "digis.arrow"])
def test_stored_digis_are_shared_out(client, ecal_job, ecal_table, tmp_path, name):
    replace(ecal_job, keep="digis", events=20).write(tmp_path / name)
    assert _native.index(tmp_path / name, None, 7)[1][-1] > (0, 0)
    dask.write(client, replace(ecal_job, inputs=tmp_path / name), tmp_path / "hits", events_per_part=7)
    assert_same_bits(pq.read_table(tmp_path / "hits"), ecal_table.slice(0, 20))


def test_the_workers_of_a_machine_take_different_gpus(client):
    def choose():
        from unittest import mock

        with mock.patch("hitforge._native.gpu_count", return_value=2):
            return _worker._own_device("auto"), _worker._own_device("cpu")

    chosen = [client.submit(choose, workers=worker, pure=False).result() for worker in client.nthreads()]
    assert sorted(chosen) == [("cuda:0", "cpu"), ("cuda:1", "cpu")]


def test_every_event_appears_once_when_a_worker_is_killed_half_way(client, ecal_job, ecal_table, tmp_path):
    def die_while_writing(marker):
        """Make the worker that is writing when the middle part appears kill itself."""

        class Fatal:
            def __init__(self, shown):
                pass

            def __call__(self, done, expected):
                if (marker.parent / "part-00000-000000020.parquet").exists() and not marker.exists():
                    marker.write_text(str(os.getpid()))
                    os.kill(os.getpid(), signal.SIGKILL)

        _worker.Bar = Fatal

    marker, workers = tmp_path / "_killed", set(client.run(os.getpid).values())
    client.run(die_while_writing, marker)
    dataset = dask.write(client, ecal_job, tmp_path, events_per_part=4)
    assert int(marker.read_text()) in workers
    assert_same_bits(pq.read_table(tmp_path), ecal_table)
    assert set(tmp_path.iterdir()) == {*dataset.files, marker, tmp_path / "_manifest.json"}
