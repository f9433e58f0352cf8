"""Reconstructs a dataset on a `dask.distributed` cluster, into a folder of Parquet parts.

    job = hitforge.Job("files.txt", conditions="global_tag.db")
    dataset = hitforge.dask.write(client, job, "hits")

The client and the workers must see the inputs, the conditions and the folder under the same paths.
"""

import dataclasses
import functools
import os
import pickle
import uuid
import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

try:
    import distributed
except ModuleNotFoundError as error:
    error.add_note("hitforge.dask needs dask.distributed: run `pip install distributed`")
    raise

from hitforge import _arguments, _fingerprints, _manifest, _native, _worker
from hitforge._arguments import File
from hitforge._manifest import Dataset, Input, Part
from hitforge._progress import Bar
from hitforge.conditions import Conditions, _split_source, _stack
from hitforge.errors import DatasetError, HitforgeWarning, OutputError, UsageError
from hitforge.job import Job

__all__ = ["Dataset", "Input", "Part", "write"]


def write(client: distributed.Client, job: Job, folder: File, *, events_per_part: int = 500) -> Dataset:
    """Run a job on a cluster, split by file and by range of events, and wait for it.

    Each part appears whole or not at all, so workers may die. Running it again does only the parts that are missing,
    and those of inputs that were added.

    A worker loads the conditions once, and works on as many parts at a time as it has threads; `job.threads` gives
    each part more than one. Unless `job.device` names a GPU, the workers of a machine share its GPUs out.

    Raises:
        UsageError: The folder has parts that were made with another configuration, other conditions or other inputs.
        DatasetError: Some inputs failed. It is raised after all the others are done.
    """
    _arguments.within("events_per_part", events_per_part, 1)
    if job.skip or job.events is not None:
        raise UsageError("skip and events count through all inputs in order: on a cluster, use lumi_mask or pick")
    job._reconstruction()
    dataset = Dataset._open(Path(folder).absolute(), _fingerprints.settings(job))
    _plan(client, job, dataset, events_per_part)
    try:
        dataset.folder.mkdir(parents=True, exist_ok=True)
        dataset._save()
    except OSError as error:
        raise OutputError(f"cannot write {dataset.folder}: {error.strerror}") from error
    try:
        _run(client, job, dataset)
    finally:
        dataset._save()
    for abandoned in dataset.folder.glob(".part-*.part"):
        abandoned.unlink(missing_ok=True)

    if warned := [part for part in dataset._parts() if part.warnings]:
        first = f"{warned[0].name}: {warned[0].warnings[0]}"
        message = f"{len(warned)} of the parts have warnings, which {_manifest.MANIFEST} lists. The first is {first}"
        warnings.warn(message, HitforgeWarning, stacklevel=2)
    if failures := {path: source.failure for path, source in dataset.inputs.items() if source.failure}:
        raise DatasetError(failures)
    return dataset


def _plan(client: distributed.Client, job: Job, dataset: Dataset, events_per_part: int) -> None:
    """Bring the dataset's inputs in line with the job's, and cut the new ones into parts."""
    paths, unreadable = _resolve(job)
    surveys = client.map(_worker.survey, paths, raw_label=job.raw_label, salvage=job.salvage, pure=False)
    earlier, dataset.inputs = dataset.inputs, {}
    next_number = 1 + max((source.number for source in earlier.values()), default=-1)
    for path, survey in zip(paths, surveys, strict=True):
        source = earlier.pop(path, None)
        if source is None:
            source, next_number = Input(next_number), next_number + 1
        dataset.inputs[path] = source
        source.failure = unreadable.get(path) or _failure(survey)
        if source.failure is None and (found := survey.result())[0] != source.fingerprint:
            _refuse_parts(dataset, source, f"{path} has changed")
            source.fingerprint, events = found
            starts = range(0, events or 0, events_per_part)
            ranges = [(start, min(start + events_per_part, events)) for start in starts]
            name = f"part-{source.number:05}-{{:09}}.parquet".format
            source.parts = [Part(name(0), None)] if events is None else [Part(name(own[0]), own) for own in ranges]
    for path, source in earlier.items():
        _refuse_parts(dataset, source, f"{path} is no longer among the inputs")


def _resolve(job: Job) -> tuple[list[str], dict[str, str]]:
    """The job's event files, each once, and why some cannot be read."""
    found: list[str] = []
    unreadable = {}
    for name in _arguments.files(job.inputs):
        for entry, failure in _native.resolve(name):
            found.append(os.path.realpath(entry))
            if failure:
                unreadable[found[-1]] = failure
    return list(dict.fromkeys(found)), unreadable


def _refuse_parts(dataset: Dataset, source: Input, change: str) -> None:
    if any(part.events for part in source.parts):
        parts = dataset.folder / f"part-{source.number:05}-*.parquet"
        raise UsageError(f"{change}, and the dataset has parts of it: remove {parts}, or choose another folder")


def _failure(task: distributed.Future) -> str | None:
    error = task.exception()
    return None if error is None else str(error) or repr(error)


def _run(client: distributed.Client, job: Job, dataset: Dataset) -> None:
    # The token keeps workers from using conditions that they loaded for an earlier call.
    recipe = client.submit(bytes, pickle.dumps((uuid.uuid4(), _portable(job))), pure=False)
    submit = functools.partial(client.submit, _worker.write_part, recipe, pure=False)
    tasks = {
        submit(path, part.entries, dataset.folder / part.name): (source, part)
        for path, source in dataset.inputs.items()
        if source.failure is None
        for part in source.parts
        if part.events is None
    }
    try:
        with closing(Bar(job.progress, " parts")) as bar:
            for done, task in enumerate(distributed.as_completed(tasks), 1):
                source, part = tasks[task]
                if failure := _failure(task):
                    source.failure = source.failure or failure
                else:
                    part.events, part.warnings = task.result()
                # Otherwise the scheduler would do the part again if the worker that holds its result dies.
                task.release()
                bar(done, len(tasks))
    except BaseException:
        client.cancel(list(tasks))
        raise


def _portable(job: Job) -> Job:
    """The job for workers, which have another working directory, and get their inputs part by part."""
    conditions = Conditions(_stack(job.conditions))
    for index, entry in enumerate(conditions._entries):
        if isinstance(entry, str):
            before, file, after = _split_source(entry)
            conditions._entries[index] = f"{before}{Path(file).absolute()}{after}"
    files: dict[str, Any] = {
        name: Path(value).absolute()
        for name in ("config", "pick_file", "lumi_mask")
        if isinstance(value := getattr(job, name), str | os.PathLike)
    }
    return dataclasses.replace(job, inputs=os.devnull, conditions=conditions, threads=job.threads or 1, **files)
