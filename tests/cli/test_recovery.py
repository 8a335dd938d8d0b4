"""Crashes, and `resume`."""

import contextlib
import os
import random
import shutil
import signal
import sqlite3
import time

import pytest

from harness import Project, children, crash, crash_everything, finish, has, until

TWO_STEPS = "actions: {a: {run: GATED}, b: {run: echo b >> starts, needs: a}}"


def await_receipt(hf):
    hf.open_gate()
    return until(lambda: hf.store_files("*.receipt"))[0]


def test_resume_adopts_a_running_job(hf):
    hf.write(TWO_STEPS)
    crash(hf.start_gated("run"))
    assert hf.states() == ["interrupted"]
    assert has(hf.jobs()["a"], state="running")
    assert "holdfast resume 1" in hf("wait", 1, code=3).err
    assert "its jobs may still be running" in hf("run", code=75).err
    leader = hf.start("resume")
    until(lambda: hf.states() == ["running"])
    assert f"pid {leader.pid}" in hf("resume", 1, code=75).err
    hf.open_gate()
    assert finish(leader) == 0
    assert hf.lines("starts") == ["a", "b"]
    assert has(hf.jobs()["a"], attempts=1, version=1)


def test_resume_collects_a_job_that_ended_meanwhile(hf):
    hf.write(TWO_STEPS)
    crash(hf.start_gated("run"))
    await_receipt(hf)
    until(lambda: hf.jobs()["a"]["state"] == "verifying")
    hf("resume")
    assert hf.lines("starts") == ["a", "b"]


def test_after_leader_and_jobs_are_killed_the_next_run_just_runs(hf):
    hf.write(TWO_STEPS)
    crash_everything(hf.start_gated("run"))
    hf.open_gate()
    until(lambda: hf.jobs()["a"]["state"] == "unknown")
    hf("run")
    assert hf.states() == ["interrupted", "succeeded"]
    assert has(hf.jobs(1)["a"], state="failed", reason="lost", attempts=1)
    assert "holdfast resume 1" in hf("resume", code=2).err
    hf("resume", 1)
    assert has(hf.jobs(1)["a"], state="succeeded", attempts=2)


def test_a_dead_leaders_jobs_stop_counting_against_concurrency(hf):
    hf.write("actions: {a: {run: GATED, concurrency: 1, locks: []}}")
    crash(hf.start_gated("run"))
    leader = hf.start("run")
    until(lambda: len(hf.runs()) == 2)
    assert has(hf.job(2), state="waiting")
    hf.open_gate()
    assert finish(leader) == 0


@pytest.mark.parametrize("damage", ["cut receipt", "stale receipt", "no output", "cut output"])
def test_what_cannot_be_verified_is_run_again(hf, damage):
    hf.write("actions: {a: {run: GATED, outputs: out}}")
    hf.write("data", "out")
    crash(hf.start_gated("run"))
    receipt = await_receipt(hf)
    {
        "cut receipt": lambda: receipt.write_bytes(receipt.read_bytes()[:-9]),
        "stale receipt": lambda: receipt.write_bytes(
            receipt.read_bytes().replace(b"version=1", b"version=0")
        ),
        "no output": (hf.dir / "out").unlink,
        "cut output": lambda: hf.write("da", "out"),
    }[damage]()
    hf.write("actions: {a: {run: echo again > out, outputs: out}}")
    assert ("missing-output" if "output" in damage else "lost") in hf("resume").err
    assert has(hf.job(), state="succeeded", attempts=2)


@pytest.mark.sqlite
def test_after_a_restart_of_the_machine_a_missing_claim_proves_nothing(hf):
    hf.write(TWO_STEPS)
    hf("submit")
    crash_everything(hf.start_gated("serve"))
    # What a power cut leaves: the synced intent, from another boot, and none of the store's files.
    with contextlib.closing(sqlite3.connect(hf.state / "ledger.db")) as ledger, ledger:
        ledger.execute("UPDATE attempts SET site = 'an earlier boot'")
    for path in hf.store_files():
        path.unlink()
    hf("serve", "--until-idle", code=1)
    assert has(hf.jobs()["a"], state="failed", reason="lost")
    assert hf.lines("starts") == ["a"]


def test_resume_keeps_what_succeeded_and_takes_the_file_as_it_is_now(hf):
    actions = """
        params: {day: }
        actions:
          a: {for_each: {lines: list}, run: 'echo $item $day >> ran; %s'}
    """
    hf.write(actions % "[ $item != y ]")
    hf.write("x\ny\nz\n", "list")
    error = hf("run", "-p", "day=mon", "-j", 1, code=1).err
    assert "holdfast resume 1" in error
    hf.write(actions % "true" + "      new: {run: echo new >> ran, needs: a}")
    hf.write("other\n", "list")
    assert [job["item"] for job in hf.json("resume", "--dry-run")["jobs"]] == ["y", "z", None]
    error = hf("resume").err
    assert "a changed: run" in error
    assert "new is new" in error
    assert hf.lines("ran") == ["x mon", "y mon", "y mon", "z mon", "new"]
    assert "nothing left to do" in hf("resume", 1).err
    assert "no interrupted" in hf("resume", code=2).err


@pytest.mark.parametrize(
    "edited",
    [
        "actions: {renamed: {run: echo new >> starts}}",
        "actions: {a: {run: x, for_each: []}, b: {run: echo new >> starts, needs: a}}",
    ],
)
def test_resume_starts_nothing_beside_a_job_that_left_the_file(hf, edited):
    hf.write("actions: {a: {run: GATED, for_each: [x]}}")
    crash(hf.start_gated("run"))
    hf.write(edited)
    leader = hf.start("resume", "-j", 4)
    until(lambda: "no longer wants" in (hf.status()["waiting_for"] or ""))
    until(lambda: hf.jobs()["a[x]"]["state"] == "running")
    assert hf.lines("starts") == ["a"]
    hf.open_gate()
    assert finish(leader) == 0
    assert hf.lines("starts") == ["a", "new"]


def test_resume_warns_of_a_success_older_than_what_it_follows(hf):
    actions = "actions: {a: {for_each: %s, run: 'true'}, merge: {run: 'true'}, load: {run: %s}}\n"
    hf.write(actions % ("[1]", "'false'") + "pipelines: {p: [a, merge, load]}")
    hf("run", code=1)
    hf.write(actions % ("[1, 2]", "'true'") + "pipelines: {p: [a, merge, load]}")
    assert "warning: merge is kept" in hf("resume").err


def test_two_resumes_that_want_each_others_locks_do_not_deadlock(hf):
    hf.write("defaults: {run: GATED}\nactions: {x: {}, y: {}}")
    for target in "xy":
        crash(hf.start_gated("run", target))
    hf.write("defaults: {run: GATED, locks: [x, y]}\nactions: {x: {}, y: {}}")
    leaders = [hf.start("resume", run, "--wait") for run in (1, 2)]
    for leader in leaders:
        until(lambda leader=leader: "waiting for locks" in leader.stderr.readline())
    hf.open_gate()
    assert [finish(leader) for leader in leaders] == [0, 0]
    assert hf.lines("starts") == ["x", "y"]


def test_a_jobs_version_never_goes_back_whatever_the_edits(hf):
    hf.write("actions: {a: {run: 'false'}}")
    hf("run", code=1)
    hf.write("actions: {a: {run: 'true', for_each: {lines: missing}}}")
    hf("resume", code=1)
    hf.write("actions: {a: {run: 'true'}}")
    hf("resume")
    assert has(hf.job(), version=2, attempts=2)


def test_resume_has_the_runs_options(hf):
    hf.write("actions: {bad: {run: 'false'}, a: {run: 'ls shared; [ -e fixed ]'}}")
    hf("run", "-j", 1, "--keep-going", "--lock-dir", "shared", "--job-store", "store", code=1)
    hf.write("", "fixed")
    hf("resume", code=1)
    assert has(hf.jobs()["a"], state="succeeded")
    assert "etlv2_" in hf("logs", 1, "a").out


def test_resume_takes_its_locks_again(hf):
    hf.write("actions: {a: {run: '[ -e gate ]'}, hold: {run: GATED, locks: a}}")
    hf("run", "a", code=1)
    hf.start_gated("run", "hold")
    hf("resume", 1, "--wait=0.1", code=75)
    assert hf.states() == ["failed", "running"]
    waiter = hf.start("resume", 1, "--wait")
    until(lambda: hf.states()[0] == "queued")
    hf.open_gate()
    assert finish(waiter) == 0


@pytest.mark.sqlite
def test_a_project_can_be_moved(hf):
    hf.write("actions: {a: {run: 'pwd; [ -e fixed ]'}}")
    hf("run", code=1)
    moved = Project(shutil.copytree(hf.dir, hf.dir.parent / "moved", symlinks=True))
    moved.write("", "fixed")
    moved("resume")
    assert moved("logs", 1).out == f"{moved.dir}\n"


def crash_repeatedly(hf, times, jobs, crash_once):
    """Kills a run's leader at random moments, spread over its jobs, and then lets it finish."""
    pace = random.Random(times)
    leader = hf.start("run", "-j", 4, "--quiet")
    until(lambda: hf.lines("ran"))
    for done in range(times):
        if pace.random() < 0.5:
            # In the thick of the jobs; otherwise, while it starts up and recovers.
            until(lambda goal=jobs * done // times: len(set(hf.lines("ran"))) > goal)
        time.sleep(pace.random() * 0.02)
        assert leader.poll() is None, leader.communicate()
        crash_once(leader)
        leader = hf.start("resume", 1, "--quiet")
    hf.open_gate()
    assert finish(leader) == 0, leader.err


def test_a_leader_killed_100_times_runs_each_of_1000_jobs_once(hf):
    hf.write("""
        actions:
          first: {for_each: {range: [1, 500]}, run: &note 'echo $item >> ran; sleep 0.02'}
          second: {for_each: {range: [501, 1000]}, run: *note, needs: first}
          last: {run: GATED, needs: second}
    """)
    crash_repeatedly(hf, 100, 1000, crash)
    ran = [int(item) for item in hf.lines("ran")]
    assert sorted(ran) == list(range(1, 1001))
    assert max(ran[:500]) == 500
    assert {(job["state"], job["attempts"]) for job in hf.jobs().values()} == {("succeeded", 1)}


def test_with_the_worker_killed_too_no_job_overlaps_its_orphan(hf):
    hf.write("""
        actions:
          a:
            for_each: {range: [1, 200]}
            run: |
              mkdir "busy-$item" || echo $item >> overlaps
              echo $item >> ran; sleep 0.1; rmdir "busy-$item"
          last: {run: GATED, needs: a}
    """)

    def crash_both(leader):
        leader.send_signal(signal.SIGSTOP)
        for worker in children(leader.pid):
            os.kill(worker, signal.SIGKILL)
        crash(leader)

    crash_repeatedly(hf, 40, 200, crash_both)
    assert hf.lines("overlaps") == []
    assert len(set(hf.lines("ran"))) == 200 < len(hf.lines("ran"))
