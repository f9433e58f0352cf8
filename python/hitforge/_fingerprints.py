"""What a dataset's parts are made from, in a form that can be stored and compared."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

from hitforge import _arguments, _native
from hitforge._arguments import File
from hitforge._locations import Location
from hitforge.conditions import _Arrays, _split_source
from hitforge.errors import InputError, UsageError
from hitforge.job import Job

Stamps: TypeAlias = dict[Location, object]
"""What shows at little cost that some files have not changed: the size, with the time or a remote file's ends."""

_STAMPED_BYTES = 4096


def settings(job: Job, sums_by: str | None) -> dict[str, Any]:
    """What two jobs must share for their parts to belong together. Files count by their contents, not their names."""
    changes, conditions = _arguments.changes(job.preset, job.config), job._conditions()
    columns, cuts = job._reconstruction().choice()
    return {
        "program version": _native.VERSION,
        "detectors": sorted(set(_arguments.names(job.detectors))),
        "kept collections": sorted(set(_arguments.names(job.keep))),
        "columns": columns or None,
        "cuts": cuts or None,
        "sums": sums_by,
        "digis": list(job.products) if job.from_digis or job.products else None,
        "run for the conditions": None if job.run is None else int(job.run),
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
            "pick_file": job.pick_file and _hash_files([job.pick_file]),
            "lumi_mask": job.lumi_mask and _hash_files([job.lumi_mask]),
            "raw_label": job.raw_label,
        },
    }


def checks(job: Job) -> list[str]:
    """The options under which a job may fail. They change no bit of a part, but vouch for it."""
    options = {"strict=True": job.strict, "allow_unmatched=False": not job._conditions()._allow_unmatched}
    return [option for option, is_given in options.items() if is_given]


def setting_files(job: Job) -> list[File]:
    """All that a job reads besides its events."""
    sources = [_native.Source(entry) for entry in job._conditions()._entries if isinstance(entry, str)]
    named = [name for name in (job.config, job.pick_file, job.lumi_mask) if isinstance(name, str | os.PathLike)]
    return [*(file for source in sources for file in source.files()), *named]


def _hash_source(entry: str | _Arrays) -> str:
    if isinstance(entry, str):
        before, _, after = _split_source(entry)
        return before + _hash_files(_native.Source(entry).files()) + after
    arrays = sorted(entry.arrays.items())
    pieces = (piece for name, array in arrays for piece in (f"{name}{array.dtype}".encode(), array.tobytes()))
    return f"{entry.record}{'+' * entry.patch}={_hash(pieces)}"


def _hash_files(names: Iterable[File]) -> str:
    def digest(name: File) -> bytes:
        with Path(name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    return _hash(map(digest, names))


def _hash(pieces: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(piece).digest() for piece in pieces)).hexdigest()


def fingerprint(file: Location, headers: int, length: int = 1 << 20) -> str:
    """An event file's size, the checksum of its events' `headers`, and the hash of its first and last MiB.

    The ends hold a ROOT file's unique id and index, and the checksums of stored digis.
    """
    size, ends = _native.ends(file.name, length)
    return f"{size}:{headers:016x}:{_hash(ends)}"


def stamps(names: Iterable[File | Location]) -> Stamps:
    """The stamps of files that every worker is to read."""
    files = (name if isinstance(name, Location) else Location.of_path(Path(name).absolute()) for name in names)
    return {file: _stamp(file) for file in files}


def _stamp(file: Location) -> object:
    if file.is_remote:
        # Each copy of it has a time of its own.
        return fingerprint(file, 0, _STAMPED_BYTES)
    path = Path(file.name)
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if not path.is_file():
        raise UsageError(f"{path} is no regular file, so the workers cannot read it: copy it to one")
    return status.st_size, status.st_mtime_ns


def refuse_changed(earlier: Stamps) -> None:
    """Fail if a file is no longer what was fingerprinted."""
    for file, stamp in earlier.items():
        if _stamp(file) != stamp:
            raise InputError(f"{file.label} was changed while the dataset was being written")
