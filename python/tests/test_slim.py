import json
import math
from collections import defaultdict
from dataclasses import replace

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

import hitforge
from hitforge import _native


def test_columns_and_cuts_give_what_awkward_gives(job, events, tmp_path):
    columns = ["RecHitEB.energy", "RecHitEB.eta", "RecHitHBHE", "RecHitHBHE.z"]
    slim = replace(job, keep=(), columns=columns, cut=["RecHitEB.energy > 0.1", "RecHitEB.ieta<0"])
    found = slim.stream().to_awkward()
    barrel = events.RecHitEB[(events.RecHitEB.energy > np.float32(0.1)) & (events.RecHitEB.ieta < 0)]
    assert found.RecHitEB.fields == ["energy", "eta"]
    assert ak.array_equal(found.RecHitEB.energy, barrel.energy)
    assert ak.array_equal(found.RecHitEB.eta, hitforge.ids.eta(barrel.detId))
    assert ak.array_equal(found.RecHitHBHE.z, hitforge.ids.z(events.RecHitHBHE.detId, phase1=True))
    slim.write(tmp_path / "slim.root")
    assert uproot.open(tmp_path / "slim.root")["Events/RecHitEB_energy"].array().tolist() == barrel.energy.tolist()


@pytest.mark.parametrize(
    ("options", "words"),
    [({"columns": []}, "columns is empty"), ({"columns": "RecHitEB.enery"}, "energy"), ({"cut": "energy"}, "no cut")],
)
def test_a_wrong_choice_is_a_usage_error(ecal_job, options, words):
    with pytest.raises(hitforge.UsageError, match=words):
        replace(ecal_job, **options).stream()


def test_each_sum_is_the_one_that_fsum_gives(job, events, tmp_path):
    outcome = replace(job, keep=(), columns="RecHitHF", cut="RecHitHF.energy>1").sum(tmp_path / "sums.parquet")
    hits = ak.flatten(events.RecHitHF[events.RecHitHF.energy > 1])
    det_ids, energies, times = (ak.to_numpy(hits[field]) for field in ("detId", "energy", "time"))
    rows = pq.read_table(tmp_path / "sums.parquet").to_pylist()
    assert outcome.collections == {"RecHitHF": len(hits)}
    assert [row["detId"] for row in rows] == np.unique(det_ids).tolist() != []
    for row in rows:
        energy, time = (values[det_ids == row["detId"]].astype(float) for values in (energies, times))
        expected = [len(energy), *map(math.fsum, (energy, energy**2, time, time**2)), None, len(events)]
        names = ["count", "sumEnergy", "sumEnergy2", "sumTime", "sumTime2", "sumCharge", "events"]
        assert [row[name] for name in names] == expected


def on_host(array):
    return np.from_dlpack(array)


@pytest.mark.parametrize("cut", [(), ("RecHitEE.energy>0.5", "SiStripCluster.size>3", "DigiHF.ieta<0")])
def test_arrays_on_the_device_are_those_of_the_stream_and_outlive_it(job, cut):
    job = replace(job, device="cpu", cut=cut, batch_size=4)
    batches = list(job.stream_on_device())
    expected = list(job.stream())
    assert len(batches) == len(expected) > 1
    for batch, table in zip(batches, expected, strict=True):
        assert batch.events["event"] == table["event"]
        assert {*batch.events.schema.names, *batch.collections} == set(table.schema.names)
        for name, collection in batch.collections.items():
            assert on_host(collection.offsets).tolist() == table[name].offsets.to_pylist()
            rows = table[name].flatten()
            assert list(collection.fields) == [field.name for field in rows.type]
            for field, column in zip(collection.fields, rows.flatten(), strict=True):
                if pa.types.is_list(column.type):
                    assert on_host(collection.list_offsets[field]).tolist() == column.offsets.to_pylist()
                values = column.flatten() if column.type.num_fields else column
                found, wanted = on_host(collection[field]), values.to_numpy(zero_copy_only=False)
                assert (found.dtype, found.tobytes()) == (wanted.dtype, wanted.tobytes()), f"{name}.{field}"
    assert batches[0]["DigiEB"]["samples"].shape[1] == 10


def test_a_tensor_is_no_copy_and_keeps_its_memory(ecal_job, ecal_table):
    stream = replace(ecal_job, device="cpu", columns="RecHitEB.energy", threads=1).stream_on_device()
    array = next(stream)["RecHitEB"]["energy"]
    first = on_host(array)
    assert np.shares_memory(first, on_host(array))
    del array
    assert sum(batch.events.num_rows for batch in stream) == 47
    assert first.tolist() == ecal_table["RecHitEB"][0].values.field("energy").to_pylist()


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_a_library_on_the_card_gets_the_bits_of_the_cpu(job, table, library):
    if not _native.gpu_count():
        pytest.skip("there is no GPU")
    library = pytest.importorskip(library)
    is_torch = library.__name__ == "torch"
    side = library.cuda.Stream() if is_torch else library.cuda.Stream(non_blocking=True)
    copies = defaultdict(list)
    for batch in replace(job, device="cuda", batch_size=0).stream_on_device():
        with library.cuda.stream(side) if is_torch else side:
            # The copies wait behind this, while the batch is let go of and the job goes on.
            slow = library.ones((4096, 4096), **({"device": "cuda"} if is_torch else {}))
            slow @ slow
            for name, collection in batch.collections.items():
                for field, array in collection.fields.items():
                    assert array.__dlpack_device__() == (2, 0)
                    tensor = library.from_dlpack(array)
                    copies[name, field].append(tensor.clone() if is_torch else tensor.copy())
    side.synchronize()
    assert len(copies) > 100
    for (name, field), pieces in copies.items():
        column = table[name].combine_chunks().flatten().field(field)
        wanted = (column.flatten() if column.type.num_fields else column).to_numpy(zero_copy_only=False)
        found = np.concatenate([piece.cpu().numpy() if is_torch else piece.get() for piece in pieces])
        assert (found.dtype, found.tobytes()) == (wanted.dtype, wanted.tobytes()), f"{name}.{field}"


def test_a_file_whose_groups_were_edited_is_not_merged(ecal_job, tmp_path):
    replace(ecal_job, events=2).sum(tmp_path / "sums.parquet", by="run")
    table = pq.read_table(tmp_path / "sums.parquet")
    for groups in [[], [{"events": 2}], [{"run": 1, "events": 2**64 - 1}]]:
        metadata = json.loads(table.schema.metadata[b"hitforge"])
        metadata["sums"]["groups"] = groups
        pq.write_table(table.replace_schema_metadata({"hitforge": json.dumps(metadata)}), tmp_path / "edited.parquet")
        with pytest.raises(hitforge.InputError, match="its metadata"):
            hitforge.Job([tmp_path / "sums.parquet", tmp_path / "edited.parquet"]).sum(tmp_path / "both.parquet")
