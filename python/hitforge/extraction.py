"""RAW data as an FRD file, or the hits, clusters and digis that CMSSW has stored in hitforge's columns."""

import json
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from hitforge import _native
from hitforge._arguments import File, Files, Names
from hitforge._progress import Bar
from hitforge._signatures import checked
from hitforge.errors import UsageError, _warn
from hitforge.job import Job


@dataclass(frozen=True)
class Extracted:
    """What `extract` wrote of CMSSW's products. Printing it gives the command's closing summary."""

    events: int
    collections: dict[str, int]
    """The number of rows in each collection."""
    others: list[str]
    """The tags of the products that could have been chosen instead."""
    warnings: list[str]
    metadata: dict[str, Any] = field(repr=False)
    """As the output stores it. Its `extracted` lists the products that were read."""
    summary: str = field(repr=False)

    def __str__(self) -> str:
        return _native.printable(self.summary)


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
    products: Names = (),
    skip: int = 0,
    events: int | None = None,
    pick: str | Iterable[str | tuple[int, int, int]] | None = None,
    pick_file: File | None = None,
    lumi_mask: File | None = None,
    raw_label: str | None = None,
    salvage: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> Extracted | ExtractedRaw:
    """Copy RAW data to a `.raw` or `.frd` file, or CMSSW's hits and digis to a `.parquet`, `.arrow` or `.root` file.

    `feds` are the only FEDs to copy besides the trigger's: ids, ranges such as `"601-654"`, or subdetectors such as
    `"hcal"`. `products` are taken in place of the standard ones, each as `"[COLLECTION=]LABEL[:INSTANCE[:PROCESS]]"`.
    The other options are those of `Job`.
    """
    is_raw = _native.is_of_raw_data(output)
    if is_raw and products:
        raise UsageError("products= chooses hits and digis, so the output's name must end in .parquet or .arrow")
    if not is_raw and feds is not None:
        raise UsageError("feds= chooses RAW data, so the output's name must end in .raw or .frd")
    if isinstance(feds, Iterable) and not isinstance(feds, str):
        feds = ",".join(map(str, feds))
    reading = Job(
        inputs,
        products=products,
        skip=skip,
        events=events,
        pick=pick,
        pick_file=pick_file,
        lumi_mask=lumi_mask,
        raw_label=raw_label,
        salvage=salvage,
        threads=threads,
    )
    extracted: Extracted | ExtractedRaw
    with closing(Bar(progress)) as bar:
        if is_raw:
            fields = json.loads(_native.extract_raw(reading, None if feds is None else str(feds), output, bar))
            fields["warnings"] = fields.pop("lost") + fields["warnings"]
            extracted = ExtractedRaw(**fields)
        else:
            fields = json.loads(_native.extract_products(reading, output, bar))
            fields["collections"] = dict(fields["collections"])
            fields["warnings"] = fields["metadata"]["lost"] + fields["warnings"]
            extracted = Extracted(**fields)
    for warning in extracted.warnings:
        _warn(warning)
    return extracted
