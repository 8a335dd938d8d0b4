"""Many small jobs, beside ninja."""

import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.measure import BINARY, Memory, expect, median_of, new_project, timed

HOLDFAST = (BINARY, "run", "-j", "2", "--quiet")
NINJA = ("ninja", "-j", "2")


@dataclass
class Shape:
    name: str
    jobs: int
    rounds: int
    pipeline: str
    ninja_file: str


def side_by_side(jobs: int, rounds: int, script: bool = False) -> Shape:
    run = 'touch "out/$item"' if script else '[touch, "out/${item}"]'
    command = "bash -euo pipefail -c 'touch $out'" if script else "touch $out"
    return Shape(
        f"{jobs:,} side by side{', as scripts' if script else ''}",
        jobs,
        rounds,
        f"actions:\n  touch:\n    for_each: {{range: [1, {jobs}]}}\n"
        f'    run: {run}\n    outputs: ["out/${{item}}"]\n',
        f"rule touch\n  command = {command}\n"
        + "".join(f"build out/{n}: touch\n" for n in range(1, jobs + 1)),
    )


def chain(jobs: int, rounds: int) -> Shape:
    pipeline = "actions:\n"
    ninja_file = "rule touch\n  command = touch $out\n"
    for n in range(jobs):
        needs = f", needs: a{n - 1}" if n else ""
        pipeline += f"  a{n}: {{run: [touch, out/{n}], outputs: out/{n}{needs}}}\n"
        ninja_file += f"build out/{n}: touch {f'out/{n - 1}' if n else ''}\n"
    return Shape(f"a chain of {jobs:,}", jobs, rounds, pipeline, ninja_file)


def prepare(scratch: Path, shape: Shape) -> Path:
    directory = new_project(scratch, shape.pipeline)
    (directory / "build.ninja").write_text(shape.ninja_file)
    return directory


def compare(scratch: Path, shape: Shape) -> str:
    seconds: dict[tuple[str, ...], list[float]] = {HOLDFAST: [], NINJA: []}
    for round_ in range(shape.rounds):
        for command in (HOLDFAST, NINJA) if round_ % 2 else (NINJA, HOLDFAST):
            directory = prepare(scratch, shape)
            seconds[command].append(timed(directory, *command))
            expect(len(os.listdir(directory / "out")) == shape.jobs, command[0])
    ours, theirs = (statistics.median(seconds[command]) for command in (HOLDFAST, NINJA))
    return f"{shape.name}: holdfast {ours:.3f} s, ninja {theirs:.3f} s, ratio {ours / theirs:.2f}"


def memory(scratch: Path, shape: Shape) -> str:
    peak = Memory()
    with subprocess.Popen(HOLDFAST, cwd=prepare(scratch, shape)) as leader:
        while leader.poll() is None:
            peak.sample(leader.pid)
            time.sleep(0.02)
    expect(leader.returncode == 0, "holdfast run")
    return f"{shape.name}: {peak.total_mb():.1f} MB for the leader and the worker together"


def all_reused(scratch: Path, jobs: int) -> str:
    shape = side_by_side(jobs, 5)
    directory = new_project(scratch, shape.pipeline + "    reuse: true\n")
    timed(directory, *HOLDFAST)
    seconds = median_of(shape.rounds, lambda: timed(directory, BINARY, "run"))
    last = subprocess.check_output([BINARY, "status", "last"], cwd=directory, text=True)
    expect(f"{jobs} jobs reused" in last, "reuse")
    return f"{jobs:,} jobs, all reused: {seconds:.3f} s"


def reuse_figures(scratch: Path) -> Iterator[str]:
    for jobs in (2000, 100_000):
        yield all_reused(scratch, jobs)


def figures(scratch: Path) -> Iterator[str]:
    wide = side_by_side(2000, 7)
    for shape in (wide, side_by_side(2000, 3, script=True), chain(1000, 5), side_by_side(1, 21)):
        yield compare(scratch, shape)
    yield memory(scratch, wide)
