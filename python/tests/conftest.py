import os
import struct
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import awkward as ak
import pyarrow as pa
import pytest

import hitforge

EVENTS = 4
MODULE = 436_232_232
PRODUCTS = Path(__file__).parents[2] / "crates/raw/tests/fixtures/products"

# No test may reach CMS's service, and this is no list of servers.
os.environ["FRONTIER_SERVER"] = "(none"


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """A folder with a few standard events."""
    folder = tmp_path_factory.mktemp("sample")
    hitforge.simulate(folder, EVENTS)
    return folder


@pytest.fixture(scope="session")
def job(sample):
    return hitforge.Job(sample / "events.raw", sample / "conditions", keep="digis,uncalibrated,candidates")


@pytest.fixture(scope="session")
def table(job):
    return job.stream().to_arrow()


@pytest.fixture(scope="session")
def events(table):
    return ak.from_arrow(table)


@pytest.fixture(scope="session")
def ecal_job(tmp_path_factory):
    """A quick job over 48 events."""
    folder = tmp_path_factory.mktemp("ecal")
    hitforge.simulate(folder, 48, detectors="ecal")
    return hitforge.Job(folder / "events.raw", folder / "conditions", detectors="ecal")


@pytest.fixture(scope="session")
def ecal_table(ecal_job):
    return ecal_job.stream().to_arrow()


def write_empty_events(path, count, first=1):
    """Write an FRD file of events without FEDs, in run 1."""
    path.write_bytes(b"".join(struct.pack("<6I", 6, 1, 1, number, 0, 0) for number in range(first, first + count)))
    return path


@pytest.fixture(scope="session")
def endless_job(ecal_job, tmp_path_factory):
    """A job that is stopped long before its end."""
    return replace(ecal_job, inputs=write_empty_events(tmp_path_factory.mktemp("endless") / "events.raw", 3_000_000))


COMMAND = Path(sys.executable).with_name("hitforge")


def command(*arguments):
    """Run the command that the wheel installed."""
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False)


def leaves(array):
    """The bytes of all that an Arrow array holds, however it is sliced."""
    if isinstance(array, pa.ChunkedArray):
        return leaves(array.combine_chunks())
    if pa.types.is_struct(array.type):
        return [leaf for field in array.flatten() for leaf in leaves(field)]
    if pa.types.is_list(array.type):
        return leaves(array.value_lengths()) + leaves(array.flatten())
    if pa.types.is_fixed_size_list(array.type):
        return leaves(array.flatten())
    return [array.to_pylist() if pa.types.is_string(array.type) else array.to_numpy(zero_copy_only=False).tobytes()]


def assert_same_bits(found, expected):
    assert found.schema.names == expected.schema.names
    assert [name for name in found.schema.names if leaves(found[name]) != leaves(expected[name])] == []
