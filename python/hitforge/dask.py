"""Reconstructs a dataset on a `dask.distributed` cluster, into a folder of Parquet parts or a file of sums.

    job = hitforge.Job("files.txt", conditions="global_tag.db")
    dataset = hitforge.dask.write(client, job, "hits")

The client and the workers must see local inputs, the conditions and the folder under the same paths.
"""

import dataclasses
import functools
import os
import pickle
import re
import tempfile
import time
import uuid
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any

try:
    import distributed
except ModuleNotFoundError as error:
    error.add_note("hitforge.dask needs dask.distributed: run `pip install distributed`")
    raise

from hitforge import _arguments, _fingerprints, _manifest, _native, _planning, _worker
from hitforge._arguments import File
from hitforge._fingerprints import Stamps
from hitforge._lock import locked
from hitforge._manifest import Dataset, Input, Part
from hitforge._progress import Bar
from hitforge._signatures import checked
from hitforge.conditions import Conditions, _split_source, _stack
from hitforge.errors import DatasetError, UsageError, _warn
from hitforge.events import Outcome
from hitforge.job import Job

__all__ = ["Dataset", "Input", "Part", "sum", "write"]

# The manifest is saved this often during a run, so that a client that is killed loses few warnings.
_SAVING_SECONDS = 30


@checked
def write(client: distributed.Client, job: Job, folder: File, *, events_per_part: int = 500) -> Dataset:
    """Run a job on a cluster, split by file and by range of events, and wait for it.

    Each part appears whole or not at all, so workers may die. Running it again does only the parts that are missing
    or damaged, and those of inputs that were added.

    A worker loads the conditions once, and works on as many parts at a time as it has threads; `job.threads` gives
    each part more than one. Unless `job.device` names a GPU, the workers of a machine share its GPUs out.

    Raises:
        UsageError: Another run is writing the folder, or its parts were made with another configuration, other
            conditions or other inputs.
        DatasetError: Some inputs failed, and their parts are withheld. It is raised after all the others are done.
    """
    return _write(client, job, folder, events_per_part, None)


@checked
def sum(
    client: distributed.Client, job: Job, output: File, *, by: str = "job", events_per_part: int = 20_000
) -> Outcome:
    """Do what `Job.sum` does on a cluster, with the same bits.

    The sums of the parts go into a folder beside the output, whose name is the output's with `.parts` after it. All
    that `write` says holds for that folder. The client then merges them. The folder stays, so that a later run with
    more inputs has only those to do.
    """
    with tempfile.TemporaryDirectory() as scratch:
        # Mistakes in the output's name, the grouping and the columns show here, before any work.
        empty = Path(scratch, Path(output).name)
        job._reconstruction().sum_nothing(empty, by)
        dataset = _write(client, job, f"{os.fspath(output)}.parts", events_per_part, by.lower())
        merging = Job(dataset.files or empty, device="cpu", progress=job.progress)
        return merging.sum(output, by=by)


def _write(client: distributed.Client, job: Job, folder: File, events_per_part: int, sums_by: str | None) -> Dataset:
    _arguments.within("events_per_part", events_per_part, 1)
    if job.skip or job.events is not None:
        raise UsageError("skip and events count through all inputs in order: on a cluster, use lumi_mask or pick")
    # Mistakes in the settings and in the selection show here, before any work.
    job._reconstruction()
    _native.missing_picks(job, [])
    setting_stamps = _fingerprints.stamps(_fingerprints.setting_files(job))
    settings, folder = _fingerprints.settings(job, sums_by), Path(folder).absolute()
    with locked(folder):
        dataset = Dataset._open(folder, settings, _fingerprints.checks(job))
        readable = _planning.plan(client, job, dataset, int(events_per_part))
        dataset._save()
        try:
            _planning.find_parts(client, dataset)
            dataset._save()
            _run(client, job, dataset, setting_stamps, readable)
            _judge(dataset)
        finally:
            for source in dataset.inputs.values():
                if source.failure and any(part.events is None for part in source.parts):
                    dataset._withhold(source)
            dataset._save()
        # On a network disk, a worker that is killed leaves its unfinished file.
        for abandoned in folder.glob(".part-*.parquet.??????"):
            abandoned.unlink(missing_ok=True)

    _pass_on_warnings(job, dataset)
    if failures := {path: source.failure for path, source in dataset.inputs.items() if source.failure}:
        raise DatasetError(failures)
    return dataset


def _run(
    client: distributed.Client, job: Job, dataset: Dataset, setting_stamps: Stamps, readable: _planning.Readable
) -> None:
    # The token keeps workers from using conditions that they loaded for an earlier call.
    recipe = client.submit(bytes, pickle.dumps((uuid.uuid4(), _portable(job), setting_stamps)), pure=False)
    submit = functools.partial(client.submit, _worker.write_part, recipe, dataset.settings["sums"], pure=False)
    tasks = {
        submit(*readable[path], part, dataset.folder): (source, index)
        for path, source in dataset.inputs.items()
        if source.failure is None
        for index, part in enumerate(source.parts)
        if part.events is None
    }
    saved = time.monotonic()
    try:
        with closing(Bar(job.progress, " parts")) as bar:
            for done, task in enumerate(distributed.as_completed(tasks), 1):
                source, index = tasks[task]
                if failure := _planning.failure_of(task):
                    source.failure = source.failure or failure
                else:
                    source.parts[index] = task.result()
                # Otherwise the scheduler would do the part again if the worker that holds its result dies.
                task.release()
                bar(done, len(tasks))
                if time.monotonic() - saved > _SAVING_SECONDS:
                    dataset._save()
                    saved = time.monotonic()
    except BaseException:
        client.cancel(list(tasks))
        raise


def _unused(dataset: Dataset) -> dict[str, bool]:
    """What no part of a complete dataset had a use for, and whether that fails it."""
    parts = [part for part in dataset._parts() if part.events] if dataset.is_complete else []
    everywhere = [message for part in parts[:1] for message in part.unused if all(message in p.unused for p in parts)]
    return {message: any(part.unused[message] for part in parts) for message in everywhere}


def _judge(dataset: Dataset) -> None:
    """Fail where one job over all inputs would have failed at its end."""
    if failure := next((message for message, fails in _unused(dataset).items() if fails), None):
        for source in dataset.inputs.values():
            source.failure = failure
            dataset._withhold(source)
        raise UsageError(f"{failure}. The parts in {dataset.folder} are withheld")


def _pass_on_warnings(job: Job, dataset: Dataset) -> None:
    """Raise each kind of the parts' warnings once, and those that only the whole dataset can show."""
    kinds = defaultdict(list)
    for part in dataset._parts():
        for warning in part.warnings:
            kinds[re.sub(r"\S*[\d/]\S*", "", warning)].append(f"{part.name}: {warning}")
    for first, *others in kinds.values():
        _warn(f"{first} ({_manifest.MANIFEST} lists {len(others)} more like it)" if others else first)
    for message in _unused(dataset):
        _warn(message)
    if not dataset.is_complete:
        return
    if dataset.settings["sums"]:
        # Sums do not tell which events they are of.
        if (count := len(_native.missing_picks(job, [])) - dataset.events) > 0:
            _warn(f"{count} of the picked events were not found")
    elif missing := _native.missing_picks(job, dataset.files):
        _warn(f"{len(missing)} of the picked events were not found; the first is {missing[0]}")
    if dataset.events == 0:
        _warn("no event was selected")


def _portable(job: Job) -> Job:
    """The job for workers, which have another working directory, and get their inputs part by part."""
    conditions = Conditions(_stack(job.conditions))
    for index, entry in enumerate(conditions._entries):
        if isinstance(entry, str):
            before, file, after = _split_source(entry)
            conditions._entries[index] = f"{before}{Path(file).absolute() if file else ''}{after}"
    files: dict[str, Any] = {
        name: Path(value).absolute()
        for name in ("config", "pick_file", "lumi_mask")
        if isinstance(value := getattr(job, name), str | os.PathLike)
    }
    return dataclasses.replace(job, inputs=os.devnull, conditions=conditions, threads=job.threads or 1, **files)
