"""How two outputs differ, or an output and CMSSW's."""

import json
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, SupportsFloat, TypeAlias

from hitforge import _arguments, _native
from hitforge._arguments import File, Names
from hitforge._progress import Bar
from hitforge._signatures import checked

Tolerance: TypeAlias = SupportsFloat | Mapping[str, SupportsFloat] | None


@dataclass(frozen=True)
class Differences:
    """What `compare` found. It is true if the files are the same. Printing it gives the command's text."""

    same: bool
    """Against CMSSW: whether what both files have agrees."""
    details: dict[str, Any] = field(repr=False)
    """All that `hitforge compare --json` prints."""
    summary: str = field(repr=False)

    def __bool__(self) -> bool:
        return self.same

    def __str__(self) -> str:
        return _native.printable(self.summary)


@checked
def compare(
    a: File,
    b: File,
    *,
    atol: Tolerance = None,
    rtol: Tolerance = None,
    ignore: Names = (),
    products: Names = (),
    page: File | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Differences:
    """Compare two outputs, or an output and an EDM file, as `hitforge compare` does.

    Args:
        a: A Parquet or Arrow output.
        b: Another, or an EDM file with CMSSW's hits, clusters or digis.
        atol: The absolute difference to allow in every floating-point field, or by name, as in `{"time": 0.01}`.
        rtol: The same for the relative difference.
        ignore: The fields and collections to leave out.
        products: Those of the EDM file to take in place of the standard ones, as in `extract`.
        page: An HTML file in which to draw the differences.
        threads: By default, one for each available core.
        progress: Whether to show a bar. By default, on a terminal and in a notebook.
    """
    _arguments.within("threads", threads, 1)
    arguments = {
        "files": [a, b],
        "atol": _limits(atol),
        "rtol": _limits(rtol),
        "ignore": _arguments.names(ignore),
        "products": _arguments.names(products),
        "page": page,
        "threads": threads,
    }
    with closing(Bar(progress)) as bar:
        text, summary = _native.compare(arguments, bar)
    details = json.loads(text)
    return Differences(details["same"], details, summary)


def _limits(given: Tolerance) -> list[str]:
    """A tolerance as the command takes it."""
    if isinstance(given, Mapping):
        return [f"{name}={value}" for name, value in given.items()]
    return [] if given is None else [str(given)]
