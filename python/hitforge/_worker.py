"""The tasks that `hitforge.dask` runs on the workers."""

import dataclasses
import functools
import json
import os
import pickle
import stat
import threading
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import distributed
import pyarrow.parquet as pq

from hitforge import _arguments, _fingerprints, _native
from hitforge._fingerprints import Stamps
from hitforge._locations import Location
from hitforge._manifest import Part
from hitforge._progress import Bar
from hitforge.errors import DeviceError, InputError, OutputError, RemoteError
from hitforge.events import Outcome
from hitforge.job import Job

_OPENING = threading.Lock()


class Survey(NamedTuple):
    """What an input holds."""

    fingerprint: str
    stamps: Stamps
    events: int | None
    """One that needs salvaging cannot be counted."""
    bookmarks: list[tuple[int, int]]


def survey(file: Location, raw_label: str | None, salvage: bool, events_per_part: int) -> Survey:
    """Walk once through an input's headers."""
    stamps = _fingerprints.stamps([file])
    events: int | None
    try:
        events, bookmarks, headers = _native.index(file.name, raw_label, events_per_part)
    except InputError as error:
        if not salvage or isinstance(error, RemoteError):
            raise
        events, bookmarks, headers = None, [], 0
    return Survey(_fingerprints.fingerprint(file, headers), stamps, events, bookmarks)


def check_part(path: Path) -> tuple[int | None, list[str]]:
    """The events and the losses of a part that an earlier run left, or else `None` and where it was moved to."""
    try:
        footer = pq.read_metadata(path)
    except (OSError, ValueError):
        footer = None
    if footer is not None and b"hitforge" not in (footer.metadata or {}):
        raise OutputError(f"{path} is no output of hitforge: move it out of the dataset's folder")
    try:
        _native.verify(path)
    except InputError as damage:
        if not path.stat().st_mode & stat.S_IWUSR:
            raise OutputError(f"{path} is read-only, and cannot be made again: {damage}") from damage
        kept = path.replace(path.with_name(f"_{path.name}.damaged"))
        return None, [f"{path} is damaged, and is made again. The damaged file is now {kept.name}"]
    if footer is None:
        raise OutputError(f"{path} cannot be read as Parquet: move it out of the dataset's folder")
    metadata = json.loads(footer.metadata[b"hitforge"])
    events = sum(group["events"] for group in metadata["sums"]["groups"]) if "sums" in metadata else footer.num_rows
    if events == 0:
        path.unlink()
    return events, metadata["lost"]


def write_part(recipe: bytes, sums_by: str | None, file: Location, stamps: Stamps, part: Part, folder: Path) -> Part:
    """Run the job of a pickled `recipe` on a range of one input, which must still have its `stamps`."""
    with _OPENING:
        job, setting_stamps, reconstruction, device = _open(recipe)
    output = folder / part.name
    own = _native.Job(dataclasses.replace(job, inputs=file.name), reconstruction, device, part)
    _fingerprints.refuse_changed(stamps | setting_stamps)
    outcome = Outcome._parse(own.sum(output, sums_by, Bar(False)) if sums_by else own.write(output, Bar(False)))
    try:
        _fingerprints.refuse_changed(stamps | setting_stamps)
    except InputError:
        output.unlink()
        raise
    if outcome.events == 0:
        # It has no collections, and would make the dataset's schema ambiguous.
        output.unlink()
    warnings = outcome.warnings + device.passed_over
    return dataclasses.replace(part, events=outcome.events, warnings=warnings, unused=outcome._unused)


@functools.lru_cache(maxsize=2)
def _open(recipe: bytes) -> tuple[Job, Stamps, _native.Reconstruction, _native.Device]:
    _, job, stamps = pickle.loads(recipe)
    try:
        device = _arguments.open_device(_own_device(job.device), os.getpid())
    except DeviceError:
        if job.device != "auto":
            raise
        device = _arguments.open_device("auto", os.getpid())
    return job, stamps, job._reconstruction(), device


def _own_device(name: str) -> str:
    """Deal the GPUs out in turn to the workers of this machine that see the same ones."""
    gpus = _native.gpu_count() if name in ("auto", "cuda") else 0
    if gpus < 2:
        return name
    own = distributed.get_worker().address
    client = distributed.get_client()
    neighbours = [address for address in client.nthreads() if urlsplit(address).hostname == urlsplit(own).hostname]
    visible = client.run(os.getenv, "CUDA_VISIBLE_DEVICES", workers=neighbours, on_error="ignore")
    rivals = sorted({own, *(address for address in visible if visible[address] == os.getenv("CUDA_VISIBLE_DEVICES"))})
    return f"cuda:{rivals.index(own) % gpus}"
