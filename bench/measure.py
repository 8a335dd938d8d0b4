"""Timing commands, and reading what they cost."""

import contextlib
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

BINARY = str(Path(__file__).resolve().parent.parent / "build" / "holdfast")


def timed(directory: Path, *command: str) -> float:
    """Seconds that a command takes. It must succeed."""
    start = time.perf_counter()
    subprocess.run(command, cwd=directory, check=True, capture_output=True)
    return time.perf_counter() - start


def median_of(times: int, measure: Callable[[], float]) -> float:
    return statistics.median(measure() for _ in range(times))


@dataclass
class Memory:
    """The peak resident memory of a leader and of its worker, from samples while they run."""

    leader_mb: float = 0
    worker_mb: float = 0

    def sample(self, leader: int) -> None:
        with contextlib.suppress(OSError, IndexError):
            self.leader_mb = max(self.leader_mb, _peak_mb(leader))
            worker = Path(f"/proc/{leader}/task/{leader}/children").read_text().split()[0]
            self.worker_mb = max(self.worker_mb, _peak_mb(int(worker)))

    def total_mb(self) -> float:
        return self.leader_mb + self.worker_mb


def _peak_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def new_project(parent: Path, pipeline: str) -> Path:
    directory = parent / str(len(os.listdir(parent)))
    directory.mkdir()
    (directory / "holdfast.yaml").write_text(pipeline)
    return directory


def expect(condition: bool, what: str) -> None:
    if not condition:
        raise SystemExit(f"the work was not done: {what}")
