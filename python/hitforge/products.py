"""The hits, clusters and digis that CMSSW has stored, in hitforge's columns."""

import json
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from hitforge import _native
from hitforge._arguments import File, Files, Names
from hitforge._progress import Bar
from hitforge._signatures import checked
from hitforge.errors import _warn
from hitforge.job import Job


@dataclass(frozen=True)
class Extracted:
    """What `extract` did. Printing it gives the command's closing summary."""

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


@checked
def extract(
    inputs: Files,
    output: File,
    *,
    products: Names = (),
    skip: int = 0,
    events: int | None = None,
    pick: str | Iterable[str | tuple[int, int, int]] | None = None,
    pick_file: File | None = None,
    lumi_mask: File | None = None,
    salvage: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> Extracted:
    """Write the standard hits, clusters and digis of EDM files to a `.parquet`, `.arrow` or `.root` file.

    `products` are taken in place of the standard ones, each as `"[COLLECTION=]LABEL[:INSTANCE[:PROCESS]]"`. The other
    options are those of `Job`.
    """
    reading = Job(
        inputs,
        products=products,
        skip=skip,
        events=events,
        pick=pick,
        pick_file=pick_file,
        lumi_mask=lumi_mask,
        salvage=salvage,
        threads=threads,
    )
    with closing(Bar(progress)) as bar:
        fields = json.loads(_native.extract_products(reading, output, bar))
    fields["collections"] = dict(fields["collections"])
    fields["warnings"] = fields["metadata"]["lost"] + fields["warnings"]
    for warning in fields["warnings"]:
        _warn(warning)
    return Extracted(**fields)
