"""State that is damaged, newer than this release, or out of reach."""

import contextlib
import os
import shutil
import sqlite3

import pytest

from harness import AS_ORDINARY_USER, alive, crash, finish, has, until

PAGE = 4096


@pytest.fixture
def failed_run(hf):
    hf.write("""
        actions:
          a: {for_each: {range: [1, 60]}, run: echo $item >> ran}
          b: {needs: a, run: '[ -e fixed ]'}
    """)
    hf("run", "--key", "k", code=1)
    hf.write("", "fixed")
    return hf.state / "ledger.db"


@pytest.mark.parametrize("keep", [0, 100, PAGE, 5 * PAGE, -100, None])
def test_a_ledger_cut_short_or_missing_is_reported(hf, failed_run, keep):
    if keep is None:
        failed_run.unlink()
    else:
        failed_run.write_bytes(failed_run.read_bytes()[:keep])
    for command in (["resume"], ["status"], ["run", "--key", "k"]):
        assert f"{failed_run} is damaged" in hf(*command, code=3).err
    assert len(hf.lines("ran")) == 60


def test_no_zeroed_block_is_read_as_not_yet_run(hf, failed_run):
    whole = shutil.copytree(hf.state, hf.dir / "whole")
    data = failed_run.read_bytes()
    for start in range(0, len(data), PAGE):
        for command in (["resume", 1], ["run", "--key", "k"]):
            shutil.rmtree(hf.state)
            shutil.copytree(whole, hf.state)
            failed_run.write_bytes(data[:start] + bytes(PAGE) + data[start + PAGE :])
            result = hf(*command, code=None)
            assert "is damaged" in result.err or (command[0], result.returncode) == ("run", 1)
    assert len(hf.lines("ran")) == 60


def test_a_write_ahead_log_cut_short_is_reported(hf):
    hf.write("actions: {a: {run: echo a >> ran}, b: {run: GATED, needs: a}}")
    crash(hf.start_gated("run", "--key", "k"))
    os.truncate(hf.state / "ledger.db-wal", PAGE)
    assert "is damaged" in hf("run", "--key", "k", code=3).err
    assert hf.lines("ran") == ["a"]


def test_a_newer_ledger_is_refused(hf, failed_run):
    with contextlib.closing(sqlite3.connect(failed_run)) as ledger:
        ledger.execute("PRAGMA user_version = 99")
    assert "has format 99" in hf("status", code=3).err


def test_a_newer_job_store_is_refused(hf, failed_run):
    hf.write("99\n", ".holdfast/store/format")
    assert "has format 99" in hf("resume", code=3).err
    assert hf.states() == ["failed"]


@pytest.mark.parametrize("option", ["--state-dir", "--job-store"])
def test_a_directory_that_cannot_be_written_exits_3(hf, option):
    hf.write("actions: {a: {run: touch ran}}")
    (hf.dir / "closed").mkdir(0o555)
    hf.prefix = AS_ORDINARY_USER
    error = hf("run", option, "closed", code=3).err
    assert str(hf.dir / "closed") in error
    assert "Permission denied" in error
    assert not (hf.dir / "ran").exists()


def test_an_unreadable_receipt_is_unknown_until_it_can_be_read(hf):
    hf.write("actions: {a: {run: GATED, retries: 1}}")
    hf.prefix = AS_ORDINARY_USER
    crash(hf.start_gated("run"))
    hf.open_gate()
    (receipt,) = until(lambda: hf.store_files("*.receipt"))
    receipt.chmod(0)
    leader = hf.start("resume")
    until(lambda: "Permission denied" in (hf.job()["waiting_for"] or ""))
    assert has(hf.job(), state="unknown")
    hf("run", code=75)
    receipt.chmod(0o600)
    assert finish(leader) == 0
    assert hf.lines("starts") == ["a"]


def test_assume_dead_still_stops_a_job_that_can_be_reached(hf):
    hf.write("actions: {a: {run: 'echo $$ >> starts; exec sleep 100'}}")
    crash(hf.start_gated("run"))
    (hf.state / "store").rename(hf.dir / "away")
    hf("cancel", 1, "--assume-dead")
    assert not alive(hf.lines("starts")[0])
    assert hf.json("locks") == []
    (hf.dir / "away").rename(hf.state / "store")
    until(lambda: hf.store_files("*.receipt"))


def test_a_log_that_is_gone_does_not_undo_a_success(hf):
    hf.write("actions: {a: {run: 'echo hello; rm .holdfast/store/logs/*.log'}}")
    hf("run")
    assert has(hf.job(), state="succeeded")


def test_looking_for_an_output_behind_a_link_does_not_make_it(hf):
    (hf.dir / "real").mkdir()
    (hf.dir / "data").symlink_to(hf.dir / "real")
    hf.write("actions: {a: {run: GATED, outputs: data/out}}")
    out = hf.write("", "real/out")
    crash(hf.start_gated("run"))
    hf.open_gate()
    until(lambda: hf.store_files("*.receipt"))
    out.unlink()
    hf("resume", code=1)
    assert list(out.parent.iterdir()) == []
