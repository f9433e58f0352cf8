import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("first_look", "first_look.png"),
        ("calibration_closure", "After the correction"),
        ("phi_symmetry", "Left afterwards"),
        ("hits_for_learning", "rows of 5 features"),
        ("dataset", "24 events in 6"),
    ],
)
def test_the_example_runs(tmp_path, name, says):
    done = subprocess.run([sys.executable, EXAMPLES / f"{name}.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert says in done.stdout
