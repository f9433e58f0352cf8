"""What a dataset's parts are made from, in a form that can be stored and compared."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from hitforge import _arguments, _native
from hitforge._arguments import File
from hitforge.conditions import _Arrays, _split_source, _stack
from hitforge.job import Job


def settings(job: Job) -> dict[str, Any]:
    """What two jobs must share for their parts to belong together. Files count by their contents, not their names."""
    changes, conditions = _arguments.changes(job.preset, job.config), _stack(job.conditions, job.fill_nominal)
    return {
        "program version": _native.VERSION,
        "detectors": sorted(set(_arguments.names(job.detectors))),
        "kept collections": sorted(set(_arguments.names(job.keep))),
        "configuration": {
            "preset": changes.preset,
            "sha256": _hash(text.encode() for text in changes.configurations()),
            "time": _arguments.time(job.time),
        },
        "conditions": {
            "sources": [_hash_source(entry) for entry in conditions._entries],
            "fill_nominal": conditions._fill_nominal,
        },
        "selection": {
            "pick": None if job.pick is None else _hash(str(pick).encode() for pick in job.pick),
            "pick_file": job.pick_file and _hash_files(job.pick_file),
            "lumi_mask": job.lumi_mask and _hash_files(job.lumi_mask),
            "raw_label": job.raw_label,
        },
    }


def _hash_source(entry: str | _Arrays) -> str:
    if isinstance(entry, str):
        before, file, after = _split_source(entry)
        return before + _hash_files(file) + after
    arrays = sorted(entry.arrays.items())
    pieces = (piece for name, array in arrays for piece in (f"{name}{array.dtype}".encode(), array.tobytes()))
    return f"{entry.record}{'+' * entry.patch}={_hash(pieces)}"


def _hash_files(name: File) -> str:
    """The hash of a file, or of all that are in a folder and not hidden."""

    def pieces(top: Path) -> Iterator[bytes]:
        for path in sorted(top.rglob("[!.]*")) if top.is_dir() else [top]:
            if path.is_file():
                with path.open("rb") as file:
                    yield os.fsencode(path.relative_to(top)) + hashlib.file_digest(file, "sha256").digest()

    return _hash(pieces(Path(name)))


def _hash(pieces: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(piece).digest() for piece in pieces)).hexdigest()


def fingerprint(path: Path) -> str:
    """An event file's size, with the hash of its first and last MiB."""
    size, length = path.stat().st_size, 1 << 20
    with path.open("rb") as file:
        start = file.read(length)
        file.seek(max(size - length, 0))
        return f"{size}:{_hash([start, file.read(length)])}"
