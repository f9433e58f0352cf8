"""Brings a dataset in line with a job's inputs, and finds the parts that are left to make."""

import os
from collections import Counter
from pathlib import Path

import distributed

from hitforge import _arguments, _native, _worker
from hitforge._fingerprints import Stamps
from hitforge._manifest import Dataset, Input, Part
from hitforge.errors import UsageError, _warn
from hitforge.job import Job


def failure_of(task: distributed.Future) -> str | None:
    """Wait for a task, and say why it failed."""
    error = task.exception()
    return None if error is None else str(error) or repr(error)


def plan(client: distributed.Client, job: Job, dataset: Dataset, events_per_part: int) -> dict[str, Stamps]:
    """Cut the new inputs into parts. Give the stamp of each input that can be read."""
    paths, unreadable = _resolve(job)
    options = {"raw_label": job.raw_label, "salvage": job.salvage, "events_per_part": events_per_part}
    surveys = client.map(_worker.survey, paths, pure=False, **options)
    earlier, dataset.inputs = dataset.inputs, {}
    next_number = 1 + max((source.number for source in earlier.values()), default=-1)
    stamps = {}
    for path, task in zip(paths, surveys, strict=True):
        source = earlier.pop(path, None)
        if source is None:
            source, next_number = Input(next_number), next_number + 1
        dataset.inputs[path] = source
        source.failure = unreadable.get(path) or failure_of(task)
        if source.failure:
            continue
        survey = task.result()
        stamps[path] = survey.stamps
        if survey.fingerprint != source.fingerprint:
            _drop_parts(dataset, source, f"{path} has changed")
            source.fingerprint = survey.fingerprint
            source.parts = _cut(source.number, survey, events_per_part)
    for path, source in earlier.items():
        _drop_parts(dataset, source, f"{path} is no longer among the inputs")
    return stamps


def _resolve(job: Job) -> tuple[list[str], dict[str, str]]:
    """The job's event files, each once by whatever name, and why some cannot be read."""
    paths: dict[object, str] = {}
    times = Counter[str]()
    unreadable = {}
    for name in _arguments.files(job.inputs):
        for entry, failure in _native.resolve(name):
            path = os.path.realpath(entry)
            if failure:
                unreadable[path] = failure
            times[paths.setdefault(path if failure else _identity(entry), path)] += 1
    for path, count in times.items():
        if count > 1:
            _warn(f"{path} was named {count} times, and read once")
    return list(times), unreadable


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _cut(number: int, survey: _worker.Survey, events_per_part: int) -> list[Part]:
    name = f"part-{number:05}-{{:09}}.parquet".format
    if survey.events is None:
        return [Part(name(0), None)]
    bookmarks = iter(survey.bookmarks)
    return [
        Part(name(start), (start, min(start + events_per_part, survey.events)), bookmark=next(bookmarks, None))
        for start in range(0, survey.events, events_per_part)
    ]


def _drop_parts(dataset: Dataset, source: Input, change: str) -> None:
    if dataset._has_files(source):
        parts = dataset.folder / f"part-{source.number:05}-*.parquet"
        raise UsageError(f"{change}, and the dataset has parts of it: remove {parts}, or choose another folder")
    dataset._forget(source)


def find_parts(client: distributed.Client, dataset: Dataset) -> None:
    """Have the workers check the parts that earlier runs left."""
    tasks = {}
    for source in dataset.inputs.values():
        if source.failure is None:
            dataset._restore(source)
        for part in source.parts:
            if (dataset.folder / part.name).exists():
                tasks[client.submit(_worker.check_part, dataset.folder / part.name, pure=False)] = source, part
            elif part.events != 0:
                part.events = None
    for task, (source, part) in tasks.items():
        if failure := failure_of(task):
            source.failure = source.failure or failure
            part.events = None
        else:
            part.events, warnings = task.result()
            if part.events is None:
                _warn(warnings[0])
            else:
                part.warnings = part.warnings or warnings
