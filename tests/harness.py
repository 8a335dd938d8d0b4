"""Drives the real binary in a directory of its own."""

import json
import os
import signal
import subprocess
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BINARY = ROOT / "build" / "holdfast"
PATIENCE = 180

# Whatever a test forgets, nothing reaches AWS.
NO_AWS = {
    "AWS_ENDPOINT_URL": "http://127.0.0.1:1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_CONFIG_FILE": "/dev/null",
    "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
}

# Root passes every check of permissions, unless it gives that up.
AS_ORDINARY_USER = (
    ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.getuid() == 0 else []
)

# Notes its start, and runs until the test opens the gate, or has gone.
GATED = (
    'echo "$HOLDFAST_ACTION" >> starts; until [ -e gate ] || [ ! -e starts ]; do sleep 0.02; done'
)


def until(condition):
    """Waits until `condition()` is true, and returns it."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return result


def fake_clock(setting):
    """The environment for a command whose wall clock libfaketime sets so."""
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketime.so.1")
    return {
        "LD_PRELOAD": str(library),
        "FAKETIME": setting,
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "NO_FAKE_STAT": "1",
    }


def starting_at(utc):
    return fake_clock(f"@{utc}") | {"TZ": "UTC"}


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def children(pid):
    try:
        return [
            int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        ]
    except (FileNotFoundError, ProcessLookupError):
        return []


def kill(pid, number=signal.SIGKILL):
    os.kill(pid, number)
    until(lambda: not alive(pid))


def finish(process):
    """Waits for a background command, and returns its exit code."""
    process.out, process.err = process.communicate(timeout=PATIENCE)
    return process.returncode


def crash(process):
    process.kill()
    finish(process)


def crash_everything(leader):
    (worker,) = children(leader.pid)
    jobs = children(worker)
    crash(leader)
    kill(worker)
    for job in jobs:
        os.killpg(job, signal.SIGKILL)
        until(lambda job=job: not alive(job))


class Project:
    def __init__(self, directory):
        self.dir = directory
        self.dir.mkdir(exist_ok=True)
        self.state = directory / ".holdfast"
        self.env = NO_AWS | {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("HOLDFAST_", "AWS_")) and not name.lower().endswith("_proxy")
        }
        self.prefix = []
        self.background = []

    def write(self, text, name="holdfast.yaml"):
        """Writes a file. In text, GATED stands for the script of that name."""
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(text, str):
            text = textwrap.dedent(text).lstrip("\n").replace("GATED", json.dumps(GATED)).encode()
        path.write_bytes(text)
        return path

    def lines(self, name):
        path = self.dir / name
        return path.read_text().splitlines() if path.exists() else []

    def open_gate(self):
        self.write("", "gate")

    def start(self, *args, env=None, **options):
        process = subprocess.Popen(
            [*self.prefix, BINARY, *map(str, args)],
            env=self.env | (env or {}),
            **{
                "cwd": self.dir,
                "stdin": subprocess.DEVNULL,
                "stdout": subprocess.PIPE,
                "stderr": subprocess.PIPE,
                "text": True,
                "errors": "replace",
            }
            | options,
        )
        self.background = [p for p in self.background if p.returncode is None] + [process]
        return process

    def start_gated(self, *args, jobs=1, **options):
        """Starts a command, and returns once `jobs` more gated jobs are running."""
        before = len(self.lines("starts"))
        process = self.start(*args, **options)
        until(lambda: len(self.lines("starts")) >= before + jobs)
        return process

    def __call__(self, *args, code=0, feed=None, **options):
        """Runs a command, which must exit with `code` unless that is None."""
        process = self.start(*args, stdin=subprocess.PIPE, **options)
        process.out, process.err = process.communicate(feed, timeout=PATIENCE)
        assert code in (None, process.returncode), (process.returncode, process.out, process.err)
        return process

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).out)

    def status(self, run="last"):
        return self.json("status", run)

    def runs(self):
        return self.json("status", "--limit", 0)

    def states(self):
        """The state of each run, oldest first."""
        return [run["state"] for run in reversed(self.runs())]

    def jobs(self, run="last"):
        """By "action" or "action[item]"."""
        return {
            job["action"] + (f"[{job['item']}]" if job["item"] else ""): job
            for job in self.status(run)["jobs"]
        }

    def job(self, run="last"):
        (only,) = self.status(run)["jobs"]
        return only

    def ran(self, run="last"):
        """The jobs that had an attempt."""
        return sorted(name for name, job in self.jobs(run).items() if job["attempts"])

    def stored(self, *others):
        """Every byte in the state directory, and in these."""
        files = [path for root in (self.state, *others) for path in root.rglob("*")]
        return b"".join(path.read_bytes() for path in files if path.is_file())

    def store_files(self, pattern="*"):
        files = (self.state / "store").glob(f"*/{pattern}")
        return sorted(path for path in files if path.name != "store.claim")

    def close(self):
        self.open_gate()
        for process in self.background:
            if process.returncode is None:
                crash(process)


def has(record, **expected):
    """For `assert has(job, state="failed")`; shows the whole record if it fails."""
    assert {key: record[key] for key in expected} == expected, record
    return True


def most_at_once(lines):
    """The deepest overlap in a log of "+" for each start and "-" for each end."""
    depth = most = 0
    for line in lines:
        depth += 1 if line.startswith("+") else -1
        most = max(most, depth)
    return most
