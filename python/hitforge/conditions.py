"""Conditions: stacked from files, read as arrays, replaced from arrays, and saved."""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from hitforge import _arguments, _native
from hitforge._arguments import File, Names, Time
from hitforge._signatures import checked
from hitforge.errors import UsageError, _warn

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

# The arrays of records whose whole numbers are too large for single precision.
_EXACT = {"detId", "electronicsId", "times"}


class _Arrays(NamedTuple):
    record: str
    arrays: "dict[str, NDArray[Any]]"
    patch: bool


def records() -> dict[str, str]:
    """Say what each record holds, by its name."""
    return _native.records()


class Conditions:
    """A stack of sources, of which later ones win. It never changes, and can be pickled.

    Args:
        sources: Each is what the command's `-c` takes: a global tag's name, a conditions folder, a CondDB file,
            `"RECORD=FILE"` or `"RECORD+=FILE"`. A `Path` is never a name. Other `Conditions` stand for their sources.
        fill_nominal: Whether nominal constants stand in for the records that no source has.
        allow_unmatched: Whether to take constants that are implausible or do not suit the data.
    """

    @checked
    def __init__(
        self, *sources: "File | Conditions", fill_nominal: bool = False, allow_unmatched: bool = False
    ) -> None:
        self._entries: list[str | _Arrays] = []
        self._fill_nominal = bool(fill_nominal)
        self._allow_unmatched = bool(allow_unmatched)
        self._by_process: dict[int, _native.Sources] = {}
        for source in sources:
            if isinstance(source, Conditions):
                self._entries += source._entries
                self._fill_nominal |= source._fill_nominal
                self._allow_unmatched |= source._allow_unmatched
            elif isinstance(source, str):
                self._entries.append(source)
            elif isinstance(source, os.PathLike):
                self._entries.append(_as_path(os.fspath(source)))
            else:
                raise UsageError(f"a source is {source!r}: give a str, a path or other Conditions")

    @checked
    def read(
        self, record: str, *, run: int | None = None, lumi: int = 1, time: Time = None
    ) -> "dict[str, NDArray[Any]]":
        """Give a record as it is for one event. Most have `detId`, and arrays with a row for each such channel.

        A record that changes with the run needs `run`, and one that changes with time needs `time`.
        """
        return self._loaded().read(record, _arguments.when(run, lumi, time))

    @checked
    def replace(self, record: str, arrays: Mapping[str, "ArrayLike"]) -> "Conditions":
        """Make conditions in which `arrays`, like those of `read`, are the whole record for every event."""
        return self._with(record, arrays, patch=False)

    @checked
    def patch(self, record: str, arrays: Mapping[str, "ArrayLike"]) -> "Conditions":
        """Make conditions in which the channels of `arrays` are replaced, and the record's others are kept."""
        return self._with(record, arrays, patch=True)

    @checked
    def save(
        self,
        output: File,
        *,
        only: Names = (),
        from_run: int | None = None,
        to_run: int | None = None,
        from_time: Time = None,
        to_time: Time = None,
        preset: str | None = None,
    ) -> list[str]:
        """Write what the sources amount to, as `hitforge conditions export` does, and say what was written.

        `NAME.db` is a CondDB file of ECAL's and the strips' records, `NAME.txt` one table of HCAL in CMSSW's text, and
        `NAME.xml` one of ECAL in its XML. Any other name is a conditions folder. `only` names records or detectors.
        """
        _arguments.within("from_run", from_run, 0, 2**32 - 1)
        _arguments.within("to_run", to_run, 0, 2**32 - 1)
        times = [_arguments.time(from_time), _arguments.time(to_time)]
        contents, warnings = self._open().save(output, _arguments.names(only), [from_run, to_run], times, preset)
        for warning in warnings:
            _warn(warning)
        return contents

    def _with(self, record: str, arrays: Mapping[str, "ArrayLike"], *, patch: bool) -> "Conditions":
        from hitforge._arrays import numbers, refuse_rounded

        entry = _Arrays(record, {name: numbers(name, array).copy() for name, array in arrays.items()}, patch)
        for name in _EXACT & entry.arrays.keys():
            refuse_rounded(name, entry.arrays[name])
        _source(entry)
        changed = Conditions(self)
        changed._entries.append(entry)
        return changed

    def _open(self) -> _native.Sources:
        """Sources from which nothing is loaded yet, so that a job's metadata lists only what that job used."""
        sources = [_source(entry) for entry in self._entries]
        return _native.Sources(sources, self._fill_nominal, self._allow_unmatched)

    def _loaded(self) -> _native.Sources:
        """Sources that keep what was loaded. A forked process has its own: it cannot share locks and databases."""
        if os.getpid() not in self._by_process:
            self._by_process[os.getpid()] = self._open()
        return self._by_process[os.getpid()]

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_by_process": {}}

    def __repr__(self) -> str:
        shown = [repr(entry) if isinstance(entry, str) else f"<{entry.record} from arrays>" for entry in self._entries]
        shown += [f"fill_nominal={self._fill_nominal}", f"allow_unmatched={self._allow_unmatched}"]
        return f"Conditions({', '.join(shown)})"


Sources: TypeAlias = File | Conditions | Iterable[File | Conditions]


def _stack(given: Sources, fill_nominal: bool = False, allow_unmatched: bool = False) -> Conditions:
    if isinstance(given, Conditions) and not fill_nominal and not allow_unmatched:
        return given
    sources = [given] if isinstance(given, str | os.PathLike | Conditions) else given
    return Conditions(*sources, fill_nominal=fill_nominal, allow_unmatched=allow_unmatched)


def _source(entry: str | _Arrays) -> _native.Source:
    return _native.Source(entry) if isinstance(entry, str) else _native.Source.of_arrays(*entry)


def _as_path(name: str) -> str:
    """`Path` drops the `./` that tells a missing file from a global tag."""
    return f"./{name}" if _native.Source(name).file is None else name


def _split_source(entry: str) -> tuple[str, str, str]:
    """What comes before the file in a source of conditions, the file, and what comes after it. A name has no file."""
    source = _native.Source(entry)
    text, file = str(source), source.file
    if file is None:
        return text, "", ""
    start = 0 if text.startswith(file) and text[len(file) :][:1] in ("", "#") else text.find("=") + 1
    before, _, after = text[start:].partition(file)
    return text[:start] + before, file, after
