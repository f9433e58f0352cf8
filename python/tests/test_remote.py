"""Jobs and datasets on files that a server on loopback has."""

import os
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from conftest import assert_same_bits
from distributed import Client, LocalCluster

import hitforge
from hitforge import dask

SECRET = "s3cr3t"


class Handler(BaseHTTPRequestHandler):
    """Gives the first of the ranges that it is asked for."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        contents = self.server.files.get(self.path)
        if contents is None:
            self.send_error(404)
            return
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split(",")[0].split("-"))
        body = contents[first : last + 1]
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {first}-{first + len(body) - 1}/{len(contents)}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module", autouse=True)
def without_proxy():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            patch.delenv(name)
        yield


@pytest.fixture
def server(ecal_job):
    """It has the events of `ecal_job` at its `url`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        target = f"/events.raw?authz={SECRET}"
        server.files = {target: Path(ecal_job.inputs[0]).read_bytes()}
        server.origin = f"http://127.0.0.1:{server.server_port}"
        server.url = server.origin + target
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def client(without_proxy):
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


def test_a_stream_has_the_bits_of_the_local_file(server, ecal_job, ecal_table):
    job = replace(ecal_job, inputs=server.url)
    assert_same_bits(job.stream().to_arrow(), ecal_table)
    assert hitforge.count_events(server.url) == ecal_table.num_rows
    with job.stream() as stream:
        first = next(stream)
    assert first["event"][0] == ecal_table["event"][0]


def test_mistakes_are_explained_without_the_query(server, ecal_job):
    with pytest.raises(hitforge.RemoteError, match=f"^{server.origin}/other.raw: the server has no such file$"):
        replace(ecal_job, inputs=server.url.replace("events", "other")).stream()
    with pytest.raises(hitforge.InputError, match="give the address as text") as caught:
        replace(ecal_job, inputs=Path(server.url)).stream()
    assert SECRET not in str(caught.value)


def test_a_dataset_resumes_with_a_new_query_and_refuses_a_changed_file(client, server, ecal_job, ecal_table, tmp_path):
    (tmp_path / "files.txt").write_text(f"{server.url}\n")
    folder = tmp_path / "hits"
    dataset = dask.write(client, replace(ecal_job, inputs=tmp_path / "files.txt"), folder, events_per_part=10)
    assert list(dataset.inputs) == [f"{server.origin}/events.raw"]
    assert len(dataset.files) == 5
    assert not any(SECRET.encode() in path.read_bytes() for path in folder.iterdir())

    _, contents = server.files.popitem()
    server.files["/events.raw?authz=new"] = contents
    job = replace(ecal_job, inputs=f"{server.origin}/events.raw?authz=new")
    dataset.files[2].unlink()
    kept = dataset.files[0].stat().st_ino
    assert dask.write(client, job, folder).is_complete
    assert dataset.files[0].stat().st_ino == kept
    assert_same_bits(pq.read_table(folder), ecal_table)

    server.files["/events.raw?authz=new"] = contents * 2
    with pytest.raises(hitforge.UsageError, match="has changed"):
        dask.write(client, job, folder)


def test_a_file_that_the_server_lacks_fails_alone_even_under_salvage(client, server, ecal_job, tmp_path):
    job = replace(ecal_job, inputs=[server.url.replace("events", "other"), server.url], salvage=True)
    with pytest.raises(hitforge.DatasetError, match="the server has no such file") as caught:
        dask.write(client, job, tmp_path)
    assert list(caught.value.failures) == [f"{server.origin}/other.raw"]
    assert SECRET not in str(caught.value) + (tmp_path / "_manifest.json").read_text()
    assert pq.read_table(tmp_path).num_rows == 48
