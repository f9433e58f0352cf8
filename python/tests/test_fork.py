"""A forked process neither hangs nor harms its parent."""

import pickle
import subprocess
import sys

import pytest

SCRIPT = """
import os, pickle, signal, sys
import hitforge

job = pickle.load(sys.stdin.buffer)
hitforge.simulate("parent", 1, detectors="hcal")
stream = job.stream()
events = next(stream).num_rows
if child := os.fork():
    status = os.waitpid(child, 0)[1]
    print(status, events + stream.to_arrow().num_rows)
else:
    signal.alarm(120)
    try:
        exec(sys.argv[1])
    except hitforge.UsageError as error:
        print("refused" if "forked" in str(error) else error, flush=True)
    del stream
    os._exit(0)
"""


@pytest.mark.parametrize(
    ("action", "printed"),
    [
        ("list(stream)", "refused\n"),
        ("stream.close()", ""),
        ("print(job.stream().to_arrow().num_rows, flush=True)", "48\n"),
        ("hitforge.simulate('child', 1, detectors='hcal')", ""),
    ],
)
def test_a_child_can_do_all_but_read_the_stream_of_its_parent(ecal_job, tmp_path, action, printed):
    script = [sys.executable, "-c", SCRIPT, action]
    done = subprocess.run(script, input=pickle.dumps(ecal_job), cwd=tmp_path, capture_output=True, check=False)
    assert done.stdout.decode() == f"{printed}0 48\n", done.stderr
    assert b"panicked" not in done.stderr
