"""The local worker and its jobs when one of them, or the leader, goes away."""

import signal

from harness import alive, children, crash, finish, has, kill, until
from worker_suite import ESCAPE


def test_cancelling_stops_a_tree_that_has_lost_its_worker(hf):
    hf.write(ESCAPE, "escape")
    hf.write("actions: {a: {run: 'bash escape; sleep 100', retries: 3}}")
    leader = hf.start("run")
    (pid,) = until(lambda: hf.lines("escaped"))
    (worker,) = children(leader.pid)
    crash(leader)
    kill(worker)
    assert hf("cancel", 1).out == "run 1 cancelled\n"
    assert not alive(pid)
    assert has(hf.job(), state="cancelled", attempts=1)
    assert hf.json("locks") == []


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


def test_an_orphan_still_has_its_timeout(hf):
    hf.write("actions: {a: {run: 'echo $$ >> starts; sleep 100', timeout: 2s}}")
    leader = hf.start_gated("run")
    kill(children(leader.pid)[0])
    assert finish(leader) == 1
    assert has(hf.job(), reason="timeout")
    assert not alive(hf.lines("starts")[0])


def test_an_orphan_that_has_shed_everything_holds_off_a_retry(hf):
    hf.write(ESCAPE, "escape")
    hf.write("""
        actions:
          a:
            run: '[ -e escaped ] && exit; bash escape; echo $$ >> starts; exec sleep 100'
            retries: 1
            retry_delay: 0
    """)
    leader = hf.start_gated("run")
    pid = int(until(lambda: hf.lines("escaped"))[0])
    kill(children(leader.pid)[0])
    kill(int(hf.lines("starts")[0]))
    until(lambda: "worker died" in (hf.job()["waiting_for"] or ""))
    assert has(hf.job(), state="running", attempts=1)
    kill(pid)
    assert finish(leader) == 0
    assert has(hf.job(), state="succeeded", attempts=2)
