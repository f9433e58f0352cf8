"""Brings a dataset in line with a job's inputs, and finds the parts that are left to make."""

import os
from collections import Counter
from pathlib import Path
from typing import TypeAlias

import distributed

from hitforge import _arguments, _native, _worker
from hitforge._fingerprints import Stamps
from hitforge._locations import Location
from hitforge._manifest import Dataset, Input, Part
from hitforge.errors import UsageError, _warn
from hitforge.job import Job

Readable: TypeAlias = dict[str, tuple[Location, Stamps]]
"""Each input with its stamp, by its label."""


def failure_of(task: distributed.Future) -> str | None:
    """Wait for a task, and say why it failed."""
    error = task.exception()
    return None if error is None else str(error) or repr(error)


def plan(client: distributed.Client, job: Job, dataset: Dataset, events_per_part: int) -> Readable:
    """Cut the new inputs into parts. Give those that can be read."""
    files, unreadable = _resolve(job)
    options = {"raw_label": job.raw_label, "salvage": job.salvage, "events_per_part": events_per_part}
    surveys = client.map(_worker.survey, files, pure=False, **options)
    earlier, dataset.inputs = dataset.inputs, {}
    next_number = 1 + max((source.number for source in earlier.values()), default=-1)
    readable = {}
    for file, task in zip(files, surveys, strict=True):
        path = file.label
        source = earlier.pop(path, None)
        if source is None:
            source, next_number = Input(next_number), next_number + 1
        dataset.inputs[path] = source
        source.failure = unreadable.get(path) or failure_of(task)
        if source.failure:
            continue
        survey = task.result()
        readable[path] = file, survey.stamps
        if survey.fingerprint != source.fingerprint:
            _drop_parts(dataset, source, f"{path} has changed")
            source.fingerprint = survey.fingerprint
            source.parts = _cut(source.number, survey, events_per_part)
    for path, source in earlier.items():
        _drop_parts(dataset, source, f"{path} is no longer among the inputs")
    return readable


def _resolve(job: Job) -> tuple[list[Location], dict[str, str]]:
    """The job's event files, each once by whatever name, and why some cannot be read."""
    files: dict[object, Location] = {}
    times, namesakes = Counter[Location](), Counter[str]()
    unreadable = {}
    for name, address, failure in _native.resolve(_arguments.files(job.inputs)):
        if address is None:
            path = os.path.realpath(name)
            file = files.setdefault(path if failure else _identity(Path(path)), Location.of_path(path))
        elif name in files:
            file = files[name]
        else:
            # Two files may differ only in their queries.
            namesakes[address] += 1
            label = address if namesakes[address] == 1 else f"{address} ({namesakes[address]})"
            file = files[name] = Location(label, name, is_remote=True)
        if failure:
            unreadable[file.label] = failure
        times[file] += 1
    for file, count in times.items():
        if count > 1:
            _warn(f"{file.label} was named {count} times, and read once")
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
