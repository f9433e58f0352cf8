import math
from dataclasses import replace

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

import hitforge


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
