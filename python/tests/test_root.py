import json
from dataclasses import replace

import awkward as ak
import pyarrow as pa
import pytest
import uproot
from conftest import command, write_empty_events

import hitforge
from hitforge import _root


def assert_same(found, expected):
    assert ak.num(found).tolist() == ak.num(expected).tolist()
    assert ak.to_numpy(ak.flatten(found)).tobytes() == ak.to_numpy(ak.flatten(expected)).tobytes()


def test_the_command_writes_every_column_as_nanoaod_does(sample, table, tmp_path):
    output = tmp_path / "hits.root"
    keep = "digis,uncalibrated,candidates"
    done = command("reco", sample / "events.raw", "-c", sample / "conditions", "--keep", keep, "-o", output)
    assert done.returncode == 0, done.stderr
    assert list(tmp_path.iterdir()) == [output]

    file, events = uproot.open(output), ak.from_arrow(table)
    assert file.classname_of("Events") == "TTree"
    assert json.loads(file["hitforge"]) == json.loads(table.schema.metadata[b"hitforge"])
    tree = file["Events"].arrays()
    for name in ("run", "luminosityBlock", "event", "bunchCrossing", "time", "isRealData", "triggerType"):
        assert tree[name].tolist() == events[name].tolist()
    for name in (name for name in events.fields if events[name].ndim > 1 and name != "Faults"):
        assert tree[f"n{name}"].tolist() == ak.num(events[name]).tolist()
        for field in events[name].fields:
            values, title = events[name][field], field[0].upper() + field[1:]
            if values.ndim == 2:
                assert_same(tree[f"{name}_{field}"], values)
            elif isinstance(size := getattr(values.type.content.content, "size", None), int):
                for index in range(size):
                    assert_same(tree[f"{name}_{field}{index}"], values[:, :, index])
            else:
                assert ak.all(tree[f"{name}_n{title}"] == ak.num(values, axis=2))
                assert_same(tree[name + title], ak.flatten(values, axis=2))


def test_the_tree_is_written_basket_by_basket(ecal_job, ecal_table, tmp_path, monkeypatch):
    monkeypatch.setattr(_root, "_BUFFER_BYTES", 2 << 20)
    ecal_job.write(tmp_path / "hits.root")
    branch = uproot.open(tmp_path / "hits.root")["Events/RecHitEE_energy"]
    assert branch.num_baskets > 2
    assert_same(branch.array(), ak.from_arrow(ecal_table).RecHitEE.energy)


@pytest.mark.filterwarnings("ignore::hitforge.HitforgeWarning")
def test_small_events_are_gathered_into_few_batches(ecal_job, tmp_path, monkeypatch):
    held, flush = [], _root.Tree._flush
    monkeypatch.setattr(_root.Tree, "_flush", lambda tree: held.append(len(tree._batches)) or flush(tree))
    replace(ecal_job, inputs=write_empty_events(tmp_path / "small.raw", 5000), batch_size=0).write(
        tmp_path / "hits.root"
    )
    assert max(held) < 200
    assert uproot.open(tmp_path / "hits.root")["Events/event"].array().tolist() == list(range(1, 5001))


def test_the_labels_give_back_the_texts_of_faults(tmp_path):
    kinds = [["crc", "framing"], [], ["framing"]]
    events = pa.record_batch({"Faults": [[{"kind": kind} for kind in own] for own in kinds]})
    with (tmp_path / "hits.root").open("w+b") as file:
        tree = _root.Tree(file.fileno(), events[:0])
        tree.write(events[:1])
        tree.write(events[1:])
        tree.finish("hitforge", "{}")
    file = uproot.open(tmp_path / "hits.root")
    labels = json.loads(file["labels"])["Faults_kind"]
    assert [[labels[str(code)] for code in own] for own in file["Events/Faults_kind"].array()] == kinds


def test_a_job_without_events_writes_an_empty_tree(ecal_job, tmp_path):
    with pytest.warns(hitforge.HitforgeWarning, match="no event"):
        replace(ecal_job, skip=1000).write(tmp_path / "hits.root")
    assert uproot.open(tmp_path / "hits.root")["Events"].num_entries == 0


def test_an_input_is_never_overwritten(ecal_job, tmp_path):
    (tmp_path / "RAW.root").symlink_to(ecal_job.inputs[0])
    with pytest.raises(hitforge.UsageError, match="is an input"):
        ecal_job.write(tmp_path / "RAW.root")
    with pytest.raises(hitforge.OutputError, match="cannot write"):
        ecal_job.write(tmp_path / "absent" / "hits.root")
