"""A standing EMR cluster: steps, their limit, and every way in which a call can go wrong."""

import json
import shutil
import time

import pytest

from emr_double.server import apply_late, lose_reply, refuse
from emr_harness import GATE, ours
from harness import crash, finish, has, until

THROTTLE = refuse("ThrottlingException", "Rate exceeded")
OUTAGE = refuse("InternalServerError", "Try later", 500)


def numbered(count, **keys):
    action = {"run": "NOTED", "for_each": {"range": [1, count]}} | keys
    return "actions: {a: " + json.dumps(action).replace('"NOTED"', "NOTED") + "}"


def each_ran_once(hf, count, in_order=False):
    starts = [int(line) for line in hf.lines("starts")]
    assert (starts if in_order else sorted(starts)) == list(range(1, count + 1))
    assert {(job["state"], job["attempts"]) for job in hf.jobs().values()} == {("succeeded", 1)}


def test_a_pipeline_goes_from_here_to_the_cluster_and_back(hf, emr):
    hf.write("#!/bin/sh\ncat data/in.txt up.txt", "jobs/show it.sh").chmod(0o755)
    hf.write("up\n", "../up.txt")
    cluster = emr.standing(
        hf,
        """
        params: {word: }
        actions:
          make: {run: 'echo made > data/in.txt', outputs: data/in.txt, executor: local}
          use:
            needs: make
            run: '"jobs/show it.sh"; echo "$word $EMR_CLUSTER_ID ${LEADERS:-unset}"; touch out'
            files: [jobs/show it.sh, data/in.txt, ../up.txt]
            outputs: out
          after: {run: touch after, needs: use, executor: local}
    """,
    )
    hf("run", "-p", "word=$(touch pwned); 'é'", env={"LEADERS": "secret"})
    assert hf("logs", 1, "use").out == f"made\nup\n$(touch pwned); 'é' {cluster.id} unset\n"
    assert (hf.dir / "after").exists()
    assert "pwned" not in json.dumps([call.request for call in emr.calls])
    assert len(cluster.steps) == 1
    assert emr.store_files() == []
    assert hf.json("gc", "--older-than", 0) == {"runs": 1, "files": 4}


def test_a_missing_file_fails_only_its_job(hf, emr):
    emr.standing(hf, "actions: {a: {run: NOTED, files: nowhere.jar, retries: 2}, b: {run: NOTED}}")
    assert "nowhere.jar" in hf("run", "--keep-going", code=1).err
    assert has(hf.jobs()["a"], reason="rejected")
    assert hf.lines("starts") == ["b"]


def test_a_burst_meets_both_limits_and_all_finish_in_order(hf, emr):
    emr.service.rate_limits = True
    cluster = emr.standing(hf, numbered(300), slots=1, poll_interval="5s")
    hf("run")
    each_ran_once(hf, 300, in_order=True)
    assert len(cluster.steps) == 300
    assert len(emr.called("AddJobFlowSteps")) <= 3
    assert [call.refusal for call in emr.calls if call.refusal] == []


def test_a_full_cluster_is_a_deferral_and_is_probed_once_for_all(hf, emr):
    cluster = emr.standing(hf, numbered(20), slots=1)
    theirs = emr.fill(cluster, 256)
    leader = hf.start("run", "--requeue-delay", "1s")
    until(lambda: len(emr.called("AddJobFlowSteps")) >= 3)
    assert [len(call.request["Steps"]) for call in emr.called("AddJobFlowSteps")][:3] == [20, 1, 1]
    job = hf.jobs()["a[20]"]
    assert has(job, state="deferred", attempts=0)
    until(lambda: "256 active steps" in (hf.jobs()["a[20]"]["waiting_for"] or ""))
    emr.finish(cluster, theirs)
    assert finish(leader) == 0
    each_ran_once(hf, 20, in_order=True)


def test_what_fits_on_a_nearly_full_cluster_goes_at_once(hf, emr):
    cluster = emr.standing(hf, numbered(20))
    theirs = emr.fill(cluster, 250)
    leader = hf.start("run")
    until(lambda: len(ours(cluster)) == 6)
    until(lambda: hf.jobs()["a[7]"]["state"] == "deferred")
    assert has(hf.jobs()["a[6]"], state="submitted", deferrals=0)
    emr.finish(cluster, theirs)
    assert finish(leader) == 0
    each_ran_once(hf, 20)


def test_throttling_is_another_deferral(hf, emr):
    emr.standing(hf, numbered(5), slots=1)
    emr.next_faults["AddJobFlowSteps"] = [THROTTLE, THROTTLE]
    said = hf("run").err
    assert "to stop throttling" in said
    assert "room" not in said
    each_ran_once(hf, 5, in_order=True)
    assert has(hf.jobs()["a[1]"], deferrals=2, version=1)


@pytest.mark.parametrize(
    ("code", "message"),
    [("AccessDeniedException", "not authorized"), ("ValidationException", "1 validation error")],
)
def test_a_real_refusal_is_a_rejection_in_emrs_words(hf, emr, code, message):
    emr.standing(hf, "actions: {a: {run: NOTED, retries: 3}}")
    emr.faults["AddJobFlowSteps"] = refuse(code, message)
    assert f"{code}: {message}" in hf("run", code=1).err
    assert has(hf.job(), reason="rejected")
    assert len(emr.called("AddJobFlowSteps")) == 1


def test_an_outage_makes_jobs_wait(hf, emr):
    emr.standing(hf, numbered(3))
    leader = hf.start("run", env={"AWS_ENDPOINT_URL_EMR": "http://127.0.0.1:1"})
    until(lambda: hf.runs() and "EMR to answer" in (hf.jobs()["a[3]"]["waiting_for"] or ""))
    crash(leader)
    hf("resume")
    each_ran_once(hf, 3)


def test_steps_whose_reply_is_lost_are_found_and_not_sent_again(hf, emr):
    cluster = emr.standing(hf, "actions: {a: {run: GATED, for_each: [1, 2, 3, 4]}}")
    # The poll leaves a connection open, on which libcurl would send the request again by itself.
    emr.next_faults["AddJobFlowSteps"] = [THROTTLE, lose_reply]
    leader = hf.start_gated("run", jobs=2)
    until(lambda: hf.jobs()["a[4]"]["state"] == "submitted")
    hf.open_gate()
    assert finish(leader) == 0
    each_ran_once(hf, 4)
    assert len(cluster.steps) == 4


@pytest.mark.parametrize("late", [3, 18])
def test_a_request_that_lands_late_runs_nothing_twice(hf, emr, late):
    cluster = emr.standing(hf, "actions: {a: {run: GATED, for_each: [1, 2]}}", slots=4)
    emr.next_faults["AddJobFlowSteps"] = [apply_late(late)]
    leader = hf.start_gated("run", jobs=2)
    if late > 15:
        until(lambda: [step.state for step in cluster.steps[2:]] == ["FAILED", "FAILED"])
    hf.open_gate()
    assert finish(leader) == 0
    each_ran_once(hf, 2)
    assert len(cluster.steps) == (4 if late > 15 else 2)


def test_a_killed_leaders_steps_are_adopted(hf, emr):
    cluster = emr.standing(hf, "actions: {a: {run: GATED, for_each: {range: [1, 6]}}}")
    crash(hf.start_gated("run", jobs=2))
    hf("run", code=75)
    leader = hf.start("resume")
    until(
        lambda: [job["state"] for job in hf.jobs().values()] == ["running"] * 2 + ["submitted"] * 4
    )
    hf.open_gate()
    assert finish(leader) == 0
    each_ran_once(hf, 6)
    assert len(cluster.steps) == 6


def test_a_job_is_followed_on_its_cluster_whatever_the_file_now_says(hf, emr):
    actions = "actions: {a: {run: GATED}, b: {run: NOTED, needs: a}}"
    first = emr.standing(hf, actions)
    crash(hf.start_gated("run"))
    second = emr.standing(hf, actions, job_store=str(emr.dir / "another"))
    leader = hf.start("resume")
    until(lambda: hf.status()["leader"])
    hf.open_gate()
    assert finish(leader) == 0
    assert hf.lines("starts") == ["a", "b"]
    assert (len(first.steps), len(second.steps)) == (1, 1)


def test_a_job_that_ended_and_was_forgotten_with_no_leader_is_not_sent_again(hf, emr):
    cluster = emr.standing(hf, "actions: {a: {run: GATED}}")
    crash(hf.start_gated("run"))
    hf.open_gate()
    until(lambda: not cluster.active())
    cluster.steps.clear()
    hf("resume")
    assert (hf.lines("starts"), cluster.steps) == (["a"], [])


@pytest.mark.parametrize("answer", ["error", "empty", "strange state"])
def test_what_emr_cannot_tell_is_unknown_and_keeps_its_locks(hf, emr, answer):
    def strange(_, apply):
        steps = [s for s in apply()["Steps"] if "StepStates" not in _.request]
        return {"Steps": [step | {"Status": {"State": "HIBERNATING"}} for step in steps]}

    emr.standing(hf, "actions: {a: {run: GATED, retries: 1, retry_delay: 0}}")
    leader = hf.start_gated("run", "--job-store-timeout", "200ms")
    until(lambda: hf.job()["state"] == "running")
    faults = {"error": OUTAGE, "empty": lambda *_: {"Steps": []}, "strange state": strange}
    emr.faults["ListSteps"] = faults[answer]
    until(lambda: hf.job()["state"] == "unknown")
    polls = len(emr.calls)
    until(lambda: len(emr.calls) > polls + 1)
    assert has(hf.job(), state="unknown", attempts=1)
    hf("run", code=75)
    hf.open_gate()
    assert finish(leader) == 0
    assert hf.lines("starts") == ["a"]
    assert leader.err.count("HIBERNATING") == (answer == "strange state")


def hide_receipt(hf, emr):
    """Runs a job whose receipt is taken from the store before its leader sees it."""
    cluster = emr.standing(hf, "actions: {a: {run: GATED, retries: 2}}")
    crash(hf.start_gated("run"))
    hf.open_gate()
    until(lambda: not cluster.active())
    (receipt,) = (emr.store / "live").glob("*.receipt")
    hidden = receipt.rename(emr.dir / "hidden")
    return lambda: hidden.rename(receipt)


def test_a_completed_step_with_no_receipt_is_a_partition_after_the_timeout(hf, emr):
    show = hide_receipt(hf, emr)
    began = time.monotonic()
    hf("resume", "--job-store-timeout", "2s", code=1)
    assert time.monotonic() - began >= 2
    assert has(hf.job(), reason="partition", attempts=1)
    show()
    hf("resume")
    assert hf.lines("starts") == ["a"]


def test_a_receipt_that_lags_by_less_succeeds(hf, emr):
    show = hide_receipt(hf, emr)
    leader = hf.start("resume")
    until(lambda: hf.job()["state"] == "verifying")
    show()
    assert finish(leader) == 0
    assert hf.lines("starts") == ["a"]


def test_a_step_that_completes_in_another_store_is_never_run_again(hf, emr):
    cluster = emr.standing(hf, "actions: {a: {run: NOTED, retries: 2}}", slots=1)
    theirs = emr.fill(cluster, 1)
    leader = hf.start("run", "--job-store-timeout", "1s")
    emr.finish(cluster, until(lambda: ours(cluster)) + theirs)
    assert finish(leader) == 1
    assert has(hf.job(), reason="partition", attempts=1)
    assert len(ours(cluster)) == 1


def test_the_receipt_decides_whatever_emr_says(hf, emr):
    cluster = emr.standing(
        hf,
        json.dumps({"actions": {"a": {"run": GATE + "; exit 3"}}})[1:-1],
    )
    leader = hf.start("run")
    until((hf.dir / "starts").exists)
    emr.finish(cluster, cluster.steps)
    until(lambda: hf.job()["state"] == "verifying")
    hf.open_gate()
    assert finish(leader) == 1
    assert has(hf.job(), reason="exit", exit_code=3)


def test_cancelling_is_durable_batched_and_confirmed(hf, emr):
    cluster = emr.standing(
        hf,
        """
        actions:
          a:
            for_each: {range: [1, 200]}
            run: |
              cd "$HERE"; trap 'echo >> told; until [ -e gate ]; do sleep 0.05; done' TERM
              echo "$item" >> starts; sleep 100 & wait
    """,
    )
    leader = hf.start_gated("run", jobs=2)
    emr.next_faults["CancelSteps"] = [OUTAGE]
    leader.terminate()
    until(lambda: len(hf.lines("told")) == 2 and len(cluster.active()) == 2)
    crash(leader)
    assert hf.states() == ["cancelling"]
    hf("run", code=75)
    hf.open_gate()
    hf("cancel", 1)
    assert hf.states() == ["cancelled"]
    assert len(hf.lines("starts")) == 2
    assert [len(call.request["StepIds"]) for call in emr.called("CancelSteps")] == [198, 198]


def test_cancel_finds_the_steps_of_a_run_with_no_leader(hf, emr):
    cluster = emr.standing(hf, numbered(5), slots=1)
    emr.fill(cluster, 1)
    leader = hf.start("run")
    until(lambda: ours(cluster))
    crash(leader)
    hf("cancel", 1)
    assert [step.state for step in cluster.steps] == ["RUNNING"] + ["CANCELLED"] * 5


def test_after_a_failure_steps_that_have_not_started_are_taken_back(hf, emr):
    cluster = emr.standing(
        hf, "actions: {a: {run: 'exit 1'}, b: {run: 'sleep 3'}, c: {run: NOTED}}", slots=1
    )
    hf("run", code=1)
    assert has(hf.jobs()["c"], state="skipped", attempts=0)
    assert cluster.steps[2].state == "CANCELLED"


def test_a_dead_cluster_costs_nothing_for_jobs_that_never_started(hf, emr):
    old = emr.service.add_cluster("nightly", slots=1)
    emr.write(
        hf,
        "actions: {a: {run: GATED, for_each: [1, 2, 3], retries: 1, retry_delay: 0}}",
        cluster_name="nightly",
    )
    leader = hf.start_gated("run", "--job-store-timeout", "200ms")
    with emr.service.lock:
        old.begin_to_end("USER_REQUEST", "Terminated by user request")
    until(lambda: "cluster named" in (hf.jobs()["a[3]"]["waiting_for"] or ""))
    new = emr.service.add_cluster("nightly", slots=4)
    # Its step is CANCELLED, but the first job is still running.
    until(lambda: len(hf.lines("starts")) == 3)
    until(lambda: "finish shutting down" in (hf.jobs()["a[1]"]["waiting_for"] or ""))
    assert len(new.steps) == 2
    emr.end(old)
    until(lambda: len(hf.lines("starts")) == 4)
    hf.open_gate()
    assert finish(leader) == 0
    assert [job["attempts"] for job in hf.jobs().values()] == [2, 1, 1]


def test_a_cluster_that_ends_cleanly_under_a_job_is_no_success(hf, emr):
    cluster = emr.standing(hf, "actions: {a: {run: GATED}}")
    leader = hf.start_gated("run", "--job-store-timeout", "200ms")
    emr.end(cluster, "ALL_STEPS_COMPLETED", "Steps completed")
    assert finish(leader) == 1
    assert has(hf.job(), reason="lost")
    assert "has shut down" in hf("resume", code=1).err
    assert has(hf.job(), reason="rejected")


def test_two_clusters_of_one_name_are_refused(hf, emr):
    for _ in range(2):
        emr.service.add_cluster("twin")
    emr.write(hf, numbered(1), cluster_name="twin")
    assert "choose one with cluster_id" in hf("run", code=1).err


def test_a_worker_that_cannot_start_is_rejected_after_three_launches(hf, emr):
    cluster = emr.standing(hf, numbered(1))
    emr.service.environment["PATH"] = "/nowhere"
    assert "3 launches in a row never started" in hf("run", code=1).err
    assert len(cluster.steps) == 3


def test_packed_jobs_share_steps_and_each_has_its_own_result(hf, emr):
    cluster = emr.standing(
        hf,
        """
        actions:
          a:
            for_each: {range: [1, 25]}
            pack: 10
            timeout: 1s
            run: 'echo "job $item"; case $item in 3) exit 3 ;; 14) sleep 100 ;; esac'
    """,
    )
    hf("run", "--keep-going", code=1)
    failed = {name: job["reason"] for name, job in hf.jobs().items() if job["state"] != "succeeded"}
    assert failed == {"a[3]": "exit", "a[14]": "timeout"}
    assert len(cluster.steps) == 3
    assert hf("logs", 1, "a", "--item", 15).out == "job 15\n"


def test_cancelling_one_run_spares_another_in_the_same_step(hf, emr):
    cluster = emr.standing(hf, "params: {n: }\nactions: {a: {run: GATED, pack: 3, locks: []}}")
    for n in range(3):
        hf("submit", "-p", f"n={n}")
    server = hf.start_gated("serve", "--until-idle")
    hf("cancel", 1, 2)
    until(lambda: hf.job(3)["state"] == "running")
    hf.open_gate()
    finish(server)
    assert hf.states() == ["cancelled", "cancelled", "succeeded"]
    assert len(cluster.steps) == 1


def test_queued_runs_reach_emr_while_the_local_slots_are_taken(hf, emr):
    emr.standing(
        hf,
        "actions: {here: {run: GATED, executor: local}, there: {run: 'true'}}",
    )
    hf("submit", "here")
    hf.start("serve", "-j", 1)
    until((hf.dir / "starts").exists)
    hf("submit", "there")
    hf("wait", 2)


@pytest.mark.parametrize("how", ["cancel", "timeout", "exit"])
def test_a_jobs_yarn_applications_are_dead_before_its_receipt(hf, emr, how):
    emr.with_yarn()
    yarn = emr.dir / "yarn"
    (yarn / "application_1_1").write_text("theirs")
    wait = "" if how == "exit" else "sleep 100"
    emr.standing(
        hf,
        f"""
        actions:
          a:
            run: 'spark-submit; touch "$YARN_HOME/down"; echo a >> "$HERE/starts"; {wait}'
            timeout: {"1s" if how == "timeout" else "none"}
    """,
    )
    leader = hf.start_gated("run")
    if how == "cancel":
        leader.terminate()
    until(lambda: "waiting for YARN" in hf("logs", 1).out)
    assert hf.job()["state"] in ("waiting", "submitted", "running")
    (yarn / "down").unlink()
    assert finish(leader) == (130 if how == "cancel" else 1)
    assert [path.name for path in yarn.iterdir()] == ["application_1_1"]
    assert has(hf.job(), reason={"cancel": None, "timeout": "timeout", "exit": "signal"}[how])


def test_an_application_that_ends_just_after_its_driver_is_left_to(hf, emr):
    emr.with_yarn()
    emr.standing(hf, """actions: {a: {run: 'spark-submit; echo a >> "$HERE/starts"'}}""")
    leader = hf.start_gated("run")
    time.sleep(1)
    (application,) = (emr.dir / "yarn").iterdir()
    application.unlink()
    assert finish(leader) == 0


def test_a_job_whose_step_was_killed_keeps_its_locks_while_it_is_being_stopped(hf, emr):
    emr.with_yarn()
    script = 'spark-submit; touch "$YARN_HOME/down"; echo a >> "$HERE/starts"; sleep 100'
    cluster = emr.standing(hf, f"actions: {{a: {{run: '{script}'}}}}")
    leader = hf.start_gated("run", "--job-store-timeout", "3s")
    cluster.steps[0].process.kill()
    until(lambda: "finish stopping" in (hf.job()["waiting_for"] or ""))
    time.sleep(4)
    hf("run", code=75)
    (emr.dir / "yarn" / "down").unlink()
    assert finish(leader) == 1
    assert list((emr.dir / "yarn").iterdir()) == []


def test_a_step_that_listings_lack_is_not_taken_for_one_of_the_forgotten(hf, emr):
    def without_ours(_, apply):
        page = apply()
        return page | {"Steps": [step for step in page["Steps"] if step["Name"] == "theirs"]}

    cluster = emr.standing(hf, "actions: {a: {run: GATED}}")
    emr.finish(cluster, emr.fill(cluster, 1100))
    emr.faults["ListSteps"] = without_ours
    leader = hf.start_gated("run", "--job-store-timeout", "100ms")
    until(lambda: hf.job()["state"] == "unknown")
    hf.open_gate()
    assert finish(leader) == 0


def test_a_lost_reply_on_a_full_cluster_still_leaves_it_alone(hf, emr):
    cluster = emr.standing(hf, numbered(1))
    emr.fill(cluster, 256)
    emr.next_faults["AddJobFlowSteps"] = [OUTAGE]
    hf.start("run")
    until(lambda: hf.runs() and "256 active steps" in (hf.job()["waiting_for"] or ""))
    assert len(emr.called("AddJobFlowSteps")) == 3


def test_gc_in_a_copy_of_the_project_leaves_the_originals_files(hf, emr, neighbour):
    emr.standing(hf, "actions: {a: {run: echo hello}}")
    hf("run")
    shutil.copytree(hf.dir, neighbour.dir, dirs_exist_ok=True, ignore=lambda *_: ["doorbell"])
    neighbour.env = hf.env
    for project in (hf, neighbour):
        project("run")
    assert neighbour.json("gc", "--older-than", 0) == {"runs": 2, "files": 1}
    assert [hf("logs", run).out for run in (1, 2)] == ["hello\n"] * 2
