"""The tasks that `hitforge.dask` runs on the workers."""

import dataclasses
import functools
import os
import pickle
import threading
from pathlib import Path
from urllib.parse import urlsplit

import distributed

from hitforge import _arguments, _native
from hitforge._fingerprints import fingerprint
from hitforge._progress import Bar
from hitforge.errors import InputError
from hitforge.events import Outcome
from hitforge.job import Job

_OPENING = threading.Lock()


def survey(path: str, raw_label: str | None, salvage: bool) -> tuple[str, int | None]:
    """An input's fingerprint and its number of events. One that needs salvaging cannot be counted."""
    try:
        events = _native.count_events(path, raw_label)
    except InputError:
        if not salvage:
            raise
        events = None
    return fingerprint(Path(path)), events


def write_part(recipe: bytes, path: str, entries: tuple[int, int] | None, output: Path) -> tuple[int, list[str]]:
    """Run the job of a pickled `recipe` on a range of one input. Give the number of events and the warnings."""
    with _OPENING:
        job, reconstruction, device = _open(recipe)
    part = _native.Job(dataclasses.replace(job, inputs=path), reconstruction, device, entries)
    outcome = Outcome._parse(part.write(output, Bar(False)))
    if outcome.events == 0:
        # It has no collections, and would make the dataset's schema ambiguous.
        output.unlink(missing_ok=True)
        return 0, outcome.metadata["lost"]
    return outcome.events, outcome.warnings


@functools.lru_cache(maxsize=2)
def _open(recipe: bytes) -> tuple[Job, _native.Reconstruction, _native.Device]:
    _, job = pickle.loads(recipe)
    return job, job._reconstruction(), _arguments.device(_own_device(job.device))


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
