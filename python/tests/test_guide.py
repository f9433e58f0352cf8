import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
# What the guide tells a reader without data to write, and stand-ins for the files that only CMS has.
NAMES = {
    r"root://\S+|RAW\.root": "sim/events.raw",
    "106X_dataRun2_v37": "sim/conditions",
    r"RECO\.root": str(ROOT / "crates/raw/tests/fixtures/products/aod.root"),
}


def steps():
    """The guide's commands and scripts, in order."""
    text = (ROOT / "docs/getting-started.md").read_text().replace("\\\n", "")
    for name, stand_in in NAMES.items():
        text = re.sub(name, stand_in, text)
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        for step in code.splitlines() if language == "sh" else [code]:
            yield language, step


def test_the_guide_can_be_followed(tmp_path):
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
