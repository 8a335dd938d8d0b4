"""A batch on warm pooled clusters of the EMR double, under its rate limits."""

import os
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from bench.measure import BINARY, expect, new_project
from emr_double.server import Call, Server
from emr_double.service import Service

JOBS = 1000
CLUSTERS = 4
SLOTS = 4
PIPELINE = f"""
executors:
  pooled: {{type: emr, pool: etl, job_store: store}}
actions:
  job:
    executor: pooled
    for_each: {{range: [1, {JOBS}]}}
    run: sleep "1.$((item % 10))"; echo "$item" >> "$DONE"
"""


def _pauses(calls: list[Call]) -> int:
    """The stretches of time in which a lease was being waited for. An extension is none."""
    expiries: dict[str, float] = {}
    pauses, paused_until = 0, 0.0
    for call in calls:
        cluster = call.request.get("ResourceId", "")
        if call.operation == "RemoveTags":
            expiries.pop(cluster, None)
        elif call.operation == "AddTags":
            if expiries.get(cluster, 0) < call.came:
                pauses += call.came > paused_until
                paused_until = call.came + 10
            expiries[cluster] = float(call.request["Tags"][0]["Value"].split()[1])
    return pauses


def figures(scratch: Path) -> Iterator[str]:
    project = new_project(scratch, PIPELINE)
    service = Service(project / "nodes", {"PATH": "/usr/bin:/bin", "DONE": str(project / "done")})
    clusters = [service.add_pooled("etl", SLOTS) for _ in range(CLUSTERS)]
    server = Server(service)
    server.start()
    try:
        environment = {"PATH": os.environ["PATH"], **server.settings()}
        subprocess.run([BINARY, "run", "--quiet"], cwd=project, env=environment, check=True)
    finally:
        server.stop()
    done = sorted(map(int, (project / "done").read_text().split()))
    expect(done == list(range(1, JOBS + 1)), "each job once")

    # Jobs wait until the last of them starts.
    spans = [(step.started or 0, step.ended or 0) for cluster in clusters for step in cluster.steps]
    first, last = min(start for start, _ in spans), max(start for start, _ in spans)
    busy = sum(min(end, last) - start for start, end in spans) / (last - first) / CLUSTERS / SLOTS
    counts = Counter(call.operation for call in server.calls)
    yield f"{JOBS:,} jobs on {CLUSTERS} warm clusters of {SLOTS} slots, in {last - first:.0f} s:"
    yield f"  {len(server.calls) / JOBS:.3f} EMR calls a job: {dict(counts)}"
    yield f"  {sum(call.refusal is not None for call in server.calls)} refused or throttled"
    yield f"  {_pauses(server.calls)} pause for leases"
    yield f"  slots {busy:.1%} busy while jobs waited"
