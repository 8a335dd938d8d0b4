import signal

import pytest

from harness import crash, crash_everything, finish, has, until

HOOKED = """
    defaults:
      run: |
        echo "$HOLDFAST_ACTION ${HOLDFAST_RESULT:-}" >> starts
        echo "rows=7" > "$HOLDFAST_OUTPUT"
        while [ -e "hold-$HOLDFAST_ACTION" ]; do sleep 0.02; done
        [ ! -e "fail-$HOLDFAST_ACTION" ]
    actions: {load: , good: , bad: , page: , clean: }
    pipelines:
      p: {actions: load, on_success: good, on_failure: [bad, page], finally: clean}
"""
GOOD = ["load ", "good succeeded", "clean succeeded"]
BAD = ["load ", "bad failed", "page failed", "clean failed"]


@pytest.fixture(autouse=True)
def _hooked(hf):
    hf.write(HOOKED)
    yield
    for hold in hf.dir.glob("hold-*"):
        hold.unlink()


def test_hooks_follow_each_ending_and_run_again_after_resume(hf):
    flag = hf.write("", "fail-load")
    assert "hooks, if failed: bad, page, clean" in hf("run", "--dry-run").out
    hf("run", code=1)
    assert [job["hook"] for job in hf.jobs().values()] == [False, True, True, True]
    flag.unlink()
    hf("resume")
    assert hf.lines("starts") == BAD + GOOD
    assert list(hf.jobs()) == ["load", "good", "clean"]
    assert hf.json("locks") == []
    assert hf.store_files() == list((hf.state / "locks").glob("etl*")) == []


def test_a_hook_that_fails_changes_nothing_but_is_told(hf):
    hf.write("", "fail-good")
    assert "warning: the hook good failed" in hf("run", "--quiet").err
    assert has(hf.status(), state="succeeded")
    hf.write("", "fail-load")
    hf.write("", "fail-bad")
    hf("run", code=1)
    assert hf.lines("starts") == GOOD + BAD


def test_a_hook_may_need_the_runs_actions_and_others(hf):
    hf.write(
        HOOKED.replace("good: ,", "good: {needs: load, run: 'echo $rows'},").replace(
            "page: ,", "page: {needs: [load, draft]}, draft: ,"
        )
    )
    hf("run")
    assert hf("logs", 1, "good").out == "7\n"
    hf.write("", "fail-load")
    hf.write("", "fail-draft")
    hf("run", code=1)
    assert hf.ran() == ["bad", "clean", "draft", "load"]


@pytest.mark.parametrize("verb", ["resume", "serve"])
def test_hooks_survive_a_crash(hf, verb):
    hf.write("", "fail-load")
    hold = hf.write("", "hold-bad")
    if verb == "serve":
        hf("submit")
    crash(hf.start_gated("run" if verb == "resume" else "serve", jobs=2))
    assert has(hf.status(), state="interrupted")
    hf("run", code=75)
    leader = hf.start(*(["resume"] if verb == "resume" else ["serve", "--until-idle"]))
    until(lambda: hf.status()["leader"])
    hold.unlink()
    assert finish(leader) == 1
    assert hf.lines("starts") == BAD


def test_a_hook_that_was_lost_runs_again_on_resume(hf):
    hold = hf.write("", "hold-good")
    crash_everything(hf.start_gated("run", jobs=2))
    hold.unlink()
    hf("resume")
    assert hf.lines("starts") == [*GOOD[:2], *GOOD[1:]]


@pytest.mark.parametrize("how", ["INT", "cancel", "no leader"])
def test_finally_runs_after_a_cancel(hf, how):
    hf.write("", "hold-load")
    leader = hf.start_gated("run")
    if how == "no leader":
        crash(leader)
    if how == "INT":
        leader.send_signal(signal.SIGINT)
    else:
        assert hf("cancel", 1).out == "run 1 cancelled\n"
    assert hf("wait", 1, code=130)
    assert hf.lines("starts") == ["load ", "clean cancelled"]
    assert hf.json("locks") == []


def test_a_cancel_among_the_hooks_stops_them_and_keeps_the_result(hf):
    hf.write("", "hold-good")
    leader = hf.start_gated("run", jobs=2)
    assert hf("cancel", 1).out == "run 1 succeeded\n"
    assert finish(leader) == 0
    assert has(hf.jobs()["good"], state="cancelled")


def test_a_finally_that_hangs_can_be_stopped(hf):
    hf.write("", "hold-load")
    hf.write("", "hold-clean")
    leader = hf.start_gated("run")
    canceller = hf.start_gated("cancel", 1)
    hf("cancel", 1, "--assume-dead")
    assert (finish(leader), finish(canceller)) == (130, 0)


def test_hooks_lock_only_while_they_run_and_the_run_keeps_its_own(hf):
    hold = hf.write("", "hold-load")
    leader = hf.start_gated("run")
    other_hold = hf.write("", "hold-clean")
    other = hf.start_gated("run", "clean")
    hold.unlink()
    until(lambda: "clean is locked by run 2" in (hf.status(1)["waiting_for"] or ""))
    hf("run", "load", code=75)
    crash(other)
    hold = hf.write("", "hold-good")
    other_hold.unlink()
    until(lambda: "good succeeded" in hf.lines("starts"))
    assert [lock["name"] for lock in hf.json("locks")] == ["clean", "good", "load"]
    hold.unlink()
    assert finish(leader) == 0


def test_hooks_that_want_each_others_locks_do_not_wait_for_ever(hf):
    hf.write("""
        actions:
          a: {run: GATED}
          b: {run: GATED}
          after_a: {run: 'true', locks: b}
          after_b: {run: 'true', locks: a}
        pipelines:
          one: {actions: a, finally: after_a}
          two: {actions: b, finally: after_b}
    """)
    leaders = [hf.start_gated("run", target) for target in ("one", "two")]
    hf.open_gate()
    assert [finish(leader) for leader in leaders] == [0, 0]
    assert hf.ran(1) + hf.ran(2) == ["a", "after_a", "after_b", "b"]


def test_an_action_cannot_be_its_own_runs_hook(hf):
    assert "both a hook and" in hf("run", "p", "clean", code=2).err
    hf.write(HOOKED.replace("finally: clean", "finally: claen"))
    assert "did you mean 'clean'" in hf("check", code=2).err


def test_the_next_run_finishes_the_finally_of_a_cancelled_one_first(hf):
    hf.write(
        HOOKED.replace("finally: clean", "finally: [clean, page]").replace("[bad, page]", "bad")
    )
    holds = [hf.write("", "hold-load"), hf.write("", "hold-clean")]
    leader = hf.start_gated("run")
    leader.terminate()
    until(lambda: len(hf.lines("starts")) == 2)
    crash(leader)
    for hold in holds:
        hold.unlink()
    hf("run", "load", "--wait")
    assert hf.lines("starts") == ["load ", "clean cancelled", "page cancelled", "load "]
