"""What commands print."""

import contextlib
import os
import pty
import re

import pytest

from harness import ROOT, finish, has, until


def test_init_writes_a_file_that_runs(hf):
    hf("init")
    assert "is valid: 3 actions, 1 pipeline" in hf("check").out
    hf("run", "-p", "greeting=Bonjour")
    assert "Bonjour, ada" in hf("logs", "last", "load").out
    hf.write("mine")
    hf("init", code=2)
    assert hf.lines("holdfast.yaml") == ["mine"]


def test_list(hf):
    hf.write("""
        params: {date: , region: eu}
        actions: {a: {run: x, description: Fetch it}, b: {run: x, needs: a}, c: {run: x}}
        pipelines: {p: {actions: [a, [b, c]], description: All of it}}
    """)
    assert re.search(r"p +a, \[b, c\] +All of it", hf("list").out)
    listed = hf.json("list")
    assert listed["pipelines"][0]["stages"] == [["a"], ["b", "c"]]
    assert has(listed["actions"][0], name="a", description="Fetch it")
    assert listed["params"] == {"date": None, "region": "eu"}
    assert has(hf.json("check"), valid=True, actions=3)


@pytest.mark.sqlite
def test_reports_make_no_state(hf):
    assert hf.json("status") == hf.json("locks") == []
    assert has(hf.json("gc"), runs=0)
    assert "no runs" in hf("status", 1, code=2).err
    assert not list(hf.dir.iterdir())


def test_status_lists_runs_newest_first_and_selects_them(hf):
    hf.write("actions: {good: {run: 'true'}, bad: {run: 'false'}}")
    for target in ("good", "bad", "good"):
        hf("run", target, code=None)

    def ids(*options):
        return [run["id"] for run in hf.json("status", *options)]

    assert ids() == ids("--since", "1h") == ids("--since", "2020-01-01") == [3, 2, 1]
    assert ids("--limit", 2) == [3, 2]
    assert ids("--state", "failed") == [2]
    assert ids("--state", "failed,succeeded", "--limit", 2) == [3, 2]
    assert ids("--target", "good") == [3, 1]
    assert ids("--since", "2100-01-01") == []
    assert re.search(r"^2 +failed .* bad$", hf("status").out, re.M)
    assert "no run 9" in hf("status", 9, code=2).err
    assert "must be one of queued" in hf("status", "--state", "done", code=2).err


def test_status_says_what_each_job_waits_for(hf):
    hf.write("""
        actions:
          flaky: {run: 'false', retries: 1, retry_delay: 1h}
          a: {run: GATED}
          b: {run: x, needs: a}
          c: {run: x}
    """)
    hf.start_gated("run", "-j", 1)
    until(lambda: hf.jobs()["a"]["state"] == "running")
    jobs = hf.jobs()
    waits = [job["waiting_for"] for job in jobs.values()]
    assert waits == ["its retry delay", None, "a", "a free slot"]
    assert jobs["flaky"]["waiting_until"] > jobs["flaky"]["ended"]
    assert "exit code 1; waiting for its retry delay, until " in hf("status", 1).out


def test_a_failure_shows_its_reason_its_log_and_how_to_go_on(hf):
    hf.write(
        "actions: {a: {run: 'seq 100; printf \"\\033]0;title\\007\"; exit 3'}}", "my file.yaml"
    )
    result = hf("run", "-f", "my file.yaml", "--quiet", code=1)
    assert "a failed (exit code 3)" in result.err
    assert "  | 100\n" in result.err
    assert "  | 50\n" not in result.err
    assert "\033" not in result.err
    assert "holdfast resume 1 -f 'my file.yaml'" in result.err
    assert hf("wait", 1, "-f", "my file.yaml", code=1).err == result.err


def test_a_huge_run_that_stops_early_is_summed_up(hf):
    hf.write("actions: {a: {run: 'echo $item; [ $item != 3 ]', for_each: {range: [1, 10000000]}}}")
    assert "2 jobs succeeded, 1 failed, 9999997 skipped" in hf("run", "-j", 1, code=1).out
    assert re.search(r"^a\[9999977 more\] +skipped$", hf("status", 1).out, re.M)
    assert hf("logs", 1).out.count("==>") == 3


def test_plain_output_suits_a_cron_mail(hf):
    hf.write("actions: {a: {run: 'echo noise', for_each: {range: [1, 300]}}}")
    result = hf("run")
    assert [line[9:] for line in result.err.splitlines()] == [
        "run 1 started: (all actions)",
        "a started",
        "a succeeded: 300 jobs",
    ]
    assert len(hf("status", 1).out.splitlines()) < 40
    assert hf.json("run") == hf.status(2)


def test_a_terminal_gets_a_live_display(hf):
    hf.write("actions: {a: {run: 'true'}, b: {run: GATED, for_each: [x, y], needs: a}}")
    ours, theirs = pty.openpty()
    leader = hf.start("run", "-j", 2, stderr=theirs, env={"TERM": "xterm", "NO_COLOR": "1"})
    os.close(theirs)
    shown = b""
    while b"left" not in shown or b"b[y]" not in shown:
        shown += os.read(ours, 4096)
    assert "░ 1/3 done, 2 running".encode() in shown
    hf.open_gate()
    with contextlib.suppress(OSError):
        while True:
            shown += os.read(ours, 4096)
    assert finish(leader) == 0
    assert "░".encode() not in shown.rpartition(b"\033[J")[2]
    assert b"\033[32m" not in shown


def test_logs_of_items(hf):
    hf.write("actions: {a: {run: 'echo out $item; echo err $item >&2', for_each: [x, y]}}")
    hf("run")
    assert hf("logs", 1, "a", "--item", "y").out == "out y\nerr y\n"
    assert hf("logs", 1).out == "==> a[x] <==\nout x\nerr x\n==> a[y] <==\nout y\nerr y\n"
    assert has(hf.json("logs", 1)[0], action="a", item="x", attempt=1, log="out x\nerr x\n")
    assert "no action 'b'" in hf("logs", 1, "b", code=2).err
    assert "item 'z'" in hf("logs", 1, "a", "--item", "z", code=2).err


def test_logs_follow_a_job_from_before_its_start_to_its_end(hf):
    hf.write("""
        actions:
          first: {run: GATED}
          a: {run: 'echo one; until [ -e more ]; do sleep 0.02; done; echo two', needs: first}
    """)
    hf.start_gated("run")
    follower = hf.start("logs", 1, "a", "--follow")
    waiter = hf.start("wait", 1)
    hf.open_gate()
    assert follower.stdout.readline() == "one\n"
    hf.write("", "more")
    assert (finish(follower), follower.out) == (0, "two\n")
    assert finish(waiter) == 0


def test_a_reader_that_goes_away_ends_no_run(hf):
    hf.write("actions: {a: {run: GATED}, b: {run: 'true', needs: a}}")
    leader = hf.start_gated("run")
    leader.stdout.close()
    leader.stderr.close()
    hf.open_gate()
    assert leader.wait() == 0


def test_output_that_is_lost_exits_3(hf):
    with open("/dev/full", "w") as full:
        assert "No space left" in hf("status", "--json", stdout=full, code=3).err


def test_the_example_reports_on_a_package_database(hf):
    for source in (ROOT / "examples" / "packages").glob("*.*"):
        if source.is_file():
            hf.write(source.read_bytes(), source.name)
    record = "Package: {}\nStatus: {}\nSection: {}\nInstalled-Size: {}\nDepends: {}\n\n".format
    installed = "install ok installed"
    database = record("libc", installed, "libs", 2048, "")
    database += record("vim", installed, "editors", 1024, "libc (>= 2), perl:any | awk")
    database += record("ed", installed, "editors", 0, "libc")
    database += record("gone", "deinstall ok config-files", "web", 9999, "libc")
    hf.write(database, "status")
    hf("run", "-p", "source=status")
    report = "\n".join(hf.lines("out/report.txt"))
    assert "3 packages in 2 sections take 3 MiB" in report
    assert re.search(r"libc +│ 2 ", report)
