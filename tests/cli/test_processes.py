"""A job is its whole process tree: timeouts, cancelling and what it leaves behind."""

import signal

import pytest

from harness import alive, children, crash, finish, has, kill, until

# Starts a process that has left its parent, session, environment and descriptors.
ESCAPE = """
exec /usr/bin/python3 -c '
import os, sys
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        with open("escaped", "w") as file:
            print(os.getpid(), file=file)
        os.closerange(0, 1024)
        os.execve("/bin/sleep", ["sleep", "100"], {})
'
"""


@pytest.fixture
def escaped(hf):
    """Gives the pid of the process that `bash escape` started."""
    hf.write(ESCAPE, "escape")
    return lambda: int(until(lambda: hf.lines("escaped"))[0])


def test_a_timeout_stops_the_whole_tree(hf, escaped):
    hf.write("actions: {a: {run: 'bash escape; sleep 100', timeout: 2s}}")
    hf("run", code=1)
    assert has(hf.job(), reason="timeout")
    assert not alive(escaped())


def test_a_job_that_traps_term_cleans_up_and_is_no_success(hf):
    hf.write("""
        actions:
          a: {run: 'trap "sleep 0.2; touch clean; exit 0" TERM; sleep 100 & wait', timeout: 1s}
    """)
    hf("run", code=1)
    assert has(hf.job(), state="failed", reason="timeout", exit_code=0)
    assert (hf.dir / "clean").exists()


def test_a_job_that_ignores_term_is_killed(hf):
    hf.write("actions: {a: {run: 'trap \"\" TERM; echo $$ > pid; sleep 100', timeout: 1s}}")
    hf("run", code=1)
    assert has(hf.job(), reason="timeout", exit_code=None)
    assert not alive(hf.lines("pid")[0])


def test_background_work_ends_before_the_job_does(hf):
    hf.write("""
        actions:
          a: {run: '(sleep 0.5; echo late > out) &', outputs: out}
          b: {run: 'grep late out', needs: a}
    """)
    assert "warning" not in hf("run").err


def test_a_daemon_is_stopped_without_waiting_for_other_jobs(hf, escaped):
    hf.write("actions: {a: {run: bash escape}, other: {run: GATED}}")
    leader = hf.start_gated("run", "-j", 2)
    until(lambda: hf.jobs()["a"]["state"] == "succeeded")
    assert not alive(escaped())
    assert "left in the background (sleep)" in hf.jobs()["a"]["warnings"][0]
    assert has(hf.jobs()["other"], state="running")
    hf.open_gate()
    assert finish(leader) == 0


def test_an_output_cut_off_in_the_background_is_no_success(hf):
    hf.write("actions: {a: {run: '(echo half; sleep 100; echo rest) > out &', outputs: out}}")
    assert "background process writing its outputs" in hf("run", code=1).err


@pytest.mark.parametrize("how", ["cancel", "INT", "TERM", "no leader", "no worker either"])
def test_cancelling_stops_the_tree_and_frees_the_locks(hf, escaped, how):
    hf.write("actions: {a: {run: 'bash escape; sleep 100', retries: 3}, b: {run: x, needs: a}}")
    leader = hf.start("run")
    pid = escaped()
    (worker,) = children(leader.pid)
    if how.startswith("no "):
        crash(leader)
        if how == "no worker either":
            kill(worker)
        assert hf("cancel", 1).out == "run 1 cancelled\n"
    else:
        hf("cancel", 1) if how == "cancel" else leader.send_signal(signal.Signals["SIG" + how])
        assert finish(leader) == 130
    assert not alive(pid)
    assert [(job["state"], job["attempts"]) for job in hf.jobs().values()] == [
        ("cancelled", 1),
        ("cancelled", 0),
    ]
    assert hf.json("locks") == []
    hf("wait", 1, code=130)


def test_a_cancelled_run_keeps_its_locks_until_its_jobs_are_dead(hf):
    hf.write("""
        actions:
          a:
            run: |
              trap 'touch told; until [ -e gate ]; do sleep 0.02; done; exit 0' TERM
              echo a >> starts; sleep 100 & wait
    """)
    leader = hf.start_gated("run")
    leader.terminate()
    until((hf.dir / "told").exists)
    crash(leader)
    assert hf.states() == ["cancelling"]
    hf("run", code=75)
    hf("resume", 1, code=75)
    hf.open_gate()
    until(lambda: hf.store_files("*.receipt"))
    hf("cancel", 1)
    assert has(hf.job(), state="cancelled", exit_code=0)


def test_a_job_with_an_output_that_cannot_be_resolved_harms_no_other(hf):
    hf.write("actions: {a: {run: 'ln -s out out; sleep 100 &', outputs: out}, b: {run: GATED}}")
    leader = hf.start_gated("run", "-j", 2)
    until(lambda: hf.jobs()["a"]["reason"] == "missing-output")
    hf.open_gate()
    assert finish(leader) == 1
    assert has(hf.jobs()["b"], state="succeeded")


def test_cancelling_an_ended_run_changes_nothing(hf):
    hf.write("actions: {a: {run: 'true'}}")
    hf("run")
    assert "already ended" in hf("cancel", 1).out
    assert hf.states() == ["succeeded"]


def test_hup_leaves_the_jobs_running(hf):
    hf.write("actions: {a: {run: GATED}}")
    hf.prefix = ["env", "--default-signal=HUP"]
    leader = hf.start_gated("run")
    leader.send_signal(signal.SIGHUP)
    finish(leader)
    assert has(hf.job(), state="running")
    hf.open_gate()
    hf("resume")
    assert hf.lines("starts") == ["a"]


def test_jobs_get_default_signals(hf):
    hf.write("actions: {a: {run: [grep, '^Sig[BI]', /proc/self/status]}}")
    hf("run")
    masks = [int(line.split()[1], 16) for line in hf("logs", 1).out.splitlines()]
    # The C library keeps signals 32 and 33 for itself.
    assert [mask & 0x7FFFFFFF for mask in masks] == [0, 0]


def test_an_orphan_still_has_its_timeout(hf):
    hf.write("actions: {a: {run: 'echo $$ >> starts; sleep 100', timeout: 2s}}")
    leader = hf.start_gated("run")
    kill(children(leader.pid)[0])
    assert finish(leader) == 1
    assert has(hf.job(), reason="timeout")
    assert not alive(hf.lines("starts")[0])


def test_an_orphan_that_has_shed_everything_holds_off_a_retry(hf, escaped):
    hf.write("""
        actions:
          a:
            run: '[ -e escaped ] && exit; bash escape; echo $$ >> starts; exec sleep 100'
            retries: 1
            retry_delay: 0
    """)
    leader = hf.start_gated("run")
    pid = escaped()
    kill(children(leader.pid)[0])
    kill(int(hf.lines("starts")[0]))
    until(lambda: "worker died" in (hf.job()["waiting_for"] or ""))
    assert has(hf.job(), state="running", attempts=1)
    kill(pid)
    assert finish(leader) == 0
    assert has(hf.job(), state="succeeded", attempts=2)
