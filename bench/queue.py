"""`submit`, `serve` and `status`, with a short queue and a long one."""

import contextlib
import json
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.measure import BINARY, Memory, expect, median_of, new_project, timed

PIPELINE = """
params: {n: 0}
actions:
  shared: {run: [touch, "out/${n}"], outputs: ["out/${n}"]}
  own: {run: [touch, "out/${n}"], outputs: ["out/${n}"], locks: ["own-${n}"]}
  signal: {run: [cat, fifo]}
"""
SERVED = 4000


@contextlib.contextmanager
def serving(directory: Path, *options: str) -> Iterator[int]:
    command = [BINARY, "serve", "-j", "2", "--quiet", *options]
    with subprocess.Popen(command, cwd=directory) as server:
        try:
            yield server.pid
        finally:
            server.terminate()


def submit_batch(directory: Path, target: str, runs: int) -> float:
    with (directory / "batch").open("w") as batch:
        for n in range(runs):
            print(json.dumps({"key": f"import/{n}", "params": {"n": n}}), file=batch)
    seconds = timed(directory, BINARY, "submit", target, "--batch", "batch")
    newest = subprocess.check_output([BINARY, "status", "last", "--json"], cwd=directory)
    expect(json.loads(newest)["id"] == runs, "submit --batch")
    return seconds


def with_backlog(scratch: Path, target: str, runs: int) -> str:
    directory = new_project(scratch, PIPELINE)
    submitting = submit_batch(directory, target, runs)
    one = median_of(21, lambda: timed(directory, BINARY, "submit", target))
    status = median_of(21, lambda: timed(directory, BINARY, "status"))
    peak = Memory()
    start = time.perf_counter()
    with serving(directory) as server:
        while not (directory / "out" / str(SERVED)).exists():
            time.sleep(0.01)
        rate = SERVED / (time.perf_counter() - start)
        peak.sample(server)
    expect(len(os.listdir(directory / "out")) >= SERVED, "serve")
    return (
        f"{runs:,} queued, {target} lock: batch {runs / submitting:,.0f} runs/s, "
        f"submit {one * 1000:.1f} ms, status {status * 1000:.1f} ms, "
        f"serve {rate:,.0f} runs/s in {peak.total_mb():.1f} MB"
    )


def latency(scratch: Path) -> str:
    directory = new_project(scratch, PIPELINE)
    os.mkfifo(directory / "fifo")

    def once() -> float:
        time.sleep(0.1)
        start = time.perf_counter()
        command = [BINARY, "submit", "signal"]
        # Opening a FIFO returns when the job has opened its other end.
        with (
            subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL),
            (directory / "fifo").open("w"),
        ):
            return time.perf_counter() - start

    with serving(directory):
        return f"from submit to the job's start: {median_of(21, once) * 1000:.1f} ms"


def figures(scratch: Path) -> Iterator[str]:
    yield latency(scratch)
    for target in ("shared", "own"):
        for runs in (10_000, 1_000_000):
            yield with_backlog(scratch, target, runs)
