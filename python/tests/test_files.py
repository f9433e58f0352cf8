"""Checksums, files that other libraries saved again, and files that must be kept."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import awkward as ak
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import assert_same_bits, command

import hitforge

RAW_ROOT = Path(__file__).parents[2] / "crates/raw/tests/fixtures/unsplit_zlib.root"


@pytest.fixture(scope="module")
def digis(ecal_job, tmp_path_factory):
    """A folder with the digis of three events in both formats."""
    folder = tmp_path_factory.mktemp("digis")
    for name in ("digis.parquet", "digis.arrow"):
        replace(ecal_job, keep="digis", events=3).write(folder / name)
    return folder


def save_as_arrow(table, path, compression):
    with pa.ipc.new_file(path, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as file:
        file.write_table(table)


def test_other_libraries_do_not_see_the_checksums(digis):
    parquet, arrow = digis / "digis.parquet", digis / "digis.arrow"
    table = pq.read_table(parquet)
    assert_same_bits(pa.ipc.open_file(arrow).read_all(), table)
    assert pl.read_parquet(parquet).equals(pl.read_ipc(arrow))
    assert ak.from_parquet(parquet).event.tolist() == table["event"].to_pylist() == [1, 2, 3]
    assert set(pq.read_metadata(parquet).metadata) == {b"hitforge", b"ARROW:schema"}
    assert set(pa.ipc.open_file(arrow).metadata) == {b"hitforge"}


@pytest.mark.parametrize("name", ["digis.parquet", "digis.arrow"])
def test_damage_is_refused(ecal_job, digis, tmp_path, name):
    assert hitforge.verify(digis / name)
    contents = bytearray((digis / name).read_bytes())
    contents[len(contents) // 2] ^= 1
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(hitforge.InputError, match="checksum"):
        hitforge.verify(tmp_path / name)
    with pytest.raises(hitforge.InputError, match="checksum"):
        replace(ecal_job, inputs=tmp_path / name).stream().to_arrow()


@pytest.mark.parametrize(
    ("save", "compression"),
    [(save_as_arrow, codec) for codec in (None, "lz4", "zstd")]
    + [(pq.write_table, codec) for codec in ("snappy", "gzip", "lz4", "zstd")],
)
def test_a_file_that_was_cut_and_saved_again_is_read(ecal_job, ecal_table, digis, tmp_path, save, compression):
    table = pq.read_table(digis / "digis.parquet").slice(1).drop_columns(["RecHitEB", "RecHitEE"])
    save(table, tmp_path / "saved", compression=compression)
    assert not hitforge.verify(tmp_path / "saved")
    assert_same_bits(replace(ecal_job, inputs=tmp_path / "saved").stream().to_arrow(), ecal_table.slice(1, 2))


def test_compare_takes_an_output_without_the_later_columns_of_the_event(digis, tmp_path):
    table, earlier = pq.read_table(digis / "digis.parquet"), tmp_path / "earlier.parquet"
    pq.write_table(table.drop_columns(table.column_names[5 : table.column_names.index("simulatedEra") + 1]), earlier)
    assert command("compare", earlier, digis / "digis.arrow").returncode == 0
    assert command("report", earlier, "-o", tmp_path / "report.html").returncode == 0

    place = table.column_names.index("isRealData")
    pq.write_table(table.set_column(place, table.field(place), pa.array([False, True, False])), earlier)
    found = json.loads(command("compare", earlier, digis / "digis.arrow", "--json").stdout)
    assert list(found["collections"]["Event"]["fields"]) == ["isRealData"]


@pytest.mark.parametrize("name", ["hits.parquet", "hits.arrow", "hits.root"])
def test_only_a_writable_output_of_the_same_kind_is_replaced(ecal_job, tmp_path, name):
    job, output = replace(ecal_job, events=1), tmp_path / name
    job.write(output)
    job.write(output)
    output.chmod(0o444)
    with pytest.raises(hitforge.UsageError, match="read-only"):
        job.write(output)

    output.unlink()
    raw = shutil.copyfile(RAW_ROOT, output).read_bytes()
    with pytest.raises(hitforge.UsageError, match="exists and is no"):
        job.write(output)
    assert output.read_bytes() == raw


def test_a_simulation_keeps_other_events(tmp_path):
    (tmp_path / "events.raw").write_text("mine")
    with pytest.raises(hitforge.UsageError, match="no simulation"):
        hitforge.simulate(tmp_path, 1, detectors="hcal")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
