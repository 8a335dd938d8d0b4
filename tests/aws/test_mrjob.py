"""Sharing a pool with the real mrjob."""

import threading
import time

from mrjob.pool import (
    _attempt_to_lock_cluster,
    _attempt_to_unlock_cluster,
    _parse_cluster_lock,
    _parse_cluster_name_suffix,
)
from peers import client

from emr_harness import LOCK, skewed
from harness import finish, until

HOLD = 3


def test_holdfast_and_mrjob_never_hold_one_lease_together(emr, projects):
    clusters = [emr.service.add_pooled("etl", 8) for _ in range(2)]
    mrjobs_terms = []

    def mrjob(key):
        api = client("emr", emr.url, emr.access_key)
        while True:
            for cluster in clusters:
                if _attempt_to_lock_cluster(api, cluster.id, key):
                    began = time.time()
                    time.sleep(HOLD)
                    mrjobs_terms.append((cluster.id, began, time.time()))
                    _attempt_to_unlock_cluster(api, cluster.id)
                    return
            time.sleep(0.1)

    rivals = projects(4)
    for rival in rivals:
        emr.write(rival, "actions: {a: {run: 'sleep 1'}, b: {run: 'true', needs: a}}", pool="etl")
    threads = [threading.Thread(target=mrjob, args=(f"mr_job.{n}",), daemon=True) for n in range(3)]

    # All see both clusters unlocked, and the first tags land together.
    gate = time.time() + 2.5
    emr.faults["AddTags"] = lambda _, apply: time.sleep(max(0, gate - time.time())) or apply()
    for thread in threads:
        thread.start()
    leaders = [
        rival.start("run", env=skewed(skew))
        for rival, skew in zip(rivals, (0, 0, -120, 120), strict=True)
    ]
    assert [finish(leader) for leader in leaders] == [0] * 4
    until(lambda: len(mrjobs_terms) == 3)

    # A leader uses its lease from its first step on a cluster to its last.
    uses = {}
    for cluster in clusters:
        for step in cluster.steps:
            uses.setdefault((cluster.id, step.words[-1].split("-")[0]), []).append(step.created)
    terms = mrjobs_terms + [
        (cluster, min(times), max(times)) for (cluster, _), times in uses.items()
    ]
    assert len(terms) == 7
    terms.sort()
    for (cluster, _, ended), (next_cluster, began, _) in zip(terms, terms[1:], strict=False):
        assert cluster != next_cluster or began >= ended + 10
    assert len(emr.called("AddTags")) > len(terms), "nobody had to compete"


def test_mrjob_reads_the_name_and_lock_of_a_cluster_that_we_start(hf, emr):
    cluster = {
        "ReleaseLabel": "emr-7.5.0",
        "Applications": [{"Name": "Spark"}],
        "Configurations": [
            {"Classification": "spark-defaults", "Properties": {"a": 4, "Enabled": True}}
        ],
        "Instances": {
            "InstanceGroups": [
                {
                    "InstanceRole": "MASTER",
                    "InstanceType": "m6g.xlarge",
                    "InstanceCount": 1,
                    "BidPrice": 0.10,
                }
            ]
        },
        "StepConcurrencyLevel": 2,
        "VisibleToAllUsers": "yes",
    }
    emr.write(
        hf, "actions: {a: {run: GATED, for_each: {range: [1, 4]}}}", pool="etl", cluster=cluster
    )
    leader = hf.start_gated("run")
    (started,) = emr.clusters()
    assert _parse_cluster_name_suffix(started.name)["pool_name"] == "etl"
    assert _parse_cluster_lock(started.tags[LOCK])[1] > time.time()
    assert not _attempt_to_lock_cluster(
        client("emr", emr.url, emr.access_key), started.id, "mr_job"
    )
    leader.terminate()
    assert finish(leader) == 130
    hf("pool", "reap")
    assert started.state == "TERMINATED"
    assert len({call.operation for call in emr.calls}) == 9
