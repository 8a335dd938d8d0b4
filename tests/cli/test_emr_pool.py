"""Pooled clusters: the lease, and starting and ending them. Each lease costs a real 10 s."""

import re
import time

import pytest

from emr_double.server import apply_late, delay, lose_reply, refuse
from emr_harness import LOCK, lock_for, ours, skewed
from harness import crash, finish, has, until

CLUSTER = {"ReleaseLabel": "emr-7.5.0", "StepConcurrencyLevel": 2}
ONE = "actions: {a: {run: NOTED}}"


def waiting_for(hf):
    return (hf.runs() and hf.status()["jobs"][-1]["waiting_for"]) or ""


def test_one_pause_covers_all_clusters_and_a_chain_of_batches(hf, emr):
    clusters = [emr.service.add_pooled("etl", 2) for _ in range(3)]
    other = emr.service.add_pooled("other", 2)
    emr.write(
        hf,
        "actions: {a: {run: NOTED, for_each: {range: [1, 60]}}, b: {run: NOTED, needs: a}}",
        pool="etl",
    )
    hf("run")
    assert len(hf.lines("starts")) == 61
    assert all(cluster.steps and LOCK not in cluster.tags for cluster in clusters)
    assert (other.steps, emr.called("RunJobFlow")) == ([], [])
    tags = emr.called("AddTags")
    assert len(tags) == 3
    assert max(call.came for call in tags) < min(
        call.came for call in emr.called("AddJobFlowSteps")
    )
    for tag in tags:
        (lock,) = tag.request["Tags"]
        assert lock["Key"] == LOCK
        assert re.fullmatch(r"\S+ \d+\.\d{6}", lock["Value"])
        assert 55 <= float(lock["Value"].split()[1]) - tag.came <= 60
        first = next(s for s in emr.service.clusters[tag.request["ResourceId"]].steps)
        assert first.created >= tag.applied + 10


@pytest.mark.parametrize("skew", [-120, 120])
def test_a_lock_is_judged_and_written_by_emrs_clock(hf, emr, skew):
    cluster = emr.service.add_pooled("etl", 1)
    theirs = cluster.tags[LOCK] = lock_for("mr_job.1", 3)
    emr.write(hf, ONE, pool="etl")
    hf("run", env=skewed(skew))
    (tag,) = emr.called("AddTags")
    assert tag.came >= float(theirs.split()[1])
    assert 55 <= float(tag.request["Tags"][0]["Value"].split()[1]) - tag.came <= 60


def test_a_tag_that_is_overwritten_in_the_pause_is_a_lost_lease(hf, emr):
    cluster = emr.service.add_pooled("etl", 1)
    cluster.tags[LOCK] = "any other shape locks nothing"
    emr.write(hf, ONE, pool="etl")
    leader = hf.start("run")
    until(lambda: emr.called("AddTags") and emr.called("AddTags")[0].applied)
    theirs = cluster.tags[LOCK] = lock_for("rival", 60)
    until(lambda: "leased" in waiting_for(hf))
    leader.terminate()
    assert finish(leader) == 130
    assert (cluster.steps, cluster.tags[LOCK]) == ([], theirs)


def test_a_slow_tag_is_given_up_and_another_cluster_is_taken(hf, emr):
    clusters = [emr.service.add_pooled("etl", 1) for _ in range(2)]
    emr.write(hf, ONE, pool="etl")
    emr.next_faults["AddTags"] = [delay(6)]
    hf("run")
    slow = emr.called("AddTags")[0].request["ResourceId"]
    assert [bool(cluster.steps) for cluster in clusters] == [
        cluster.id != slow for cluster in clusters
    ]
    assert LOCK in emr.service.clusters[slow].tags


def test_a_tag_that_is_no_longer_ours_is_not_removed(hf, emr):
    emr.write(hf, "actions: {a: {run: GATED}}", pool="etl", cluster=CLUSTER)
    leader = hf.start_gated("run")
    (cluster,) = emr.clusters()
    theirs = cluster.tags[LOCK] = lock_for("rival", 60)
    described = time.time()
    until(lambda: time.time() > described + 1.5)
    hf.open_gate()
    assert finish(leader) == 0
    assert cluster.tags[LOCK] == theirs


def test_a_cluster_that_is_full_of_others_steps_is_not_joined(hf, emr):
    cluster = emr.service.add_pooled("etl", 2)
    theirs = emr.fill(cluster, 2)
    emr.write(hf, ONE, pool="etl")
    leader = hf.start("run")
    until(lambda: "busy" in waiting_for(hf))
    assert has(hf.job(), state="deferred", attempts=0)
    assert emr.called("AddTags") == []
    emr.finish(cluster, theirs[:1])
    assert finish(leader) == 0


def test_leaders_with_no_state_in_common_take_turns(emr, projects):
    cluster = emr.service.add_pooled("etl", 8)
    rivals = projects(3)
    for rival in rivals:
        emr.write(rival, "actions: {a: {run: 'true', for_each: [1, 2]}}", pool="etl")
    leaders = [
        rival.start("run", env=skewed(skew))
        for rival, skew in zip(rivals, (-120, 0, 120), strict=True)
    ]
    assert [finish(leader) for leader in leaders] == [0, 0, 0]
    assert len(cluster.steps) == 6
    changes = [c for c in emr.calls if c.operation in ("AddTags", "RemoveTags", "AddJobFlowSteps")]
    for before, call in zip(changes, changes[1:], strict=False):
        if call.operation == "AddJobFlowSteps":
            assert before.operation == "AddTags"
            assert call.applied >= before.applied + 10


def test_the_pool_grows_to_its_limit_and_each_cluster_is_born_leased_and_mortal(hf, emr):
    cluster = CLUSTER | {"Name": "nightly", "Tags": [{"Key": "team", "Value": "010"}]}
    emr.service.boot_time = 1
    emr.write(
        hf,
        "actions: {a: {run: GATED, for_each: {range: [1, 20]}}}",
        pool="etl",
        cluster=cluster,
        max_clusters=3,
        idle_timeout="5m",
    )
    leader = hf.start_gated("run", jobs=6)
    hf.open_gate()
    assert finish(leader) == 0
    assert len(hf.lines("starts")) == 20
    assert emr.called("AddTags") == []
    starts = [call.request for call in emr.called("RunJobFlow")]
    assert len(starts) == 3
    for start in starts:
        tags = {tag["Key"]: tag["Value"] for tag in start["Tags"]}
        assert has(tags, team="010", __mrjob_pool_name="etl")
        assert LOCK in tags
        assert re.fullmatch(
            rf"nightly \S+ pooling:[^,]+,etl,{tags['__mrjob_pool_hash']}", start["Name"]
        )
        assert has(start, AutoTerminationPolicy={"IdleTimeout": 300}, StepConcurrencyLevel=2)
    assert all(cluster.steps for cluster in emr.clusters())


def test_a_warm_cluster_is_joined_only_if_it_is_of_the_same_kind(hf, emr):
    emr.write(hf, ONE, pool="etl", cluster=CLUSTER, max_clusters=2)
    hf("run")
    hf("run")
    assert len(emr.clusters()) == 1
    emr.write(hf, ONE, pool="etl", cluster=CLUSTER | {"ReleaseLabel": "emr-7.6.0"}, max_clusters=2)
    hf("run")
    assert [len(cluster.steps) for cluster in emr.clusters()] == [2, 1]


@pytest.mark.parametrize("fault", [lose_reply, apply_late(2)], ids=["lost", "late"])
def test_a_start_whose_reply_is_lost_makes_one_cluster(hf, emr, fault):
    emr.service.listing_lag = 1
    emr.write(hf, ONE, pool="etl", cluster=CLUSTER, max_clusters=4)
    emr.next_faults["RunJobFlow"] = [fault]
    hf("run")
    assert len(emr.clusters()) == len(emr.called("RunJobFlow")) == 1


def test_a_cluster_whose_leader_dies_at_once_ends_itself(hf, emr):
    emr.service.boot_time = 1
    emr.write(hf, ONE, pool="etl", cluster=CLUSTER, idle_timeout="1m")
    leader = hf.start("run")
    (cluster,) = until(emr.clusters)
    crash(leader)
    until(lambda: cluster.state == "WAITING")
    cluster.idle_since -= 60
    until(lambda: cluster.state == "TERMINATED")
    assert has(cluster.tags, __mrjob_pool_name="etl")


def test_twenty_leaders_find_an_empty_pool_of_two(emr, projects):
    emr.service.listing_lag, emr.service.boot_time = 3, 1
    rivals = projects(20)
    for rival in rivals:
        emr.write(
            rival,
            "actions: {a: {run: 'true'}}",
            pool="etl",
            cluster=CLUSTER,
            max_clusters=2,
            poll_interval="1s",
        )
    for rival in rivals:
        rival.start("run")
    until(lambda: len(emr.clusters()) > 2)
    until(lambda: all(cluster.state == "TERMINATED" for cluster in emr.clusters()[2:]))
    until(lambda: sum(len(cluster.steps) for cluster in emr.clusters()) >= 3)
    assert [cluster for cluster in emr.clusters()[2:] if cluster.steps] == []
    assert not any(cluster.ending for cluster in emr.clusters()[:2])


@pytest.mark.parametrize(("code", "starts"), [("BOOTSTRAP_FAILURE", 1), ("INTERNAL_ERROR", 3)])
def test_a_cluster_that_never_comes_up_rejects_its_jobs(hf, emr, code, starts):
    emr.service.boot_failure = code
    emr.write(hf, ONE, pool="etl", cluster=CLUSTER)
    assert code in hf("run", code=1).err
    assert has(hf.job(), reason="rejected")
    assert len(emr.clusters()) == starts


@pytest.mark.parametrize("operation", ["ListClusters", "DescribeCluster", "AddTags", "RunJobFlow"])
def test_a_missing_right_rejects_the_job_and_is_named(hf, emr, operation):
    if operation == "RunJobFlow":
        emr.write(hf, ONE, pool="etl", cluster=CLUSTER)
    else:
        emr.service.add_pooled("etl", 1)
        emr.write(hf, ONE, pool="etl")
    emr.faults[operation] = refuse(
        "AccessDeniedException", f"not authorized to perform {operation}"
    )
    assert f"perform {operation}" in hf("run", code=1).err


def test_the_jobs_of_a_dead_cluster_go_to_a_new_one(hf, emr):
    emr.write(hf, "actions: {a: {run: GATED, for_each: [1, 2, 3, 4]}}", pool="etl", cluster=CLUSTER)
    leader = hf.start_gated("run", "--keep-going", "--job-store-timeout", "200ms", jobs=2)
    (first,) = emr.clusters()
    emr.end(first, "INSTANCE_FAILURE", "The primary node was terminated")
    until(lambda: len(hf.lines("starts")) == 4)
    hf.open_gate()
    assert finish(leader) == 1
    assert [(job["reason"], job["attempts"]) for job in hf.jobs().values()] == [("lost", 1)] * 2 + [
        (None, 1)
    ] * 2
    assert "primary node" in hf.jobs()["a[1]"]["message"]


def test_a_killed_leaders_steps_are_found_in_the_pool(hf, emr):
    emr.write(
        hf,
        "actions: {a: {run: GATED, for_each: {range: [1, 8]}}}",
        pool="etl",
        cluster=CLUSTER,
        max_clusters=2,
    )
    leader = hf.start_gated("run", jobs=4)
    until(lambda: sum(len(cluster.steps) for cluster in emr.clusters()) == 8)
    crash(leader)
    hf.open_gate()
    hf("resume")
    assert sorted(hf.lines("starts")) == list("12345678")
    assert sum(len(cluster.steps) for cluster in emr.clusters()) == 8


def test_pool_shows_leases_and_reap_ends_only_our_idle_unleased_clusters(hf, emr):
    mrjobs, idle, leased, busy, contested = (emr.service.add_pooled("etl", 1) for _ in range(5))
    for cluster in (idle, leased, busy, contested):
        cluster.tags["__holdfast_started_by"] = "holdfast.etl1.0"
    leased.tags[LOCK] = lock_for("mr_job.1", 60)
    emr.fill(busy, 3)
    emr.write(hf, ONE, pool="etl")
    shown = {cluster["id"]: cluster for cluster in hf.json("pool")}
    assert has(shown[busy.id], state="RUNNING", running=1, pending=2, lease=None)
    assert has(shown[leased.id]["lease"], holder="mr_job.1")
    assert "mr_job.1" in hf("pool").out

    reaper = hf.start("pool", "reap")
    until(lambda: LOCK in contested.tags)
    contested.tags[LOCK] = lock_for("mr_job.2", 60)
    assert finish(reaper) == 0
    assert [cluster for cluster in emr.clusters() if cluster.ending] == [idle]
    assert f"{contested.id} is kept: it is leased by mr_job.2" in reaper.out
    assert f"{mrjobs.id} is kept" in reaper.out
    assert emr.called("TerminateJobFlows")[0].came >= emr.called("AddTags")[0].applied + 10
    assert ours(idle) == []


def test_a_cluster_that_refuses_our_steps_costs_no_job_while_another_takes_them(hf, emr):
    closed, other = (emr.service.add_pooled("etl", 2) for _ in range(2))
    denial = refuse("AccessDeniedException", "not on this cluster")
    emr.faults["AddJobFlowSteps"] = (
        lambda call, apply: denial(call, apply)
        if call.request["JobFlowId"] == closed.id
        else apply()
    )
    emr.write(hf, "actions: {a: {run: NOTED, for_each: {range: [1, 30]}}}", pool="etl")
    hf("run")
    assert len(other.steps) == 30


def test_a_new_cluster_that_may_not_be_described_is_not_waited_for(hf, emr):
    emr.faults["DescribeCluster"] = refuse("AccessDeniedException", "not authorized")
    emr.write(hf, ONE, pool="etl", cluster=CLUSTER)
    assert "not authorized" in hf("run", code=1).err
