"""Random faults in every call to EMR, and a leader that is killed again and again."""

import random
import time

import pytest

from emr_double.server import apply_late, delay, lose_reply, refuse
from harness import crash, until

JOBS = 120
FAULTS = [
    lose_reply,
    apply_late(1),
    apply_late(6),
    delay(0.5),
    refuse("ThrottlingException", "Rate exceeded"),
    refuse("InternalServerError", "Try later", 500),
]


@pytest.mark.parametrize("seed", [1, 2])
def test_each_job_runs_once_with_one_attempt(hf, emr, seed):
    luck = random.Random(seed)

    def mishap(call, apply):
        return luck.choice(FAULTS)(call, apply) if luck.random() < 0.4 else apply()

    emr.faults = dict.fromkeys(["AddJobFlowSteps", "ListSteps", "DescribeCluster"], mishap)
    emr.standing(
        hf,
        f"""
        actions:
          a:
            for_each: {{range: [1, {JOBS}]}}
            concurrency: 24
            pack: {seed}
            run: 'echo "$item" >> "$HERE/starts"; sleep 0.2'
    """,
        slots=6,
    )
    hf("submit")
    for _ in range(12):
        server = hf.start("serve")
        time.sleep(luck.uniform(0.1, 2))
        crash(server)
    emr.faults = {}
    hf("serve", "--until-idle")
    until(lambda: not emr.clusters()[0].active())
    assert sorted(map(int, hf.lines("starts"))) == list(range(1, JOBS + 1))
    assert {(job["state"], job["attempts"]) for job in hf.jobs().values()} == {("succeeded", 1)}
