"""What every executor and its worker must do. A module that imports these has a `site` fixture."""

import json
import os
import signal

import pytest

from harness import GATED, alive, crash, finish, has, until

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


def test_parameters_and_items_stay_text(hf, site):
    nasty = "a b\n'\"$(touch pwned)`x`\\ é=* -n "
    site.write(
        {"files": None, "token": "t", "large": "x" * 200_000},
        script={
            "run": 'printf "%s|" "$files" "$token" "$item" "${large:-unset}"',
            "for_each": ["-x é"],
        },
        program={"run": ["printf", "%s|", "${files}", "", "$HOME"]},
        everything={
            "run": 'cp "$HOLDFAST_PARAMS" all.json; echo "$HOLDFAST_RUN $HOLDFAST_ATTEMPT"'
        },
    )
    hf("run", "-p", f"files={nasty}")
    assert hf("logs", 1, "script").out == f"{nasty}|t|-x é|unset|"
    assert hf("logs", 1, "program").out == f"{nasty}||$HOME|"
    assert hf("logs", 1, "everything").out == "1 1\n"
    assert json.loads((hf.dir / "all.json").read_text()) == hf.status()["params"]
    assert not (hf.dir / "pwned").exists()


def test_each_way_to_fail_has_its_reason(hf, site):
    site.write(
        code={"run": "exit 137"},
        killed={"run": "kill -SEGV $$"},
        piped={"run": "false | tee log"},
        absent={"run": ["no-such-program"]},
        lazy={"run": "true", "outputs": ["never"]},
    )
    hf("run", "--keep-going", code=1)
    assert {name: (job["reason"], job["exit_code"]) for name, job in hf.jobs().items()} == {
        "code": ("exit", 137),
        "killed": ("signal", None),
        "piped": ("exit", 1),
        "absent": ("exit", 127),
        "lazy": ("missing-output", 0),
    }
    assert "SIGSEGV" in hf.jobs()["killed"]["message"]


def test_outputs_get_their_directories_and_a_stale_one_a_warning(hf, site):
    hf.write("old", "stale")
    site.write(
        a={"run": "echo > 'new dir/é'; mkdir tree", "outputs": ["new dir/é", "tree", "stale"]}
    )
    hf("run")
    (warning,) = hf.job()["warnings"]
    assert warning.endswith("stale unchanged")


def test_a_failure_and_then_a_good_retry_is_a_success(hf, site):
    site.write(
        a={
            "run": 'echo "try $HOLDFAST_ATTEMPT"; [ "$HOLDFAST_ATTEMPT" = 2 ]',
            "retries": 1,
            "retry_delay": 0,
        }
    )
    hf("run")
    assert has(hf.job(), state="succeeded", attempts=2)
    assert hf("logs", 1, "--attempt", 1).out == "try 1\n"


def test_logs_show_while_the_job_runs(hf, site):
    site.write(a={"run": f"echo out; echo err >&2; {GATED}; echo last"})
    leader = hf.start_gated("run")
    until(lambda: hf("logs", 1).out == "out\nerr\n")
    follower = hf.start("logs", 1, "--follow")
    hf.open_gate()
    assert (finish(leader), finish(follower)) == (0, 0)
    assert follower.out == "out\nerr\nlast\n"


def test_a_job_outlives_its_leader_and_is_adopted(hf, site):
    site.write(a={"run": GATED})
    crash(hf.start_gated("run"))
    hf("run", code=75)
    leader = hf.start("resume")
    until(lambda: hf.status()["leader"])
    hf.open_gate()
    assert finish(leader) == 0
    assert hf.lines("starts") == ["a"]


def test_a_timeout_stops_the_whole_tree(hf, site, escaped):
    site.write(a={"run": "bash escape; sleep 100", "timeout": "3s"})
    hf("run", code=1)
    assert has(hf.job(), reason="timeout")
    assert not alive(escaped())


def test_a_job_that_traps_term_cleans_up_and_is_no_success(hf, site):
    site.write(
        a={"run": 'trap "sleep 0.2; touch clean; exit 0" TERM; sleep 100 & wait', "timeout": "2s"}
    )
    hf("run", code=1)
    assert has(hf.job(), state="failed", reason="timeout", exit_code=0)
    assert (hf.dir / "clean").exists()


def test_a_job_that_ignores_term_is_killed(hf, site):
    site.write(a={"run": 'trap "" TERM; echo $$ > pid; sleep 100', "timeout": "2s"})
    hf("run", code=1)
    assert has(hf.job(), reason="timeout", exit_code=None)
    assert not alive(hf.lines("pid")[0])


def test_background_work_ends_before_the_job_does(hf, site):
    site.write(
        a={"run": "(sleep 0.5; echo late > out) &", "outputs": ["out"]},
        b={"run": "grep late out", "needs": "a"},
    )
    assert "warning" not in hf("run").err


def test_a_daemon_is_stopped_without_waiting_for_other_jobs(hf, site, escaped):
    site.write(a={"run": "bash escape"}, other={"run": GATED})
    leader = hf.start_gated("run", "-j", 2)
    until(lambda: hf.jobs()["a"]["state"] == "succeeded")
    assert not alive(escaped())
    assert "left in the background (sleep)" in hf.jobs()["a"]["warnings"][0]
    assert has(hf.jobs()["other"], state="running")
    hf.open_gate()
    assert finish(leader) == 0


def test_an_output_cut_off_in_the_background_is_no_success(hf, site):
    site.write(a={"run": "(echo half; sleep 100; echo rest) > out &", "outputs": ["out"]})
    assert "background process writing its outputs" in hf("run", code=1).err


@pytest.mark.parametrize("how", ["cancel", "INT", "TERM", "no leader"])
def test_cancelling_stops_the_tree_and_frees_the_locks(hf, site, escaped, how):
    site.write(a={"run": "bash escape; sleep 100", "retries": 3}, b={"run": "x", "needs": "a"})
    leader = hf.start("run")
    pid = escaped()
    if how == "no leader":
        crash(leader)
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


def test_a_retry_never_overlaps_a_job_whose_parent_was_killed(hf, site):
    script = """
        if [ -e first ]; then ! grep -qs ') [^Z]' "/proc/$(cat first)/stat"; exit; fi
        echo $$ > first; echo $PPID >> starts; sleep 3
    """
    site.write(a={"run": script, "retries": 1, "retry_delay": 0})
    leader = hf.start_gated("run")
    os.kill(int(hf.lines("starts")[0]), signal.SIGKILL)
    assert finish(leader) == 0
    assert has(hf.job(), attempts=2)


def test_jobs_get_default_signals_and_no_input(hf, site):
    site.write(a={"run": ["grep", "^Sig[BI]", "/proc/self/status"]}, b={"run": ["cat"]})
    hf("run")
    masks = [int(line.split()[1], 16) for line in hf("logs", 1, "a").out.splitlines()]
    # The C library keeps signals 32 and 33 for itself.
    assert [mask & 0x7FFFFFFF for mask in masks] == [0, 0]


def test_a_job_that_ends_on_a_tick_of_its_worker_keeps_its_exit_code(hf, site):
    site.write(
        a={"run": 'sleep "0.9$item"; exit $((item % 2 * 10))', "for_each": {"range": [68, 99]}}
    )
    hf("run", "--keep-going", "-j", 8, code=1)
    assert [job["exit_code"] for job in hf.jobs().values()] == [0, 10] * 16


def test_the_next_run_collects_all_that_ended_with_no_leader(hf, site):
    site.write(a={"run": f'{GATED}; [ "$HOLDFAST_RUN$item" != 13 ]', "for_each": [1, 2, 3, 4]})
    crash(hf.start_gated("run", "-j", 4, jobs=4))
    hf.open_gate()
    until(lambda: {job["state"] for job in hf.jobs().values()} == {"verifying"})
    site.await_idle()
    hf("run")
    assert [job["state"] for job in hf.jobs(1).values()] == ["succeeded"] * 2 + [
        "failed",
        "succeeded",
    ]


def test_secrets_reach_the_job_and_nothing_else(hf, site):
    key = "-----BEGIN KEY-----\n  k3y/li.ne*[^$\\&\n}\n-----END KEY-----"
    hf.write(b"\xef\xbb\xbfp@ss w\xc3\xb6rd\r\n \r\n", "the password")
    hf.write(key + "\n", "key")
    script = """
        [ "$PASSWORD" = "$(printf 'p@ss w\\303\\266rd')" ] && [ "$KEY" = "$(cat key)" ]
        printf 'a p@ss'; sleep 0.2; echo "${PASSWORD#p@ss} b"; echo "$KEY" >&2
        set -x; : "$PASSWORD"; set +x
        printf "last $PASSWORD"; exit 3
    """.replace("p@ss", "p@s''s").replace("#p@s''s", "#????")
    secrets = {
        "PASSWORD": {"file": str(hf.dir / "the password")},
        "KEY": {"file": str(hf.dir / "key")},
    }
    site.write(a={"run": script, "secrets": secrets})
    shown = hf("run", code=1).err + hf("status", 1, "--json").out
    assert has(hf.job(), exit_code=3)
    log = hf("logs", 1).out
    assert log == "a *** b\n***\n  ***\n}\n***\n+ : '***'\n+ set +x\nlast ***"
    for secret in ("p@ss wörd", "k3y/li"):
        assert secret not in shown
        assert secret.encode() not in hf.stored(*site.stores)


def test_a_secret_that_is_missing_stops_its_job(hf, site):
    site.write(
        a={"run": "touch ran", "secrets": {"A": {"file": "nowhere"}}},
        b={"run": "touch ran", "secrets": {"B": {"env": "NOT_SET"}}},
    )
    errors = hf("run", "-k", code=1).err
    assert "nowhere: No such file" in errors
    assert "cannot read the secret B: NOT_SET is not set" in errors
    assert not (hf.dir / "ran").exists()


def test_a_job_with_secrets_keeps_its_last_words(hf, site):
    script = 'trap "echo bye $S; exit 0" TERM; sleep 100 & wait'
    site.write(a={"run": script, "timeout": "2s", "secrets": {"S": {"env": "PATH"}}})
    hf("run", code=1)
    assert has(hf.job(), reason="timeout", warnings=[])
    assert hf("logs", 1).out == "bye ***\n"


def test_values_travel_in_receipts(hf, site):
    site.write(
        each={
            "run": 'printf "n=$item\\r\\n\\nall=a=b \\$(x) é\\n" > "$HOLDFAST_OUTPUT"',
            "for_each": [1, 2],
        },
        own={"run": 'echo "$n $all"', "for_each": {"action": "each"}},
        whole={"run": 'echo "${n:-none} $all"', "needs": "each"},
        nul={"run": 'printf "a=1\\nb=\\0\\n" > "$HOLDFAST_OUTPUT"'},
        large={"run": 'printf "a=%070000d" 0 > "$HOLDFAST_OUTPUT"'},
    )
    assert "whole gets no n, since" in hf("run", "-k", code=1).err
    assert hf("logs", 1, "own", "--item", 2).out == "2 a=b $(x) é\n"
    assert hf("logs", 1, "whole").out == "none a=b $(x) é\n"
    assert "line 2 of $HOLDFAST_OUTPUT" in hf.jobs()["nul"]["message"]
    assert "64 KiB" in hf.jobs()["large"]["message"]


def test_a_result_is_reused_while_its_output_is_untouched(hf, site):
    site.write(a={"run": "echo one > out", "outputs": ["out"], "reuse": True})
    hf("run")
    hf("run")
    assert has(hf.job(), state="skipped", reused_from=1)
    hf.write("two\n", "out")
    hf("run")
    assert hf.lines("out") == ["one"]


def test_a_hook_gets_the_result_and_a_summary(hf, site):
    site.write(
        pipelines={"p": {"actions": ["a"], "on_failure": "tell"}},
        a={"run": 'echo "${HOLDFAST_SUMMARY:-no summary}${HOLDFAST_RESULT:-}"; exit 4'},
        tell={"run": 'echo "$HOLDFAST_RESULT"; cat "$HOLDFAST_SUMMARY"'},
    )
    hf("run", code=1)
    assert hf("logs", 1, "tell").out == "failed\na failed (exit code 4)\n  | no summary\n"


def test_a_secret_is_not_passed_on_as_a_value(hf, site):
    key = {"S": {"file": str(hf.write("it's-hunter2", "key"))}}
    script = (
        'set -x; : "$S"; exec > /dev/null 2>&1; sleep 0.3; echo "DSN=u:$S" > "$HOLDFAST_OUTPUT"'
    )
    site.write(a={"run": script, "secrets": key})
    assert "line 1 of $HOLDFAST_OUTPUT held a secret" in hf("run", code=1).err
    assert b"hunter2" not in hf.stored(*site.stores)
