"""Whole jobs: from event files to a stream of Arrow batches, or to a file."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import KW_ONLY, dataclass
from typing import Any, ParamSpec, TypeVar

from hitforge import _arguments, _native
from hitforge._arguments import Config, File, Files, Names, Time
from hitforge._progress import Bar
from hitforge._signatures import checked, checked_fields
from hitforge.conditions import Conditions, Sources, _stack
from hitforge.errors import UsageError
from hitforge.events import Events, Outcome
from hitforge.on_device import DeviceEvents
from hitforge.pedestals import PedestalOutcome

_ALL = ("ecal", "hcal", "strip")
_Outcome = TypeVar("_Outcome", bound=Outcome)


@checked_fields
@dataclass(frozen=True)
class Job:
    """What to read, how to reconstruct it, and where to run. The options are those of `hitforge reco`.

    It is only a description: it can be pickled, varied with `dataclasses.replace`, and run any number of times.

    Attributes:
        inputs: Event files (EDM ROOT with RAW data or digis, FRD, streamer, HCAL local run, or outputs with digis), or
            text files that list them. One on a server is named by text: `root://…`, `https://…` or `/store/…`.
        conditions: One source or several, each as `Conditions` takes it.
        fill_nominal: Whether nominal constants stand in for the records that no source has.
        detectors: Some of `ecal`, `hcal` and `strip`.
        keep: What to give besides the hits: some of `digis`, `uncalibrated` and `candidates`.
        columns: The only columns to give, such as `RecHitEB.energy`. A collection's name means its default fields.
        cut: What a row must pass, such as `RecHitEB.energy>0.5`, or several such tests.
        preset: `run3-2025`, `run3`, `run3-hlt`, `run2`, `run2-hlt` or `run1`. By default, the offline one of each
            event's run.
        config: Keys that override the preset, as in `{"ecal.fit.amplitude_error": False}`, or a TOML file of them.
        time: The time of events that have none: a `datetime` with its zone, RFC 3339 text, or seconds since 1970.
        run: The run that chooses the conditions and the era, as for a test stand. By default, each event's own.
        skip: How many of the selected events to pass over.
        events: How many events to stop after.
        pick: The only events to take, each as `"RUN:LUMI:EVENT"` or `(run, lumi, event)`.
        pick_file: A file that lists such events.
        lumi_mask: A certification JSON with the only luminosity blocks to take.
        raw_label: The RAW collection, in files that have several.
        from_digis: Whether to start from the digis of EDM files that have RAW data too.
        products: The digis of EDM files to take in place of the standard ones, each as
            `"[COLLECTION=]LABEL[:INSTANCE[:PROCESS]]"`.
        salvage: Whether to go on past damage in a file, and record what was lost.
        strict: Whether to fail at the first fault that loses data.
        allow_unmatched: Whether to go on when the conditions are implausible or do not suit the data.
        device: `auto` (the first GPU that works), `cpu`, `cuda` or `cuda:N`. The results are the same on all.
        threads: By default, one for each available core.
        batch_size: The MiB of RAW data in a batch. By default, what suits the device.
        progress: Whether to show a bar. By default, on a terminal and in a notebook.
    """

    inputs: Files
    conditions: Sources = ()
    _: KW_ONLY
    fill_nominal: bool = False
    detectors: Names = _ALL
    keep: Names = ()
    columns: Names | None = None
    cut: Names = ()
    preset: str | None = None
    config: Config = None
    time: Time = None
    run: int | None = None
    skip: int = 0
    events: int | None = None
    pick: str | Iterable[str | tuple[int, int, int]] | None = None
    pick_file: File | None = None
    lumi_mask: File | None = None
    raw_label: str | None = None
    from_digis: bool = False
    products: Names = ()
    salvage: bool = False
    strict: bool = False
    allow_unmatched: bool = False
    device: str = "auto"
    threads: int | None = None
    batch_size: int | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        plain: dict[str, object] = {
            "inputs": _arguments.files(self.inputs),
            "conditions": _stack(self.conditions),
            "detectors": _arguments.names(self.detectors),
            "keep": _arguments.names(self.keep),
            "columns": None if self.columns is None else _arguments.names(self.columns),
            "cut": _arguments.names(self.cut),
            "products": _arguments.names(self.products),
        }
        if self.pick is not None:
            picks = _arguments.names(self.pick) if isinstance(self.pick, str) else self.pick
            plain["pick"] = tuple(pick if isinstance(pick, str) else ":".join(map(str, pick)) for pick in picks)
        for name, value in plain.items():
            object.__setattr__(self, name, value)
        for name in ("inputs", "detectors", "columns"):
            if plain[name] == ():
                raise UsageError(f"{name} is empty: name at least one")
        _arguments.within("run", self.run, 1, 2**32 - 1)
        _arguments.within("skip", self.skip, 0)
        _arguments.within("events", self.events, 0)
        _arguments.within("threads", self.threads, 1)
        _arguments.within("batch_size", self.batch_size, 0, 512)

    def stream(self) -> Events:
        """Start the job. This returns when the first event is done, so most mistakes show here."""
        return Events(self._prepare().stream(), self.progress)

    def stream_on_device(self) -> DeviceEvents:
        """Start the job, and leave its collections where the kernels wrote them, for DLPack to take."""
        return DeviceEvents(self._prepare().stream_on_device(), self.progress)

    @checked
    def write(self, output: File) -> Outcome:
        """Run the job into a file whose name ends in `.parquet`, `.arrow` or `.root`.

        The file appears only if the job succeeds; until then, an earlier one of that name stays whole. Only an
        earlier output of the same format, or an empty file, is replaced.
        """
        return self._run(lambda job, bar: job.write(output, bar), Outcome)

    @checked
    def sum(self, output: File, *, by: str | None = None) -> Outcome:
        """Sum the hits of each channel into a file whose name ends in `.parquet` or `.arrow`, as `hitforge sum` does.

        `by` is `job`, `run` or `lumi`. Inputs that are files of sums are merged, and by default stay grouped as they
        were.
        """
        return self._run(lambda job, bar: job.sum(output, by, bar), Outcome)

    @checked
    def pedestals(self, folder: File, *, status: bool = False) -> PedestalOutcome:
        """Measure pedestals and noise into a conditions folder, as `hitforge pedestals` does.

        With `status`, the dead, stuck and noisy channels are written as channel status too.
        """
        return self._run(lambda job, bar: job.pedestals(folder, status, bar), PedestalOutcome)

    def _run(self, work: Callable[[_native.Job, Bar], str], kind: type[_Outcome]) -> _Outcome:
        job = self._prepare()
        with closing(Bar(self.progress)) as bar:
            outcome = kind._parse(work(job, bar))
        outcome._warn()
        return outcome

    def _prepare(self) -> _native.Job:
        return _native.Job(self, self._reconstruction(), _arguments.device(self.device), None)

    def _conditions(self) -> Conditions:
        return _stack(self.conditions, self.fill_nominal, self.allow_unmatched)

    def _reconstruction(self) -> _native.Reconstruction:
        return _native.Reconstruction(
            self._conditions()._open(),
            _arguments.changes(self.preset, self.config),
            _arguments.names(self.detectors),
            _arguments.names(self.keep),
            _arguments.names(self.columns or ()),
            _arguments.names(self.cut),
            _arguments.time(self.time),
            self.run,
        )


_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def _with_parameters_of(
    model: Callable[_Parameters, object],
) -> Callable[[Callable[..., _Result]], Callable[_Parameters, _Result]]:
    """Show type checkers, editors and `help` the parameters that a function hands on to `model`."""

    def decorate(function: Callable[..., _Result]) -> Callable[_Parameters, _Result]:
        parameters = list(inspect.signature(model).parameters.values())
        function.__dict__["__signature__"] = inspect.signature(function).replace(parameters=parameters)
        return function

    return decorate


@_with_parameters_of(Job)
def reconstruct(*arguments: Any, **options: Any) -> Events:
    """Reconstruct event files, and stream the hits. The arguments are those of `Job`.

    The work is done on other threads, without the GIL, and stops on Ctrl-C.

        for batch in hitforge.reconstruct("RAW.root", conditions="global_tag.db", preset="run3-hlt"):
            events = awkward.from_arrow(batch)
    """
    return Job(*arguments, **options).stream()


@checked
def count_events(inputs: Files, *, raw_label: str | None = None) -> int:
    """Count the events in some files, without unpacking any. A file that is named twice counts once."""
    return _native.count_events(_arguments.files(inputs), raw_label)


@checked
def verify(output: File) -> bool:
    """Check every byte of a Parquet or Arrow output against its checksums, which other libraries do not read.

    Damage is an `InputError`. A file that has no checksums gives `False`: one of hitforge up to 0.2.0, or one that
    another program saved.
    """
    return _native.verify(output)


@checked
def simulate(
    folder: File,
    events: int,
    *,
    seed: int | None = None,
    occupancy: str = "standard",
    strip_mode: str = "zero-suppressed",
    detectors: Names = _ALL,
    progress: bool | None = None,
) -> None:
    """Write `events.raw`, `conditions/` and `truth.parquet` into a folder, as `hitforge simulate` does.

    `seed` decides the constants and the events. `occupancy` is `empty`, `standard`, `heavy-ion`, `full`, `pedestal`
    or `gain-scan`. `strip_mode` is `zero-suppressed`, `virgin-raw` or `hybrid`.
    """
    _arguments.within("events", events, 0)
    _arguments.within("seed", seed, 0, 2**64 - 1)
    with closing(Bar(progress)) as bar:
        _native.simulate(folder, events, seed, occupancy, strip_mode, _arguments.names(detectors), bar)
