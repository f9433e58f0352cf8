"""Time each feature through the command and through Python, on one event and on many.

    python python/benchmarks/commands.py [--device cuda] [--copies 40] [--seed 5] [--scratch /dev/shm] [WORD...]

Each job is a process of its own, so its time includes the start-up. A large input is several copies of a simulated
file. The words choose the cases whose names have them.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

COLUMNS = ",".join(
    f"RecHit{part}.{field}"
    for part in ["EB", "EE", "HBHE", "HF"]
    for field in ["detId", "energy", "time", "eta", "phi"]
)
CUTS = [f"RecHit{part}.energy>0.5" for part in ["EB", "EE", "HBHE", "HF"]]


class Sample(NamedTuple):
    """A simulation. The large input has `share` of the copies."""

    events: int
    options: str
    share: float = 1


SAMPLES = {
    "standard": Sample(100, ""),
    "lzma": Sample(20, ""),
    "quiet": Sample(32, "--occupancy pedestal --detectors ecal,hcal"),
    "raw": Sample(32, "--occupancy pedestal --strip-mode virgin-raw --detectors strip", 0.2),
    "hits": Sample(100, "", 0),
}


class Case(NamedTuple):
    """`{job}` stands for the inputs with their conditions and device, and `{inputs}` for those alone."""

    name: str
    sample: str
    command: str | None
    python: str | None
    fewest_events: int = 1


SLIM = f"--columns {COLUMNS} " + " ".join(f"--cut {cut}" for cut in CUTS)
CASES = [
    Case("reco, LZMA ROOT to Parquet", "lzma", "reco {job} -o out.parquet", "Job({job}).write('out.parquet')"),
    Case("reco, FRD to Parquet", "standard", "reco {job} -o out.parquet", "Job({job}).write('out.parquet')"),
    Case("reco, FRD to Arrow", "standard", "reco {job} -o out.arrow", "Job({job}).write('out.arrow')"),
    Case("reco, FRD to ROOT", "hits", None, "Job({job}).write('out.root')"),
    Case(
        "reco, a few columns",
        "standard",
        f"reco {{job}} {SLIM} -o out.parquet",
        f"Job({{job}}, columns={COLUMNS!r}, cut={CUTS}).write('out.parquet')",
    ),
    Case("sum", "standard", "sum {job} -o out.parquet", "Job({job}).sum('out.parquet')"),
    Case(
        "reco, virgin raw strips",
        "raw",
        "reco {job} --detectors strip -o out.parquet",
        "Job({job}, detectors='strip').write('out.parquet')",
    ),
    Case(
        "pedestals, ECAL and HCAL",
        "quiet",
        "pedestals {job} --detectors ecal,hcal -o out",
        "Job({job}, detectors='ecal,hcal').pedestals('out')",
        32,
    ),
    Case(
        "pedestals, strips",
        "raw",
        "pedestals {job} --detectors strip -o out",
        "Job({job}, detectors='strip').pedestals('out')",
        32,
    ),
    Case("extract to FRD", "standard", "extract {inputs} -o out.raw", "extract({inputs}, 'out.raw')"),
    Case("inspect", "standard", "inspect {inputs}", None),
]
# These take a whole file, and so have one size.
WHOLE = [
    Case("report of 100 events", "hits", "report hits.parquet -o out.html", None),
    Case("compare of 100 events", "hits", "compare hits.parquet hits.arrow", "compare('hits.parquet', 'hits.arrow')"),
    Case(
        "conditions export to CondDB",
        "hits",
        "conditions export -c hits/conditions -o out.db",
        "Conditions('hits/conditions').save('out.db')",
    ),
]


def run(arguments: list[str]) -> tuple[float, float]:
    """Give the seconds and the peak MiB of a process, and remove what it wrote."""
    began = time.perf_counter()
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        errors.seek(0)
        if status:
            sys.exit(f"{arguments} failed:\n{errors.read().decode()}")
    for path in Path().glob("out*"):
        (shutil.rmtree if path.is_dir() else Path.unlink)(path)
    return seconds, usage.ru_maxrss / 1024


def prepare(name: str, options: argparse.Namespace) -> int:
    """Make a sample and the list `NAME.txt` of its copies, unless they are there, and give the events of those."""
    sample = SAMPLES[name]
    copies = [f"{name}/{number}" for number in range(max(2, round(options.copies * sample.share)))]
    if not Path(name).exists():
        simulate = f"simulate -o {name} --events {sample.events} --seed {options.seed} {sample.options}"
        run([options.command, *simulate.split()])
        events = f"{name}/events.raw"
        if name == "lzma":
            run([sys.executable, str(options.repack), events, events := "lzma/events.root"])
        for ending in ["parquet", "arrow"] * (name == "hits"):
            run([options.command, "reco", events, "-c", "hits/conditions", "-o", f"hits.{ending}"])
        for copy in copies:
            shutil.copy(events, copy)
        Path(f"{name}.txt").write_text("\n".join(copies))
    return len(copies) * sample.events


def programs(case: Case, events: int, device: str, options: argparse.Namespace) -> list[list[str]]:
    """Give the arguments of the command, and those of Python. One that lacks the feature has none."""
    inputs = f"{case.sample}.txt --events {events}"
    job = f"{inputs} -c {case.sample}/conditions --preset run3-hlt --device {device}"
    found: list[list[str]] = [[], []]
    if case.command:
        found[0] = [options.command, *case.command.format(inputs=inputs, job=job).split()]
    if case.python:
        job = f"'{case.sample}.txt', '{case.sample}/conditions', preset='run3-hlt', device='{device}'"
        call = case.python.format(inputs=f"'{case.sample}.txt'", job=job)
        call = call.replace(")", f", events={events})", 1) if case in CASES else call
        found[1] = [sys.executable, "-c", f"import hitforge; hitforge.{call}"]
    return found


def main() -> None:
    """Print a table in Markdown."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--command", default="hitforge", help="the program, on the path or with its absolute name")
    parser.add_argument("--device", action="append", help="repeat it for several")
    parser.add_argument("--copies", type=int, default=4)
    parser.add_argument("--repeats", type=int, default=1, help="the fastest counts")
    parser.add_argument("--seed", type=int, default=5)
    parser.add_argument("--scratch", help="where the files go")
    options = parser.parse_args()
    options.repack = Path(__file__).resolve().with_name("repack.py")

    print("| Case | Device | Events | Command: small, s | Events per s | MiB | Python: small, s | Events per s | MiB |")
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
        os.chdir(folder)
        for case in [case for case in CASES + WHOLE if all(word in case.name for word in options.words)]:
            events = prepare(case.sample, options)
            for device in (options.device or ["cpu"]) if "{job}" in (case.python or "") else ["cpu"]:
                cells = [case.name, device, "" if case in WHOLE else str(events)]
                small, large = (programs(case, count, device, options) for count in [case.fewest_events, events])
                for few, many in zip(small, large, strict=True):
                    if not few:
                        cells += ["", "", ""]
                        continue
                    seconds, memory = min(run(few) for _ in range(options.repeats + 1))
                    if case in WHOLE:
                        cells += [f"{seconds:.2f}", "", f"{memory:.0f}"]
                        continue
                    long, memory = min(run(many) for _ in range(options.repeats))
                    cells += [f"{seconds:.2f}", f"{events / long:.0f}", f"{memory:.0f}"]
                print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
