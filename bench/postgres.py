"""A ledger in PostgreSQL, on loopback, beside one in SQLite."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.jobs import HOLDFAST, side_by_side
from bench.measure import BINARY, expect, median_of, new_project, timed
from bench.postgres_server import Postgres
from bench.queue import serving, submit_batch

PIPELINE = """
params: {n: 0}
defaults: {locks: []}
actions:
  skipped: {run: "true", enabled: false}
  echo: {test: {echo: hello}}
  locked: {test: {echo: hello}, locks: ["own-${n}"]}
  first: {run: echo >> first; sleep 1}
  second: {needs: first, run: touch second}
"""
RUNS = 20_000
SLOTS = "256"


def project(scratch: Path, pipeline: str, server: Postgres | None) -> Path:
    directory = new_project(scratch, pipeline)
    if server:
        url = server.url(server.new_database())
        (directory / "holdfast.ini").write_text(f"[etl]\nledger = {url}\n")
    timed(directory, BINARY, "gc")
    return directory


def through_the_queue(scratch: Path, target: str, server: Postgres | None) -> str:
    directory = project(scratch, PIPELINE, server)
    submitting = submit_batch(directory, target, RUNS)
    seconds = timed(directory, BINARY, "serve", "--until-idle", "--quiet", "-j", SLOTS)
    done = [BINARY, "status", "--state", "succeeded", "--limit", "0"]
    expect(subprocess.check_output(done, cwd=directory).count(b"\n") == RUNS + 1, "serve")
    return f"batch {RUNS / submitting:,.0f} and serve {RUNS / seconds:,.0f} runs/s"


def commands(scratch: Path, server: Postgres | None) -> str:
    directory = project(scratch, side_by_side(2000, 1).pipeline, server)
    run = timed(directory, *HOLDFAST)
    status = median_of(11, lambda: timed(directory, BINARY, "status", "1"))
    submit = median_of(21, lambda: timed(directory, BINARY, "submit"))
    return f"run {run:.2f} s, status {status * 1000:.0f} ms, submit {submit * 1000:.1f} ms"


def failover(scratch: Path, server: Postgres, fault: signal.Signals, elsewhere: bool) -> float:
    """From the fault of a server to the start of its run's next job under another."""
    directory = project(scratch, PIPELINE, server)
    timed(directory, BINARY, "submit", "second")
    with serving(directory) as first:
        while not (directory / "first").exists():
            time.sleep(0.01)
        with serving(directory, *(["--state-dir", "other"] if elsewhere else [])):
            start = time.perf_counter()
            os.kill(first, fault)
            while not (directory / "second").exists():
                time.sleep(0.01)
            seconds = time.perf_counter() - start
            os.kill(first, signal.SIGKILL)
    expect((directory / "first").read_text() == "\n", "one start of the first job")
    return seconds


def figures(scratch: Path) -> Iterator[str]:
    server = Postgres(scratch)
    try:
        for name, ledger in (("PostgreSQL", server), ("SQLite", None)):
            for target in ("skipped", "echo", "locked"):
                yield f"{name}, {target}: {through_the_queue(scratch, target, ledger)}"
            yield f"{name}, 2,000 jobs: {commands(scratch, ledger)}"
        for fault in (signal.SIGKILL, signal.SIGSTOP):
            for elsewhere in (False, True):
                seconds = failover(scratch, server, fault, elsewhere)
                where = "another" if elsewhere else "the same"
                yield f"failover after {fault.name}, to {where} state directory: {seconds:.1f} s"
    finally:
        server.remove()
