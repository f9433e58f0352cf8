"""Conditions: stacked from files, read as arrays, and replaced from arrays."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from hitforge import _arguments, _native
from hitforge._arguments import File, Time

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


class _Arrays(NamedTuple):
    record: str
    arrays: dict[str, NDArray[Any]]
    patch: bool


def records() -> dict[str, str]:
    """Say what each record holds, by its name."""
    return _native.records()


class Conditions:
    """A stack of sources, of which later ones win. It never changes, and can be pickled.

    Args:
        sources: Each is what the command's `-c` takes: a conditions folder, a CondDB file, `"RECORD=FILE"` or
            `"RECORD+=FILE"`. Other `Conditions` stand for their sources.
        fill_nominal: Whether nominal constants stand in for the records that no source has.
    """

    def __init__(self, *sources: File | Conditions, fill_nominal: bool = False) -> None:
        self._entries: list[str | _Arrays] = []
        self._fill_nominal = fill_nominal
        for source in sources:
            if isinstance(source, Conditions):
                self._entries += source._entries
                self._fill_nominal |= source._fill_nominal
            else:
                self._entries.append(os.fspath(source))

    def read(self, record: str, *, run: int = 1, lumi: int = 1, time: Time = None) -> dict[str, NDArray[Any]]:
        """Give a record as it is for one event. Most have `detId`, and arrays with a row for each such channel."""
        return self._loaded.read(record, (run, lumi, _arguments.time(time)))

    def replace(self, record: str, arrays: Mapping[str, ArrayLike]) -> Conditions:
        """Make conditions in which `arrays`, like those of `read`, are the whole record for every event."""
        return self._with(record, arrays, patch=False)

    def patch(self, record: str, arrays: Mapping[str, ArrayLike]) -> Conditions:
        """Make conditions in which the channels of `arrays` are replaced, and the record's others are kept."""
        return self._with(record, arrays, patch=True)

    def _with(self, record: str, arrays: Mapping[str, ArrayLike], *, patch: bool) -> Conditions:
        import numpy as np

        entry = _Arrays(record, {name: np.array(array) for name, array in arrays.items()}, patch)
        _source(entry)
        changed = Conditions(self)
        changed._entries.append(entry)
        return changed

    def _open(self) -> _native.Sources:
        """Sources from which nothing is loaded yet, so that a job's metadata lists only what that job used."""
        return _native.Sources([_source(entry) for entry in self._entries], self._fill_nominal)

    @functools.cached_property
    def _loaded(self) -> _native.Sources:
        return self._open()

    def __getstate__(self) -> dict[str, object]:
        return {"_entries": self._entries, "_fill_nominal": self._fill_nominal}

    def __repr__(self) -> str:
        shown = [repr(entry) if isinstance(entry, str) else f"<{entry.record} from arrays>" for entry in self._entries]
        return f"Conditions({', '.join([*shown, f'fill_nominal={self._fill_nominal}'])})"


Sources: TypeAlias = File | Conditions | Iterable[File | Conditions]


def _stack(given: Sources, fill_nominal: bool = False) -> Conditions:
    if isinstance(given, Conditions) and not fill_nominal:
        return given
    sources = [given] if isinstance(given, str | os.PathLike | Conditions) else given
    return Conditions(*sources, fill_nominal=fill_nominal)


def _source(entry: str | _Arrays) -> _native.Source:
    return _native.Source(entry) if isinstance(entry, str) else _native.Source.of_arrays(*entry)


def _split_source(entry: str) -> tuple[str, str, str]:
    """What comes before the file in a source of conditions, the file, and what comes after it."""
    source = _native.Source(entry)
    text, file = str(source), source.file or ""
    start = 0 if text.startswith(file) and text[len(file) :][:1] in ("", "#") else text.find("=") + 1
    before, _, after = text[start:].partition(file)
    return text[:start] + before, file, after
