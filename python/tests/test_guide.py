import os
import re
import subprocess
import sys
from pathlib import Path

import hitforge

ROOT = Path(__file__).parents[2]


def add_stand_ins(folder, sample):
    """Put simulated files under the names that the guide uses. A file is taken before a global tag of its name."""
    hitforge.simulate(folder / "quiet", 32, detectors="ecal,hcal", occupancy="pedestal")
    links = {
        "RAW.root": sample / "events.raw",
        "106X_dataRun2_v37": sample / "conditions",
        "pedestal_run.root": folder / "quiet/events.raw",
        "RECO.root": ROOT / "crates/raw/tests/fixtures/products/aod.root",
    }
    for name, target in links.items():
        (folder / name).symlink_to(target)
    damaged = bytearray((sample / "events.raw").read_bytes())
    damaged[len(damaged) // 3] ^= 1
    (folder / "damaged.raw").write_bytes(damaged)
    (folder / "files.txt").write_text("RAW.root\n")


def steps():
    """The guide's commands and scripts, in order."""
    text = (ROOT / "docs/getting-started.md").read_text().replace("\\\n", "")
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        for step in code.splitlines() if language == "sh" else [code]:
            yield language, re.sub(r"root://\S+", "RAW.root", step)


def test_the_guide_can_be_followed(sample, tmp_path):
    add_stand_ins(tmp_path, sample)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for language, code in steps():
        (tmp_path / "step").write_text(code)
        program = "sh" if language == "sh" else sys.executable
        done = subprocess.run([program, "step"], cwd=tmp_path, env=environment, capture_output=True, text=True)
        if code.startswith("hitforge compare"):
            # The stand-in for CMSSW's file has other events.
            assert (done.returncode, "no event in common" in done.stdout + done.stderr) == (1, True), done.stderr
        else:
            assert done.returncode == ("exit status 1" in code), f"{code}\n{done.stdout}{done.stderr}"
    for name in ["energy.png", "report.html", "recalibrated.parquet", "fed611.raw", "hits/_manifest.json"]:
        assert (tmp_path / name).stat().st_size > 0
