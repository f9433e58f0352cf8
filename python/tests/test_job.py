import gc
import inspect
import json
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import awkward as ak
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import COMMAND, EVENTS, MODULE, assert_same_bits, command

import hitforge


def test_the_stream_has_the_bits_and_the_metadata_of_the_command(sample, table, tmp_path):
    output = tmp_path / "hits.parquet"
    keep = "digis,uncalibrated,candidates"
    done = command("reco", sample / "events.raw", "-c", sample / "conditions", "--keep", keep, "-o", output)
    assert done.returncode == 0, done.stderr
    written = pq.read_table(output)
    assert table.num_rows == EVENTS
    assert_same_bits(table, written)
    assert json.loads(table.schema.metadata[b"hitforge"]) == json.loads(written.schema.metadata[b"hitforge"])


def test_pyarrow_polars_and_awkward_take_the_stream(ecal_job, ecal_table):
    job, expected = replace(ecal_job, events=3), ecal_table.slice(0, 3)
    energies = ak.from_arrow(expected).RecHitEB.energy.tolist()
    assert_same_bits(pa.table(job.stream()), expected)
    assert [[hit["energy"] for hit in hits] for hits in pl.DataFrame(job.stream())["RecHitEB"]] == energies
    events = job.stream().to_awkward()
    assert events.RecHitEB.energy.tolist() == energies
    assert str(events.RecHitEB.energy.type) == "3 * var * float32"


def test_batches_are_not_copied_and_outlive_the_job(ecal_job, ecal_table):
    before = pa.total_allocated_bytes()
    batches = list(ecal_job.stream())
    gc.collect()
    assert len(batches) > 1
    assert pa.total_allocated_bytes() - before < sum(batch.nbytes for batch in batches) / 100
    assert_same_bits(pa.Table.from_batches(batches), ecal_table)


def test_the_outcome_describes_the_whole_job(ecal_job):
    events = hitforge.reconstruct(
        ecal_job.inputs, ecal_job.conditions, detectors=["ecal"], preset="run2", config={"ecal.time.method": "none"}
    )
    hits = events.to_awkward()
    assert events.outcome.events == 48
    assert events.outcome.collections["RecHitEB"] == ak.count(hits.RecHitEB.energy)
    assert events.outcome.metadata["configuration"]["run2"]["ecal"]["time"]["method"] == "none"
    assert "Preset: run2" in str(events.outcome)
    with pytest.raises(hitforge.UsageError, match="only once"):
        events.to_arrow()
    assert "lumi_mask" in inspect.signature(hitforge.reconstruct).parameters


def test_events_are_selected(ecal_job, ecal_table):
    assert_same_bits(replace(ecal_job, skip=5, events=2).stream().to_arrow(), ecal_table.slice(5, 2))
    (wanted,) = ecal_table.select(["run", "luminosityBlock", "event"]).slice(7, 1).to_pylist()
    with pytest.warns(hitforge.HitforgeWarning, match="1 of the picked events"):
        picked = replace(ecal_job, pick=[tuple(wanted.values()), "9:9:9"]).stream().to_arrow()
    assert_same_bits(picked, ecal_table.slice(7, 1))


def test_stored_digis_are_counted_and_give_the_same_hits(ecal_job, ecal_table, tmp_path):
    for name in ("digis.parquet", "digis.arrow"):
        assert replace(ecal_job, keep="digis", events=5).write(tmp_path / name).events == 5
        assert hitforge.count_events([tmp_path / name, *ecal_job.inputs]) == 5 + 48
        assert_same_bits(replace(ecal_job, inputs=tmp_path / name).stream().to_arrow(), ecal_table.slice(0, 5))


@pytest.mark.parametrize(
    ("change", "arguments", "error"),
    [
        ({"inputs": "absent.raw"}, ["absent.raw"], hitforge.InputError),
        ({"conditions": "absent"}, ["-c", "absent"], hitforge.ConditionsError),
        ({"config": {"ecal.fit.crosings": 1}}, ["--set", "ecal.fit.crosings=1"], hitforge.UsageError),
        ({"device": "cuda:99"}, ["--device", "cuda:99"], hitforge.DeviceError),
    ],
)
def test_exceptions_have_the_messages_of_the_command(ecal_job, tmp_path, change, arguments, error):
    with pytest.raises(error) as raised:
        replace(ecal_job, **change).stream()
    (raw,) = ecal_job.inputs
    done = command("reco", raw, *arguments, "-c", raw.replace("events.raw", "conditions"), "-o", tmp_path / "x.arrow")
    assert "--" not in str(raised.value)
    assert done.stderr == f"error: {raised.value}\n".replace('device="cpu"', "--device cpu")
    assert type(pickle.loads(pickle.dumps(raised.value))) is error


@pytest.mark.parametrize("change", [{"inputs": []}, {"detectors": ""}, {"threads": 0}, {"skip": -1}])
def test_senseless_options_are_refused(ecal_job, change):
    with pytest.raises(hitforge.UsageError, match=next(iter(change))):
        replace(ecal_job, **change)


def test_a_truncated_file_ends_the_stream_with_an_error_unless_salvaged(ecal_job, tmp_path):
    whole = Path(ecal_job.inputs[0]).read_bytes()
    (tmp_path / "cut.raw").write_bytes(whole[:-1000])
    job = replace(ecal_job, inputs=tmp_path / "cut.raw")
    with pytest.raises(hitforge.InputError, match="truncated"):
        job.stream().to_arrow()
    with pytest.warns(hitforge.HitforgeWarning, match="truncated"):
        assert replace(job, salvage=True).stream().to_arrow().num_rows == 47


def test_a_closed_stream_does_not_look_finished(ecal_job):
    with ecal_job.stream() as events:
        next(events)
    with pytest.raises(hitforge.UsageError):
        next(events)


def test_other_threads_run_while_a_job_waits(ecal_job, tmp_path):
    """The job writes into a pipe, and so cannot end unless this thread can read."""
    pipe = tmp_path / "hits.arrow"
    subprocess.run(["mkfifo", pipe], check=True)
    writer = threading.Thread(target=replace(ecal_job, events=4).write, args=(pipe,))
    writer.start()
    assert pa.ipc.open_file(pipe.read_bytes()).read_all().num_rows == 4
    writer.join()


def test_progress_is_shown_when_asked_for(ecal_job, capsys):
    replace(ecal_job, events=2).stream().to_arrow()
    assert capsys.readouterr().err == ""
    replace(ecal_job, events=2, progress=True).stream().to_arrow()
    assert "events" in capsys.readouterr().err


@pytest.mark.parametrize("work", ["job.write('hits.parquet')", "job.write('hits.root')", "for _ in job.stream(): pass"])
def test_ctrl_c_stops_a_job_and_leaves_no_file(endless_job, tmp_path, work):
    script = (
        "import pickle, signal, sys, threading, hitforge, hitforge._root\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "job = pickle.load(sys.stdin.buffer)\n"
        f"threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()\n{work}"
    )
    endless = pickle.dumps(endless_job)
    done = subprocess.run([sys.executable, "-c", script], input=endless, cwd=tmp_path, capture_output=True, check=False)
    assert b"KeyboardInterrupt" in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_ctrl_c_stops_the_command_and_keeps_the_earlier_file(ecal_job, endless_job, tmp_path):
    def is_writing(process):
        with suppress(FileNotFoundError):
            files = [own.readlink() for own in Path(f"/proc/{process.pid}/fd").iterdir()]
            return any(file.parent == tmp_path and file != output for file in files)

    (raw,), output = ecal_job.inputs, tmp_path / "hits.root"
    replace(ecal_job, events=1).write(output)
    earlier = output.read_bytes()
    options = ["--detectors", "ecal", "-c", raw.replace("events.raw", "conditions"), "-o", output]
    command = ["env", "--default-signal", COMMAND, "reco", *endless_job.inputs, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as running:
        while running.poll() is None and not is_writing(running):
            threading.Event().wait(0.05)
        running.send_signal(signal.SIGINT)
        assert b"interrupted" in running.communicate()[1]
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [earlier]


def test_a_stream_that_is_left_early_is_still_judged(ecal_job):
    record = ecal_job.conditions.read("ecal.intercalibration")
    few = ecal_job.conditions.replace("ecal.intercalibration", {name: values[:100] for name, values in record.items()})
    job = replace(ecal_job, conditions=few)
    with pytest.raises(hitforge.ConditionsError), job.stream() as events:
        next(events)
    with pytest.warns(hitforge.HitforgeWarning), replace(job, allow_unmatched=True).stream() as events:
        next(events)


def test_conditions_are_read_replaced_and_patched(ecal_job, ecal_table):
    name, job = "ecal.intercalibration", replace(ecal_job, events=1)
    record, hits = job.conditions.read(name), ak.from_arrow(ecal_table).RecHitEB[0]
    assert name in hitforge.records()
    assert record["detId"].shape == (75848,)

    same = pickle.loads(pickle.dumps(job.conditions.replace(name, record)))
    assert_same_bits(replace(job, conditions=same).stream().to_arrow(), ecal_table.slice(0, 1))

    largest = ak.argmax(hits.energy)
    crystal = record["detId"] == hits.detId[largest]
    patch = {"detId": record["detId"][crystal].tolist(), "intercalibration": 2.0 * record["intercalibration"][crystal]}
    events = replace(job, conditions=job.conditions.patch(name, patch)).stream()
    energies = events.to_awkward().RecHitEB[0].energy
    assert np.flatnonzero(energies != hits.energy).tolist() == [largest]
    assert energies[largest] == 2 * hits.energy[largest]
    (origins,) = [used["origins"] for used in events.outcome.metadata["conditions"] if used["record"] == name]
    assert origins[1]["source"] == "arrays"

    with pytest.raises(hitforge.ConditionsError, match="shape"):
        job.conditions.replace(name, record | {"intercalibration": [1.0]})
    with pytest.raises(hitforge.ConditionsError, match=f"did you mean {name}"):
        job.conditions.read("ecal.intercalib")


def test_the_arrays_of_a_record_may_have_any_type_that_their_numbers_fit():
    def stored(apvs):
        conditions = hitforge.Conditions().replace("strip.modules", {"detId": [float(MODULE)], "apvs": apvs})
        return {name: values.tolist() for name, values in conditions.read("strip.modules").items()}

    assert stored([4]) == stored([4.0]) == stored(np.int8([4])) == {"detId": [MODULE], "apvs": [4]}
    for wrong in (4.5, 260, -252, np.nan, np.inf, 1e300):
        with pytest.raises(hitforge.ConditionsError, match="no U8"):
            stored([wrong])


def test_another_run_chooses_the_conditions(sample):
    job = hitforge.Job(sample / "events.raw", sample / "conditions", columns="RecHitHO", events=1, run=300_000)
    with job.stream() as stream:
        assert stream.to_arrow()["run"].to_pylist() == [1]
        assert stream.outcome.metadata["run"] == 300_000
    with pytest.raises(hitforge.UsageError, match="run is 0"):
        hitforge.Job(sample / "events.raw", run=0)
