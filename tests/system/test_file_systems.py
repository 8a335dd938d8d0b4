"""Full disks, network file systems and containers. These need a mount namespace of their own."""

import contextlib
import subprocess

import pytest

from harness import crash, crash_everything, finish, has, until


@contextlib.contextmanager
def mounted(path, *command):
    path.mkdir()
    subprocess.run([*command, path], check=True)
    try:
        yield path
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


@pytest.fixture
def small_disk(hf):
    """The state directory, on 8 MB of its own."""
    with mounted(hf.state, "mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs") as path:
        yield path


@pytest.fixture
def network_disk(hf):
    """The state directory, on a file system whose locks may not reach other hosts."""
    (hf.dir / "export").mkdir()
    with mounted(hf.state, "bindfs", "--no-allow-other", hf.dir / "export") as path:
        yield path


def fill(disk):
    with contextlib.suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def on_host(name):
    return ["unshare", "--uts", "sh", "-c", f'hostname {name}; exec "$@"', "sh"]


def test_the_disk_fills_as_a_result_is_recorded(hf, small_disk):
    hf.write("actions: {a: {run: GATED}, b: {run: echo b >> starts, needs: a}}")
    leader = hf.start_gated("run")
    fill(small_disk)
    hf.open_gate()
    assert finish(leader) == 3
    assert str(small_disk) in leader.err
    assert "No space left on device" in leader.err
    assert "succeeded" not in leader.out + leader.err
    fill(small_disk)
    assert "No space left on device" in hf("resume", code=3).err
    assert hf.lines("starts") == ["a"]
    (small_disk / "filler").unlink()
    hf("resume")
    assert hf.lines("starts") == ["a", "b"]


def test_a_full_disk_loses_no_acknowledged_run_and_serve_goes_on(hf, small_disk):
    hf.write("params: {n: , pad: }\nactions: {a: {run: 'echo $n >> ran; sleep 0.01'}}")
    server = hf.start("serve", "--quiet")
    acknowledged = []
    refused = 0
    for n in range(150):
        if n % 50 == 10:
            fill(small_disk)
        if n % 50 == 40:
            (small_disk / "filler").unlink()
        # More than can fit in the pages that the ledger has to spare.
        pad = "x" * 100_000 * (20 <= n % 50 < 35)
        result = hf("submit", "-p", f"n={n}", "-p", f"pad={pad}", code=None)
        if result.returncode == 0:
            acknowledged.append(str(n))
        else:
            assert (result.returncode, result.out) == (3, "")
            assert "No space left on device" in result.err
            refused += 1
    assert refused > 0
    until(lambda: hf.states() == ["succeeded"] * len(acknowledged))
    assert hf.lines("ran") == acknowledged
    server.terminate()
    assert finish(server) == 0
    assert "waiting for room" in server.err


def test_an_output_that_cannot_be_looked_at_is_not_called_missing(hf):
    hf.write("actions: {a: {run: GATED, outputs: mount/out, retries: 1, retry_delay: 0}}")
    hf.write("data", "export/out")
    mount = hf.dir / "mount"
    mount.mkdir()
    uncached = "attr_timeout=0,entry_timeout=0"
    serve_files = ["bindfs", "-f", "--no-allow-other", "-o", uncached, hf.dir / "export", mount]
    with subprocess.Popen(serve_files) as file_server:
        try:
            until((mount / "out").exists)
            leader = hf.start_gated("run")
        finally:
            file_server.kill()
    try:
        hf.open_gate()
        assert finish(leader) == 3
        assert str(mount / "out") in leader.err
    finally:
        # Over the dead mount, so that the output is never seen to be absent.
        subprocess.run(
            ["mount", "--no-canonicalize", "--bind", hf.dir / "export", mount], check=True
        )
    hf("resume")
    assert has(hf.job(), state="succeeded", attempts=1)
    assert hf.lines("starts") == ["a"]
    for _ in range(2):
        subprocess.run(["umount", "--lazy", mount], check=True)


def test_state_on_a_network_file_system_serves_one_host_at_a_time(hf, network_disk):
    hf.write("actions: {a: {run: GATED}}")
    hf.prefix = on_host("login1")
    leader = hf.start_gated("run")
    hf("run", code=75)
    hf.prefix = on_host("login2")
    assert "Run this command on login1" in hf("run", code=3).err
    hf.open_gate()
    assert finish(leader) == 0
    hf("run")
    assert hf.states() == ["succeeded"] * 2


def test_a_job_on_another_host_is_unknown_until_it_is_assumed_dead(hf, network_disk):
    hf.write("actions: {a: {run: GATED}}")
    hf.write("0123456789abcdef\n", "boot_id")
    boot = 'mount --bind boot_id /proc/sys/kernel/random/boot_id; exec "$@"'
    hf.prefix = [*on_host("login1"), "unshare", "--mount", "sh", "-c", boot, "sh"]
    leader = hf.start_gated("run")
    crash_everything(leader)
    hf("status")
    hf.prefix = on_host("login2")
    hf("run", code=75)
    assert has(hf.job(), state="unknown")
    canceller = hf.start("cancel", 1)
    assert any("word from login1" in line for line in canceller.stderr)
    crash(canceller)
    hf("cancel", 1, "--assume-dead")
    assert hf.json("locks") == []


def test_a_job_in_another_container_is_waited_for(hf):
    hf.write("actions: {a: {run: GATED}}")
    crash(hf.start_gated("run"))
    hf.prefix = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
    hf("run", code=75)
    leader = hf.start("resume")
    until(lambda: hf.states() == ["running"])
    hf.open_gate()
    assert finish(leader) == 0
    assert has(hf.job(), attempts=1)


def test_an_orphaned_lock_file_that_cannot_be_deleted_blocks_nothing(hf):
    hf.write("actions: {a: {run: 'true'}}")
    orphan = hf.write("4182\na", "shared/etlv2_4182")
    subprocess.run(["mount", "--bind", orphan, orphan], check=True)
    hf("run", "--lock-dir", "shared")
    assert orphan.exists()
    subprocess.run(["umount", orphan], check=True)
