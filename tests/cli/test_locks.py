"""Action locks, in the ledger and as files."""

import contextlib
import fcntl
import os
import signal
import sqlite3

import pytest

from harness import AS_ORDINARY_USER, children, crash, finish, has, kill, until

PIPELINES = """
    defaults: {run: GATED}
    actions: {a: {}, b: {}, c: {}, quick: {run: "true", locks: a}}
    pipelines: {ab: [a, b], bc: [b, c]}
"""


@pytest.fixture(autouse=True)
def pipelines(hf, neighbour):
    hf.write(PIPELINES)
    neighbour.write(PIPELINES)


def held_file(hf, name, text):
    """A lock file as XDMoD's ETL holds it."""
    file = hf.write(text, name).open()
    fcntl.flock(file, fcntl.LOCK_EX)
    return file


def suspend(process, hf):
    """Stops a process at a moment when it is not writing to the ledger."""
    with contextlib.closing(sqlite3.connect(hf.state / "ledger.db", timeout=60)) as ledger:
        ledger.execute("BEGIN IMMEDIATE")
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)


def test_runs_with_no_action_in_common_run_together(hf):
    leaders = [hf.start_gated("run", "ab"), hf.start_gated("run", "c")]
    assert hf.states() == ["running", "running"]
    hf.open_gate()
    assert [finish(leader) for leader in leaders] == [0, 0]


def test_a_run_with_one_in_common_exits_75_and_takes_nothing(hf):
    leader = hf.start_gated("run", "ab")
    error = hf("run", "bc", code=75).err
    assert f"b is locked by run 1 (pid {leader.pid} on " in error
    assert "--wait" in error
    locks = hf.json("locks")
    assert [(lock["name"], lock["run"], lock["pid"]) for lock in locks] == [
        ("a", 1, leader.pid),
        ("b", 1, leader.pid),
    ]
    assert hf.states() == ["running"]
    hf.open_gate()
    assert finish(leader) == 0
    assert hf.json("run", "bc")["id"] == 2
    assert hf.json("locks") == []


def test_locks_are_named_by_parameters_and_items(hf):
    hf.write("""
        params: {region: eu}
        actions: {a: {run: GATED, for_each: [x], locks: ["w-${region}-${item}"]}}
    """)
    hf.start_gated("run")
    hf.start_gated("run", "-p", "region=us")
    assert "w-eu-x is locked" in hf("run", code=75).err
    assert "control character" in hf("run", "-p", "region=a\nb", code=2).err


def test_every_path_to_a_file_finds_the_same_locks(hf, neighbour):
    hf.start_gated("run", "a")
    (neighbour.dir / "link.yaml").symlink_to(hf.dir / "holdfast.yaml")
    neighbour("run", "quick", "-f", "link.yaml", code=75)


def test_the_lock_file_is_in_xdmods_format(hf):
    leader = hf.start_gated("run", "ab", umask=0o077)
    (path,) = (hf.state / "locks").iterdir()
    assert path.name == f"etlv2_{leader.pid}"
    assert path.read_text() == f"{leader.pid}\na\nb"
    assert path.stat().st_mode & 0o044 == 0o044
    with path.open() as file, pytest.raises(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_xdmods_lock_files_are_honoured_and_their_orphans_cleaned_up(hf):
    with held_file(hf, "shared/etlv2_4182", "4182\nother\na"):
        assert "a is locked by pid 4182" in hf("run", "quick", "--lock-dir", "shared", code=75).err
        assert has(hf.json("locks", "--lock-dir", "shared")[0], name="a", run=None, pid=4182)
        hf("run", "quick", "--lock-dir", "shared", "--lock-file-prefix", "mine_")
    hf("run", "quick", "--lock-dir", "shared")
    assert not list((hf.dir / "shared").iterdir())


def test_projects_that_share_a_lock_directory_exclude_each_other_while_any_job_lives(hf, neighbour):
    shared = ["--lock-dir", hf.dir / "shared"]
    leader = hf.start_gated("run", "a", *shared)
    (worker,) = children(leader.pid)
    neighbour("run", "quick", *shared, code=75)
    crash(leader)
    neighbour("run", "quick", *shared, code=75)
    kill(worker)
    neighbour("run", "quick", *shared, code=75)
    hf.open_gate()
    neighbour("run", "quick", *shared, "--wait")


def test_the_ledger_excludes_runs_with_different_lock_directories(hf):
    hf.start_gated("run", "a", "--lock-dir", "one")
    hf("run", "quick", "--lock-dir", "two", code=75)


@pytest.mark.parametrize("projects", [1, 2])
def test_of_simultaneous_starts_exactly_one_wins(hf, neighbour, projects):
    shared = hf.dir / "shared"
    homes = [hf, neighbour][:projects]
    for home in homes:
        home.write("actions: {a: {run: [flock, -s, " + repr(str(hf.dir / "hold")) + ", 'true']}}")
        # Each contender waits at this lock, so that all leave it together.
        home.prefix = ["flock", "--shared", "--close", hf.dir / "start"]
    for _ in range(200):
        with held_file(hf, "hold", ""):
            with held_file(hf, "start", ""):
                racers = [homes[n % projects].start("run", "--lock-dir", shared) for n in range(4)]
            until(lambda racers=racers: sum(racer.poll() is not None for racer in racers) >= 3)
        assert sorted(finish(racer) for racer in racers) == [0, 75, 75, 75]


def test_an_unreadable_lock_file_stops_the_run(hf):
    hf.prefix = AS_ORDINARY_USER
    hf.write("1\nother", "shared/etlv2_1").chmod(0)
    assert "shared/etlv2_1: Permission denied" in hf("run", "a", "--lock-dir", "shared", code=3).err
    assert hf.runs() == []


@pytest.mark.parametrize("kind", ["read-only", "a file"])
def test_an_unusable_lock_directory_exits_3_and_names_it(hf, kind):
    hf.prefix = AS_ORDINARY_USER
    path = hf.dir / "shared"
    path.mkdir(0o555) if kind == "read-only" else path.touch()
    assert str(path) in hf("run", "a", "--lock-dir", path, code=3).err
    assert hf.runs() == []
    assert not hf.lines("starts")


def test_an_empty_prefix_deletes_only_lock_files(hf):
    others = {"notes.txt": "1\na", "2026": "", "2027": "42\nrows"}
    for name, text in (others | {"77": "77\na"}).items():
        hf.write(text, f"shared/{name}")
    hf("run", "quick", "--lock-dir", "shared", "--lock-file-prefix", "")
    assert {path.name for path in (hf.dir / "shared").iterdir()} == set(others)


def test_the_same_pid_on_another_host_keeps_its_file(hf):
    hf.write("", "shared/keep")
    script = 'exec 9> shared/etlv2_$$; flock 9; printf "$$\\nother" >&9; exec "$@"'
    hf.prefix = ["bash", "-c", script, "bash"]
    leader = hf.start_gated("run", "a", "--lock-dir", "shared")
    texts = sorted(path.read_text() for path in (hf.dir / "shared").glob("etlv2_*"))
    assert texts == [f"{leader.pid}\na", f"{leader.pid}\nother"]


def test_waiting_runs_go_in_order(hf):
    hf.write("actions: {a: {run: GATED}, note: {run: echo $HOLDFAST_RUN >> order, locks: a}}")
    leaders = [hf.start_gated("run", "a")]
    for count in range(2, 5):
        leaders.append(hf.start("run", "note", "--wait"))
        until(lambda count=count: len(hf.runs()) == count)
    assert has(hf.json("locks")[0], run=1, waiting=[2, 3, 4])
    assert "a is locked by run 1" in hf.job(2)["waiting_for"]
    hf.open_gate()
    assert [finish(leader) for leader in leaders] == [0] * 4
    assert hf.lines("order") == ["2", "3", "4"]


def test_a_waiter_leaves_its_run_to_whoever_resumed_it(hf):
    hf.start_gated("run", "a")
    waiter = hf.start("run", "quick", "--wait")
    until(lambda: len(hf.runs()) == 2)
    suspend(waiter, hf)
    hf("cancel", 2)
    resumer = hf.start("resume", 2, "--wait")
    until(lambda: hf.states()[1] == "queued")
    waiter.send_signal(signal.SIGCONT)
    assert finish(waiter) == 75
    hf.open_gate()
    assert finish(resumer) == 0


def test_a_wait_that_ends_early_leaves_nothing_in_the_way(hf):
    leader = hf.start_gated("run", "a")
    assert "Gave up after 200ms" in hf("run", "quick", "--wait=0.2", "--key", "k", code=75).err
    for end in (signal.SIGINT, signal.SIGKILL):
        waiter = hf.start("run", "quick", "--wait")
        until(lambda: hf.states()[-1] == "queued")
        waiter.send_signal(end)
        assert finish(waiter) == (130 if end == signal.SIGINT else -end)
    waiter = hf.start("run", "quick", "--wait")
    until(lambda: hf.states()[-1] == "queued")
    hf("cancel", "last")
    assert finish(waiter) == 130
    hf.open_gate()
    finish(leader)
    hf("run", "quick", "--key", "k")
    assert hf.states() == ["succeeded", "interrupted", "cancelled", "succeeded"]
