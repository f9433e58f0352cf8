"""Chosen events and FEDs, untouched, as an FRD file."""

import json
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field

from hitforge import _native
from hitforge._arguments import File, Files
from hitforge._progress import Bar
from hitforge._signatures import checked
from hitforge.errors import _warn
from hitforge.job import Job


@dataclass(frozen=True)
class ExtractedRaw:
    """What `extract` wrote to an FRD file. Printing it gives the command's closing summary."""

    events: int
    feds: list[int]
    """The ids of the FEDs that were copied."""
    bytes: int
    """The size of the file."""
    warnings: list[str]
    summary: str = field(repr=False)

    def __str__(self) -> str:
        return _native.printable(self.summary)


@checked
def extract(
    inputs: Files,
    output: File,
    *,
    feds: int | str | Iterable[int | str] | None = None,
    skip: int = 0,
    events: int | None = None,
    pick: str | Iterable[str | tuple[int, int, int]] | None = None,
    pick_file: File | None = None,
    lumi_mask: File | None = None,
    raw_label: str | None = None,
    salvage: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> ExtractedRaw:
    """Copy RAW data to an FRD file, whose name ends in `.raw` or `.frd`.

    `feds` are the only FEDs to take besides the trigger's: ids, ranges such as `"601-654"`, or subdetectors such as
    `"hcal"`. The other options are those of `Job`.
    """
    reading = Job(
        inputs,
        skip=skip,
        events=events,
        pick=pick,
        pick_file=pick_file,
        lumi_mask=lumi_mask,
        raw_label=raw_label,
        salvage=salvage,
        threads=threads,
    )
    if isinstance(feds, Iterable) and not isinstance(feds, str):
        feds = ",".join(map(str, feds))
    with closing(Bar(progress)) as bar:
        fields = json.loads(_native.extract_raw(reading, None if feds is None else str(feds), output, bar))
    fields["warnings"] = fields.pop("lost") + fields["warnings"]
    for warning in fields["warnings"]:
        _warn(warning)
    return ExtractedRaw(**fields)
