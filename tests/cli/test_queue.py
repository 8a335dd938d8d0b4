"""`submit`, `serve`, keys and `gc`."""

import configparser
import fcntl
import json
import random
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness import ROOT, crash, finish, has, most_at_once, until

NOTES = """
    params: {n: 0}
    actions:
      note: {run: 'echo "$n" >> ran'}
      gated: {run: GATED, locks: note}
      flaky: {run: 'echo "$n" >> ran; [ -e fixed ]', locks: "flaky-${n}"}
"""


@pytest.fixture(autouse=True)
def pipeline(hf):
    hf.write(NOTES)


def batch(count):
    return "".join(json.dumps({"key": f"k{n}", "params": {"n": n}}) + "\n" for n in range(count))


def test_a_run_waits_for_serve_with_its_definitions_as_submitted(hf):
    assert hf("submit", "note", "-p", "n=1").out == "1\n"
    assert has(hf.status(), state="queued", waiting_for="`holdfast serve`, which is not running")
    hf.write("not even valid")
    hf("serve", "--until-idle")
    assert hf.lines("ran") == ["1"]
    hf("wait", 1)


def test_order_is_by_priority_then_by_submission(hf):
    for n, priority in enumerate([0, -1, 5, 0, 5]):
        hf("submit", "note", "-p", f"n={n}", "--priority", priority)
    hf("serve", "--until-idle", "-j", 4)
    assert hf.lines("ran") == ["2", "4", "0", "3", "1"]


def test_a_run_that_needs_two_locks_is_not_starved(hf):
    hf.write("""
        defaults: {run: 'echo $HOLDFAST_ACTION >> ran'}
        actions: {x: {}, y: {}, both: {locks: [x, y]}, gated: {run: GATED, locks: x}}
    """)
    hf("submit", "gated")
    hf.start_gated("serve", "-j", 4)
    for target in ["both", "y", "x", "y"]:
        hf("submit", target)
    assert "y is awaited by run 2" in hf("run", "y", code=75).err
    assert "y is awaited by run 2" in hf.job(3)["waiting_for"]
    hf.open_gate()
    until(lambda: len(hf.lines("ran")) == 4)
    assert hf.lines("ran")[0] == "both"


def test_a_queue_that_nobody_serves_holds_up_no_run(hf):
    hf("submit", "note")
    hf("run", "note")
    hf("serve", "--until-idle")
    assert hf.states() == ["succeeded"] * 2


def test_a_key_names_a_run_for_ever(hf):
    assert hf("submit", "note", "--key", "k").out == "1\n"
    assert hf("submit", "note", "--key", "k", "-p", "n=0").out == "1\n"
    assert (
        "other targets or parameters" in hf("submit", "note", "--key", "k", "-p", "n=1", code=2).err
    )
    assert "other targets or parameters" in hf("run", "flaky", "--key", "k", code=2).err
    hf.write(NOTES, "other.yaml")
    assert "another file" in hf("run", "note", "-f", "other.yaml", "--key", "k", code=2).err
    assert "run 1 is queued" in hf("run", "note", "--key", "k", code=75).err
    hf("serve", "--until-idle")
    assert has(hf.status("key:k"), id=1, key="k")
    assert has(hf.json("run", "note", "--key", "k"), id=1, state="succeeded")
    hf("gc", "--older-than", 0)
    hf.write(NOTES.replace("n: 0", "n: 9"))
    assert hf("submit", "note", "--key", "k").out == "1\n"
    assert "run 1 succeeded" in hf("run", "note", "--key", "k").out
    assert hf("submit", "note").out == "2\n"
    assert hf.lines("ran") == ["0"]


def test_run_with_a_key_resumes_only_an_interrupted_run(hf):
    hf("run", "flaky", "--key", "failed", code=1)
    hf("run", "flaky", "--key", "failed", code=1)
    assert hf.lines("ran") == ["0"]
    crash(hf.start_gated("run", "gated", "--key", "k"))
    hf.open_gate()
    assert has(hf.json("run", "gated", "--key", "k"), id=2, state="succeeded")
    assert hf.lines("starts") == ["gated"]


def test_fifty_starts_of_one_key_some_paused_make_one_execution(hf):
    racers = [hf.start("run", "note", "--key", "k", "--wait") for _ in range(50)]
    for racer in racers[::3]:
        racer.send_signal(signal.SIGSTOP)
    time.sleep(0.3)
    for racer in racers[::3]:
        racer.send_signal(signal.SIGCONT)
    assert {finish(racer) for racer in racers} == {0}, [racer.err for racer in racers]
    assert hf.lines("ran") == ["0"]
    assert hf.states() == ["succeeded"]


def test_a_batch_as_people_save_it(hf):
    lines = [
        '{"key": "é", "params": {"n": 6.10}}',
        "",
        '{"key": 7, "params": {"n": ["a", {"z": 1.50, "b": 99999999999999999999}]}, "priority": 1}',
        "  {}  ",
        '{"key": "é", "params": {"n": "6.10"}}',
    ]
    hf.write(("\ufeff" + "\r\n".join(lines)).encode(), "my batch.jsonl")
    assert hf("submit", "note", "--batch", "my batch.jsonl", "-p", "n=x").out == "1\n2\n3\n1\n"
    hf("serve", "--until-idle")
    assert hf.lines("ran") == ['["a",{"z":1.50,"b":99999999999999999999}]', "6.10", "x"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"key": "x"', "not one JSON object"),
        ("[1]", "expected {"),
        ('{"param": {}}', "unknown field 'param'"),
        ('{"params": {"m": 1}}', "no parameter 'm'"),
        ('{"params": {"n": 1, "n": 2}}', 'repeated field "n"'),
        ('{"params": {"n": "\\u0000"}}', "not UTF-8 text"),
        ('{"key": "k0", "params": {"n": 5}}', "other targets or parameters"),
        ('{"params": {"n": ' + "[" * 100_000, "nested past"),
    ],
    ids=lambda value: value[:20],
)
def test_a_batch_with_a_bad_line_queues_nothing(hf, line, message):
    result = hf("submit", "note", "--batch", "-", feed=batch(2) + line, code=2)
    assert "line 3 of standard input" in result.err
    assert message in result.err
    assert result.out == ""
    assert hf.runs() == []


@pytest.mark.sqlite
def test_an_idle_serve_sleeps_until_there_is_work(hf):
    server = hf.start("serve")
    hf("wait", hf("submit", "note").out.strip())

    def wakeups():
        return [
            line
            for line in Path(f"/proc/{server.pid}/status").read_text().splitlines()
            if "ctxt" in line
        ]

    def sleeps():
        before = wakeups()
        time.sleep(1.5)
        return wakeups() == before

    until(sleeps)
    hf("wait", hf("submit", "note").out.strip())
    assert "another serve" in hf("serve", code=75).err
    server.terminate()
    assert finish(server) == 0


def test_serve_shares_its_slots_between_runs(hf):
    hf.write("""
        params: {n: }
        actions:
          a: {run: 'echo + >> depth; sleep 0.1; echo - >> depth', for_each: [x, y], locks: []}
    """)
    hf("submit", "--batch", "-", feed=batch(6))
    hf("serve", "--until-idle", "-j", 3)
    assert len(hf.lines("depth")) == 24
    assert most_at_once(hf.lines("depth")) <= 3


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL])
def test_the_next_serve_adopts_running_jobs(hf, end):
    hf("submit", "gated")
    hf("submit", "note")
    server = hf.start_gated("serve")
    server.send_signal(end)
    assert finish(server) == (0 if end == signal.SIGTERM else -end)
    server = hf.start("serve", "--until-idle")
    until(lambda: hf.states() == ["running", "queued"])
    hf.open_gate()
    assert finish(server) == 0
    assert (hf.lines("starts"), hf.lines("ran")) == (["gated"], ["0"])


def test_the_systemd_unit_stops_only_serve():
    unit = configparser.ConfigParser()
    unit.read(ROOT / "contrib" / "holdfast.service")
    assert unit["Service"]["KillMode"] == "process"
    assert unit["Service"]["ExecStart"].endswith("holdfast serve")


def test_a_dead_serves_run_goes_back_in_line_when_its_locks_are_needed(hf):
    hf("submit", "gated", "note")
    crash(hf.start_gated("serve"))
    hf.open_gate()
    hf("run", "note", "-p", "n=1", "--wait")
    assert hf.states() == ["queued", "succeeded"]
    hf("serve", "--until-idle")
    assert (hf.lines("starts"), hf.lines("ran")) == (["gated"], ["1", "0"])


@pytest.mark.parametrize("killed", [False, True])
def test_serve_waits_for_a_foreground_run(hf, killed):
    leader = hf.start_gated("run", "gated")
    hf("submit", "note")
    server = hf.start("serve", "--until-idle")
    assert has(hf.job(2), state="deferred", attempts=0)
    if killed:
        crash(leader)
    hf.open_gate()
    assert finish(server) == 0
    assert hf.states() == ["interrupted" if killed else "succeeded", "succeeded"]


def test_a_foreign_lock_file_holds_up_only_its_own_runs(hf):
    with hf.write("4182\nnote", "shared/etlv2_4182").open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        hf("submit", "note")
        hf("submit", "flaky", "--lock-dir", "holdfast.yaml")
        hf("submit", "flaky", "-p", "n=1")
        hf.start("serve", "--lock-dir", "shared")
        hf("wait", 3, code=1)
        assert "locked by pid 4182" in hf.job(1)["waiting_for"]
        assert "Not a directory" in hf.job(2)["waiting_for"]
    hf("wait", 1)


def test_runs_that_cannot_start_hold_up_no_other(hf):
    hf.write("""
        params: {n: 0}
        defaults: {locks: ["l-${n}"]}
        actions:
          sleeper: {run: ['false'], retries: 1, retry_delay: 1h}
          limited: {run: GATED, concurrency: 1, locks: []}
          healthy: {run: 'true', locks: []}
    """)
    hf("submit", "sleeper", "--batch", "-", feed=batch(1100))
    hf("submit", "limited", "--batch", "-", feed="{}\n" * 1000)
    hf("submit", "healthy", "--job-store", "holdfast.yaml", "--batch", "-", feed="{}\n" * 1100)
    last = hf("submit", "healthy").out.strip()
    hf.prefix = ["prlimit", "--nofile=1024:"]
    hf.start("serve", "-j", 2, "--quiet")
    hf("wait", last)
    assert len(hf.json("status", "--state", "running", "--target", "limited")) == 2


def test_a_job_store_that_breaks_stops_only_its_own_run(hf):
    hf("submit", "gated", "flaky", "--job-store", "store")
    server = hf.start_gated("serve")
    (hf.dir / "store").rename(hf.dir / "away")
    hf.write("", "store")
    hf.write("", "fixed")
    hf.open_gate()
    until(lambda: hf.jobs(1)["gated"]["state"] == "unknown")
    for n in (1, 2):
        hf("wait", hf("submit", "flaky", "-p", f"n={n}").out.strip())
        crash(server)
        server = hf.start("serve")
    (hf.dir / "store").unlink()
    (hf.dir / "away").rename(hf.dir / "store")
    until(lambda: hf.states() == ["succeeded"] * 3)
    assert hf.lines("starts") == ["gated"]


def test_a_job_whose_store_was_wiped_is_waited_for_and_never_started_again(hf):
    hf("submit", "gated")
    crash(hf.start_gated("serve"))
    shutil.rmtree(hf.state / "store")
    server = hf.start("serve", "--until-idle")
    until(lambda: "no claim" in (hf.job()["waiting_for"] or ""))
    hf.open_gate()
    assert finish(server) == 1
    assert has(hf.job(), reason="lost", attempts=1)
    assert hf.lines("starts") == ["gated"]


def test_a_waiting_run_whose_id_was_given_out_is_not_withdrawn(hf):
    hf.start_gated("run", "gated")
    waiter = hf.start("run", "note", "--key", "k", "--wait")
    until(lambda: len(hf.runs()) == 2)
    assert hf("submit", "note", "--key", "k").out == "2\n"
    waiter.terminate()
    assert finish(waiter) == 130
    hf.open_gate()
    hf("serve", "--until-idle")
    assert hf.lines("ran") == ["0"]


def test_a_killed_waiter_is_queued_for_the_locks_that_it_was_planned_with(hf):
    leader = hf.start_gated("run", "gated")
    waiter = hf.start("run", "note", "--key", "k", "--wait")
    until(lambda: len(hf.runs()) == 2)
    crash(waiter)
    hf.write("params: {n: 0}\nactions: {note: {run: x, locks: other}}")
    hf("submit", "note", "--key", "k")
    server = hf.start("serve", "--until-idle")
    assert has(hf.json("locks")[0], name="note", waiting=[2])
    hf.open_gate()
    assert (finish(leader), finish(server)) == (0, 0)
    assert hf.lines("ran") == ["0"]


def test_a_key_whose_run_gave_up_waiting_goes_to_its_follower(hf):
    hf.start_gated("run", "gated")
    waiter = hf.start("run", "note", "--key", "k", "--wait")
    until(lambda: len(hf.runs()) == 2)
    assert hf("run", "note", "--key", "k", "--detach", code=75).out == ""
    follower = hf.start("run", "note", "--key", "k", "--wait")
    assert "waiting for it" in follower.stderr.readline()
    waiter.terminate()
    finish(waiter)
    hf.open_gate()
    assert finish(follower) == 0
    assert hf.lines("ran") == ["0"]


def test_a_run_that_waits_for_a_retry_can_be_cancelled(hf):
    hf.write("actions: {a: {run: 'false', retries: 1, retry_delay: 1h}}")
    hf("submit")
    server = hf.start("serve", "--until-idle")
    until(lambda: hf.job()["waiting_until"])
    hf("cancel", 1)
    assert finish(server) == 0


def test_the_jobs_of_a_run_with_a_fault_keep_their_slots(hf):
    hf.write("""
        actions:
          gated: {run: GATED}
          wreck: {run: 'until [ -e starts ]; do sleep 0.02; done; mv store away; touch store'}
          pair: {run: 'echo + >> depth; sleep 0.5; echo - >> depth', for_each: [1, 2, 3, 4, 5]}
        pipelines: {both: [[gated, wreck]]}
    """)
    hf("submit", "both", "--job-store", "store")
    hf("submit", "pair")
    hf.start("serve", "-j", 2)
    hf("wait", 2)
    assert most_at_once(hf.lines("depth")) == 1
    (hf.dir / "store").unlink()
    (hf.dir / "away").rename(hf.dir / "store")
    hf.open_gate()
    hf("wait", 1)


def test_following_a_key_can_be_interrupted(hf):
    hf("submit", "note", "--key", "k")
    follower = hf.start("run", "note", "--key", "k", "--wait")
    assert "waiting for it" in follower.stderr.readline()
    follower.terminate()
    assert finish(follower) == -signal.SIGTERM
    assert hf.states() == ["queued"]


def test_serve_finishes_a_cancel_that_nobody_leads(hf):
    hf.write(
        NOTES
        + """\
      stubborn:
        run: trap '' TERM; echo >> starts; until [ -e gate ]; do sleep 0.02; done
        locks: note
    """
    )
    crash(hf.start_gated("run", "stubborn"))
    hf("resume", "--queue")
    hf("submit", "note")
    canceller = hf.start("cancel", 1)
    until(lambda: hf.states()[0] == "cancelling")
    crash(canceller)
    hf.open_gate()
    hf("serve", "--until-idle")
    assert hf.states() == ["cancelled", "succeeded"]


def test_serve_does_not_starve_a_foreground_run_of_concurrency(hf):
    hf.write("""
        params: {n: first}
        actions:
          a:
            run: echo $n >> starts; until [ -e gate ]; do sleep 0.02; done
            concurrency: 1
            locks: []
    """)
    hf("submit")
    server = hf.start_gated("serve", "--until-idle")
    leader = hf.start("run", "-p", "n=foreground")
    until(lambda: len(hf.runs()) == 2)
    hf("submit", "--batch", "-", feed=batch(5))
    hf.open_gate()
    assert (finish(leader), finish(server)) == (0, 0)
    assert hf.lines("starts") == ["first", "foreground", "0", "1", "2", "3", "4"]


def test_dead_letters_are_selected_and_replayed(hf):
    hf("submit", "flaky", "--batch", "-", feed=batch(3))
    hf("submit", "note")
    assert "run 2: failed" in hf("serve", "--until-idle", "--quiet", code=1).err
    hf.write("", "fixed")
    assert hf("resume", "--queue", "key:k1").out == "2\n"
    assert hf("resume", "--queue", "--state", "failed", "--since", "1d").out == "1\n3\n"
    assert hf("resume", "--queue", "--target", "note").out == ""
    hf("serve", "--until-idle")
    assert hf.states() == ["succeeded"] * 4
    assert has(hf.job(1), attempts=2)


def test_an_interrupted_run_can_be_handed_to_serve(hf):
    crash(hf.start_gated("run", "gated", "note"))
    hf("submit", "note", "-p", "n=1", "--priority", 1)
    hf("resume", "--queue")
    hf("run", "note", code=75)
    server = hf.start("serve", "--until-idle")
    until(lambda: hf.states()[0] == "running")
    hf.open_gate()
    assert finish(server) == 0
    assert (hf.lines("starts"), hf.lines("ran")) == (["gated"], ["0", "1"])


def test_cancel_selects_queued_and_running_runs(hf):
    hf("submit", "gated")
    hf("submit", "note", "--batch", "-", feed=batch(3))
    server = hf.start_gated("serve", "--until-idle")
    hf("cancel", code=2)
    assert len(hf.json("cancel", "--state", "queued", "--target", "note")) == 3
    hf("cancel", "--state", "running")
    assert finish(server) == 0
    assert hf.states() == ["cancelled"] * 4
    hf("resume", "key:k2")
    assert hf.lines("ran") == ["2"]


def test_detach(hf):
    assert hf("run", "gated", "flaky", "--detach").out == "1\n"
    assert hf.states() == ["running"]
    assert "locked by run 1" in hf("run", "note", "--detach", code=75).err
    hf.open_gate()
    hf("wait", 1, code=1)
    hf.write("", "fixed")
    assert hf.json("resume", "--detach") == {"id": 1}
    hf("wait", 1)


def test_gc_removes_only_old_ended_runs(hf):
    hf.write("actions: {talk: {run: echo hello}, bad: {run: echo no; false}, gated: {run: GATED}}")
    hf("run", "talk", "--job-store", "elsewhere")
    hf("run", "bad", code=1)
    crash(hf.start_gated("run", "talk", "gated"))
    hf("submit", "talk")
    assert has(hf.json("gc"), runs=0, files=0)
    kept = hf.store_files("*-3-*")
    assert has(hf.json("gc", "--older-than", 0), runs=2)
    assert hf.states() == ["interrupted", "queued"]
    assert hf.store_files("*-3-*") == kept
    assert not hf.store_files("*-2[-.]*")
    assert not list((hf.dir / "elsewhere" / "logs").iterdir())
    hf.open_gate()
    hf("resume")
    hf("serve", "--until-idle")
    assert hf.lines("starts") == ["gated"]


@pytest.mark.sqlite
def test_10000_runs_submitted_twice_run_once_though_serve_is_killed_100_times(hf):
    hf.write("""
        params: {n: }
        actions:
          a: {run: [sh, -c, 'echo $n >> ran'], locks: ["a-${n}"]}
    """)
    ids = hf("submit", "--batch", "-", feed=batch(10_000)).out
    pace = random.Random(1)
    for kills in range(100):
        server = hf.start("serve", "-j", 4, "--quiet")
        if kills == 50:
            assert hf("submit", "--batch", "-", feed=batch(10_000)).out == ids
        if pace.random() < 0.7:
            until(lambda goal=kills * 90: len(hf.lines("ran")) > goal)
        time.sleep(pace.random() * 0.02)
        assert server.poll() is None, server.communicate()
        crash(server)
    hf("serve", "--until-idle", "--quiet")
    assert sorted(map(int, hf.lines("ran"))) == list(range(10_000))
    assert hf.states() == ["succeeded"] * 10_000
