"""The local worker and the remote one pass one suite."""

import os
import shutil
import signal
import subprocess

import pytest

from harness import alive, children, finish, has, until
from sites import Local, OnEmr
from worker_suite import *  # noqa: F403


@pytest.fixture(params=["local", "emr"])
def site(request, hf):
    return Local(hf) if request.param == "local" else OnEmr(hf, request.getfixturevalue("emr"))


@pytest.mark.parametrize("victims", ["step", "supervisor", "both"])
def test_a_retry_never_overlaps_a_job_whose_remote_worker_was_killed(hf, emr, victims):
    script = """
        if [ -e first ]; then ! grep -qs ') [^Z]' "/proc/$(cat first)/stat"; exit; fi
        echo $$ > first; echo a >> starts; sleep 100
    """
    OnEmr(hf, emr).write(a={"run": script, "retries": 1, "retry_delay": 0})
    leader = hf.start_gated("run", "--job-store-timeout", "5s")
    step = emr.clusters()[0].steps[0].process.pid
    (supervisor,) = children(step)
    pids = {"step": [step], "supervisor": [supervisor], "both": [step, supervisor]}[victims]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in pids:
            os.kill(pid, number)
    until(lambda: not alive(hf.lines("first")[0]))
    assert finish(leader) == 0
    assert has(hf.job(), attempts=2)


def test_a_node_needs_only_bash_and_coreutils(hf, emr):
    files = subprocess.check_output(["dpkg", "--listfiles", "coreutils"], text=True).split()
    for path in [shutil.which("bash")] + [path for path in files if "/bin/" in path]:
        (emr.bin / os.path.basename(path)).symlink_to(path)
    emr.service.environment["PATH"] = str(emr.bin)
    OnEmr(hf, emr).write(
        a={"run": "echo > d/out; sleep 100 &", "outputs": ["d/out"], "timeout": "1m"}
    )
    hf("run")
    (output,) = emr.service.home.glob("*/*/output")
    assert "not found" not in output.read_text()
