"""Short jobs on a real Slurm of 8 CPUs, with its default scheduler settings."""

import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from bench.measure import BINARY, expect, new_project
from bench.slurm_cluster import Slurm

FEW, MANY = 100, 1000
PACK = 13


def _holdfast(scratch: Path, slurm: Slurm, jobs: int, pack: int) -> float:
    project = new_project(
        scratch,
        "executors: {hpc: {type: slurm}}\n"
        f"actions: {{job: {{executor: hpc, for_each: {{range: [1, {jobs}]}}, pack: {pack},"
        ' run: [touch, "out/${item}"], outputs: ["out/${item}"]}}',
    )
    start = time.perf_counter()
    subprocess.run([BINARY, "run", "--quiet"], cwd=project, env=slurm.settings, check=True)
    seconds = time.perf_counter() - start
    expect(len(list((project / "out").iterdir())) == jobs, "an output for each job")
    return seconds


def _one_sbatch_each(scratch: Path, slurm: Slurm) -> float:
    out = new_project(scratch, "") / "out"
    out.mkdir()
    start = time.perf_counter()
    for job in range(FEW):
        slurm("sbatch", "--output=/dev/null", f"--chdir={out}", f"--wrap=touch {job}")
    while len(list(out.iterdir())) < FEW:
        time.sleep(0.05)
    return time.perf_counter() - start


def figures(scratch: Path) -> Iterator[str]:
    slurm = Slurm()
    try:
        alone = _one_sbatch_each(scratch, slurm)
        packed = _holdfast(scratch, slurm, FEW, PACK)
        yield f"{FEW} jobs, one sbatch each: {alone:.1f} s"
        yield f"  with pack {PACK}: {packed:.1f} s, {alone / packed:.1f}x faster"
        before = len(slurm.commands())
        seconds = _holdfast(scratch, slurm, MANY, 1)
        counts = Counter(line.split()[0] for line in slurm.commands()[before:])
        yield f"{MANY:,} jobs with no pack: {seconds:.0f} s"
        yield f"  {counts.total() / MANY:.3f} Slurm commands a job: {dict(counts)}"
    finally:
        slurm.stop()
