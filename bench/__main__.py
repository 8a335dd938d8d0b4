"""Runs the benchmarks named on the command line, or all of them."""

import sys
import tempfile
from pathlib import Path

from bench import emr, jobs, postgres, queue, slurm

BENCHMARKS = {
    "jobs": jobs.figures,
    "reuse": jobs.reuse_figures,
    "queue": queue.figures,
    "postgres": postgres.figures,
    "emr": emr.figures,
    "slurm": slurm.figures,
}

names = sys.argv[1:] or list(BENCHMARKS)
if not set(names) <= set(BENCHMARKS):
    sys.exit(f"usage: script/bench [{'] ['.join(BENCHMARKS)}]")
# Under build/, since /tmp may be in memory, where a sync is free.
with tempfile.TemporaryDirectory(dir="build") as scratch:
    for name in names:
        for figure in BENCHMARKS[name](Path(scratch).resolve()):
            print(figure, flush=True)
