"""Times the functions on arrays, with the digis and the constants of simulated standard events.

    python python/benchmarks/arrays.py [WORD...]

It prints a table of the cases whose names have one of the words, or of all. A time is the least CPU time of several
calls. The first call is given apart where later ones reuse its constants.
"""

import functools
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import awkward as ak
import numpy as np

import hitforge
from hitforge import ids, steps

EVENTS = 40
FEW = 10


class Case(NamedTuple):
    """A function, and what makes its arguments for `few` items or for all."""

    name: str
    items: int
    function: Callable[..., object]
    arguments: Callable[[bool], dict[str, Any]]


def flat(collection: ak.Array, *fields: str) -> list[np.ndarray]:
    """Give some fields for all events in a row."""
    return [ak.to_numpy(ak.flatten(collection[field])) for field in fields]


def lookup(conditions: hitforge.Conditions, det_id: np.ndarray, record: str, *names: str) -> np.ndarray:
    """Give a record's values for some channels, with several of them side by side."""
    arrays = conditions.read(record)
    rows = np.searchsorted(arrays["detId"], det_id)
    return np.stack([arrays[name][rows] for name in names], axis=1) if len(names) > 1 else arrays[names[0]][rows]


def fits(name: str, function: Callable[..., object], digis: dict[str, Any], constants: dict[str, Any]) -> list[Case]:
    """Make the cases of a fit, from its digis and from constants for each of those."""
    count = len(digis["adc"])

    def each_frame(few: bool) -> dict[str, Any]:
        return {key: values[: FEW if few else count] for key, values in (digis | constants).items()}

    def shared(few: bool) -> dict[str, Any]:
        return each_frame(few) | {key: np.median(values, axis=0) for key, values in constants.items()}

    def by_channel(few: bool) -> dict[str, Any]:
        channels = FEW if few else count // EVENTS
        own = {key: values[:channels] for key, values in (digis | constants).items()}
        return own | {key: np.stack([own[key]] * (1 if few else EVENTS)) for key in digis}

    return [
        Case(f"{name}, shared constants", count, function, shared),
        Case(f"{name}, constants by channel", count // EVENTS * EVENTS, function, by_channel),
        Case(f"{name}, constants by frame", count, function, each_frame),
    ]


def multifit_cases(events: ak.Array, conditions: hitforge.Conditions) -> list[Case]:
    """Time the barrel's frames."""
    det_id, samples = flat(events.DigiEB, "detId", "samples")
    read = functools.partial(lookup, conditions, det_id)
    constants = {
        "pedestals": read("ecal.pedestals", "mean_x12", "mean_x6", "mean_x1"),
        "noise": read("ecal.pedestals", "rms_x12", "rms_x6", "rms_x1"),
        "gain_ratios": read("ecal.gain_ratios", "gain12_over6", "gain6_over1"),
        "templates": read("ecal.pulse_shapes", "template"),
        "covariances": read("ecal.pulse_covariances", "covariance"),
    }
    digis = {"adc": samples & 0xFFF, "gain_id": samples >> 12}
    return fits("multifit", functools.partial(steps.multifit, device="cpu"), digis, constants)


def mahi_cases(events: ak.Array, conditions: hitforge.Conditions) -> list[Case]:
    """Time the frames of HB and HE."""
    det_id, adc, capid = flat(events.DigiHBHE, "detId", "adc", "capid")
    read = functools.partial(lookup, conditions, det_id)
    constants = {
        "pedestals": read("hcal.pedestals", "pedestal"),
        "widths": read("hcal.pedestal_widths", "width"),
        "effective_pedestals": read("hcal.effective_pedestals", "pedestal"),
        "effective_widths": read("hcal.effective_pedestal_widths", "width"),
        "gains": read("hcal.gains", "gain"),
        "qie_offsets": read("hcal.qie_data", "offset"),
        "qie_slopes": read("hcal.qie_data", "slope"),
        "fc_by_pe": read("hcal.sipm_parameters", "fcByPE"),
    }
    mahi = functools.partial(steps.mahi, pulse_shape=208, device="cpu")
    return fits("mahi", mahi, {"adc": adc, "capid": capid[:, 0].copy()}, constants)


def clusterize_cases(events: ak.Array, conditions: hitforge.Conditions) -> list[Case]:
    """Time the whole tracker. A few digis are those of one module."""
    det_id, strip, adc = flat(events.SiStripDigi, "detId", "strip", "adc")
    modules = conditions.read("strip.modules")
    noise = np.zeros((len(modules["detId"]), 6, 128), np.float32)
    noise[np.arange(6) < modules["apvs"][:, None]] = conditions.read("strip.noise")["noiseTenths"] / 10
    by_strip = {
        "modules": modules["detId"],
        "strips": 128 * modules["apvs"].astype(int),
        "noise": noise.reshape(-1, 768),
    }

    def case(name: str, for_all: dict[str, Any], for_few: dict[str, Any]) -> Case:
        many = {"det_id": det_id, "strip": strip, "adc": adc, "counts": ak.to_numpy(ak.num(events.SiStripDigi))}
        some = {"det_id": modules["detId"][0], "strip": np.arange(FEW), "adc": adc[:FEW]}
        clusterize = functools.partial(steps.clusterize, device="cpu")
        return Case(f"clusterize, {name}", len(adc), clusterize, lambda few: some | for_few if few else many | for_all)

    return [
        case("conditions", {"conditions": conditions}, {"conditions": conditions}),
        case("shared constants", {"noise": 5.0}, {"noise": 5.0}),
        case("constants by strip", by_strip, {name: values[:1] for name, values in by_strip.items()}),
    ]


def id_cases(events: ak.Array) -> Iterator[Case]:
    """Time the ids of hits, as flat arrays."""

    def case(function: Callable[..., object], arguments: dict[str, Any], *names: str) -> Case:
        def cut(few: bool) -> dict[str, Any]:
            return {name: arguments[name][: FEW if few else None] for name in names or arguments}

        return Case(f"ids.{function.__name__}", len(next(iter(arguments.values()))), function, cut)

    barrel, endcaps, cells, modules = (
        {"det_id": flat(events[name], "detId")[0]} for name in ("DigiEB", "DigiEE", "DigiHBHE", "SiStripCluster")
    )
    yield from (case(function, barrel) for function in (ids.decode_ecal, ids.eta, ids.phi))
    yield case(ids.decode_hcal, cells)
    yield case(ids.decode_strip, modules)
    yield case(ids.encode_eb, ids.decode_ecal(**barrel), "ieta", "iphi")
    yield case(ids.encode_ee, ids.decode_ecal(**endcaps), "ix", "iy", "iz")
    yield case(ids.encode_hcal, ids.decode_hcal(**cells))
    yield case(ids.encode_strip, ids.decode_strip(**modules))


def seconds(case: Case, *, few: bool) -> list[float]:
    """Give the CPU time of each of several calls."""
    arguments, times = case.arguments(few), []
    for _ in range(200 if few else 9):
        start = time.process_time()
        case.function(**arguments)
        times.append(time.process_time() - start)
    return times


def main(words: list[str]) -> None:
    """Simulate the events, and print the table."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        hitforge.simulate(folder, EVENTS, progress=False)
        conditions = hitforge.Conditions(folder / "conditions")
        events = hitforge.reconstruct(folder / "events.raw", conditions, keep="digis", progress=False).to_awkward()
        cases = [case for make in (multifit_cases, mahi_cases, clusterize_cases) for case in make(events, conditions)]
        print(f"| Case | ms for {FEW} | Items in a large call | ns each | In the first call |\n|---|---|---|---|---|")
        for case in [*cases, *id_cases(events)]:
            if not words or any(word in case.name for word in words):
                large, small = [1e9 * own / case.items for own in seconds(case, few=False)], seconds(case, few=True)
                print(f"| {case.name} | {1e3 * min(small):.2f} | {case.items} | {min(large):.1f} | {large[0]:.1f} |")


if __name__ == "__main__":
    main(sys.argv[1:])
