"""A running job's events, and what it did."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from hitforge import _native
from hitforge._progress import Bar
from hitforge.errors import UsageError, _warn

if TYPE_CHECKING:
    import awkward as ak
    import pyarrow as pa


class Count(NamedTuple):
    """How often one kind of fault, or of something normal, was seen."""

    detector: str
    kind: str
    severity: str
    """`error`, `warning`, `unmatched`, `unusual`, `normal`, or `seen` for the count of all channels."""
    times: int
    meaning: str


@dataclass(frozen=True)
class Outcome:
    """What a job did. Printing it gives the command's closing summary."""

    events: int
    collections: dict[str, int]
    """The number of rows in each collection."""
    counts: list[Count] = field(repr=False)
    warnings: list[str]
    metadata: dict[str, Any] = field(repr=False)
    """The whole configuration, and the origin and hash of each conditions record, as output files store them."""
    device: str
    threads: int
    seconds: float
    summary: str = field(repr=False)
    _unused: dict[str, bool] = field(repr=False)

    def __str__(self) -> str:
        return _native.printable(self.summary)

    @classmethod
    def _parse(cls, text: str) -> Self:
        fields = json.loads(text)
        fields["counts"] = [Count(**count) for count in fields["counts"]]
        fields["warnings"] = fields["metadata"]["lost"] + fields["warnings"]
        return cls(**fields)

    def _warn(self) -> None:
        for warning in self.warnings:
            _warn(warning)


class _Running:
    """A job whose events go to its caller."""

    def __init__(self, stream: _native.Stream, progress: bool | None) -> None:
        import pyarrow as pa

        self._state: _native.Stream | Outcome = stream
        self._schema = pa.record_batch(stream.empty()).schema
        self._bar = Bar(progress)
        self._read = 0
        self._is_finished = False

    @property
    def outcome(self) -> Outcome:
        """The summary and the metadata of the events so far, and at the end those of the whole job."""
        return self._state if isinstance(self._state, Outcome) else Outcome._parse(self._state.outcome())

    def close(self) -> None:
        """Stop the job. The events so far are judged as if they were all, which may raise an error or warnings."""
        running = self._stop()
        if running is not None:
            running.close()
            self.outcome._warn()

    def _stop(self) -> _native.Stream | None:
        """Give the job up, if this process is running it. Its threads end when the result is dropped."""
        self._bar.close()
        running = self._state
        if isinstance(running, Outcome) or running.is_inherited:
            return None
        self._state = self.outcome
        return running

    def _running(self) -> _native.Stream:
        if isinstance(self._state, Outcome):
            raise UsageError("the job has ended, and its events can be read only once: start it again")
        return self._state

    def __iter__(self) -> Self:
        return self

    def _advance(self) -> tuple[pa.RecordBatch, list[_native._Collection]]:
        import pyarrow as pa

        if self._is_finished:
            raise StopIteration
        try:
            if found := self._running().advance():
                batch = pa.record_batch(found[0])
                self._read += batch.num_rows
                self._bar(self._read, found[2])
                return batch, found[1]
        except BaseException:
            self._stop()
            raise
        self._is_finished = True
        self.close()
        raise StopIteration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception: object, *details: object) -> None:
        if exception is None:
            self.close()
        else:
            self._stop()


class Events(_Running):
    """The events of a running job, in the input's order. They can be read once.

    Iterating gives a `pyarrow.RecordBatch` of a few events at a time, so memory does not grow with the input. Any
    library that takes Arrow streams takes this too, as in `polars.DataFrame(events)`. No column is copied.

    The job's threads stop when it is closed or dropped, at the end of a `with` block, and after any exception. A
    forked process has none of them, and cannot read it.
    """

    @property
    def schema(self) -> pa.Schema:
        """The columns. Its metadata is that of the first event; `outcome` has that of all."""
        return self._schema

    def to_arrow(self) -> pa.Table:
        """Read all remaining events into a table, which has the whole job's metadata."""
        import pyarrow as pa

        self._running()
        table = pa.Table.from_batches(list(self), self.schema)
        return table.replace_schema_metadata({"hitforge": json.dumps(self.outcome.metadata)})

    def to_awkward(self) -> ak.Array:
        """Read all remaining events into one array, which joins the batches by copying them."""
        import awkward as ak

        return ak.from_arrow(self.to_arrow())

    def __next__(self) -> pa.RecordBatch:
        return self._advance()[0]

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        import pyarrow as pa

        self._running()
        return pa.RecordBatchReader.from_batches(self.schema, self).__arrow_c_stream__(requested_schema)
