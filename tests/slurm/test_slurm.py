"""A real Slurm: arrays, limits, and a controller that is slow, down or forgetful."""

import json
import os
import shutil
import signal

import pytest

from harness import GATED, ROOT, crash, finish, has, kill, until
from sites import OnSlurm

NOTED = 'echo "${item:-a}" >> starts'


def many(count, **keys):
    return {"run": NOTED, "for_each": {"range": [1, count]}} | keys


def each_ran_once(hf, count):
    assert sorted(map(int, hf.lines("starts"))) == list(range(1, count + 1))
    assert {(job["state"], job["attempts"]) for job in hf.jobs().values()} == {("succeeded", 1)}


def waiting_for(hf):
    return (hf.runs() and hf.status()["jobs"][-1]["waiting_for"]) or ""


def test_one_pipeline_mixes_all_three_executors(hf, slurm, emr):
    cluster = emr.service.add_cluster("c")
    executors = {
        "hpc": OnSlurm(hf, slurm).executor,
        "spark": emr.executor(hf, cluster_id=cluster.id),
    }
    hf.write(f"""
        executors: {json.dumps(executors)}
        actions:
          here: {{run: 'echo here > 1', outputs: "1"}}
          hpc: {{run: '(cat 1; echo "$SLURMD_NODENAME $MINE") > 2', outputs: "2", executor: hpc}}
          spark: {{run: 'cat 2; echo "$EMR_CLUSTER_ID"', files: "2", executor: spark}}
        pipelines: {{all: [here, hpc, spark]}}
    """)
    hf("run", env={"MINE": "the leader's", "SQUEUE_PARTITION": "other", "SBATCH_WAIT": "1"})
    assert hf("logs", 1, "spark").out == f"here\nnode1 the leader's\n{cluster.id}\n"
    assert [path.suffix for path in hf.store_files()] == [".file"]


def test_like_jobs_go_as_one_array_with_their_request(hf, slurm):
    keys = {"partition": "main", "account": "lab", "sbatch_args": ["--comment", "a b"]}
    script = f'{NOTED}; scontrol show job "$SLURM_JOB_ID" > "job-$item"'
    OnSlurm(hf, slurm, **keys).write(
        a=many(12, run=script, cpus=2, memory="1.5G", timeout="90s", pack=3)
    )
    hf("run")
    each_ran_once(hf, 12)
    (sbatch,) = slurm.commands("sbatch")
    assert "--array=0-3" in sbatch
    job = (hf.dir / "job-1").read_text()
    for fact in (
        "CPUs/Task=2",
        "MinMemoryNode=1.50G",
        "TimeLimit=00:05:00",
        "Account=lab",
        "Comment=a b",
        "Requeue=0",
    ):
        assert fact in job


@pytest.mark.slurm("MaxArraySize=6")
def test_an_array_is_split_to_fit_the_site(hf, site):
    site.write(a=many(20))
    hf("run")
    each_ran_once(hf, 20)


@pytest.mark.slurm(accounting=True)
def test_500_jobs_get_through_a_submit_limit_of_50(hf, slurm):
    slurm(
        "sacctmgr", "-i", "modify", "qos", "normal", "set", "MaxSubmitJobsPerUser=50", "MaxWall=60"
    )
    slurm("sacctmgr", "-i", "add", "qos", "strict", "MaxWall=1", "Flags=DenyOnLimit")
    site = OnSlurm(hf, slurm, poll_interval="10s")
    site.write(a=many(500))
    leader = hf.start("run")
    until(lambda: "QOSMaxSubmitJobPerUserLimit" in waiting_for(hf))
    assert has(hf.jobs()["a[500]"], state="deferred", attempts=0)
    assert leader.wait(timeout=240) == 0
    each_ran_once(hf, 500)
    assert len(slurm.commands()) < 100

    # sbatch's second line is the same for these, but they can never fit.
    for qos in ("normal", "strict"):
        OnSlurm(hf, slurm, qos=qos).write(a={"run": "true", "timeout": "2h"})
        assert "QOSMaxWallDurationPerJobLimit" in hf("run", code=1).err
        assert has(hf.job(), reason="rejected")


@pytest.mark.slurm("MaxJobCount=8", "MinJobAge=2")
def test_a_controller_with_no_room_is_a_deferral(hf, slurm, site):
    theirs = slurm(
        "sbatch", "--parsable", "-o/dev/null", "--hold", "--array=1-7", "--wrap=true"
    ).strip()
    site.write(a=many(5))
    leader = hf.start("run", "--requeue-delay", "1s")
    until(lambda: "temporarily unable" in waiting_for(hf))
    assert has(hf.jobs()["a[5]"], state="deferred", attempts=0)
    slurm("scancel", theirs)
    assert leader.wait(timeout=200) == 0
    each_ran_once(hf, 5)


def test_max_queued_is_kept(hf, slurm):
    release = slurm.occupy()
    OnSlurm(hf, slurm, max_queued=4).write(a=many(10))
    leader = hf.start("run")
    until(lambda: "max_queued" in waiting_for(hf))
    assert len(slurm.states()) == 1 + 4
    release()
    assert finish(leader) == 0
    each_ran_once(hf, 10)


@pytest.mark.slurm("PartitionName=short Nodes=node1 MaxTime=1 State=UP")
def test_a_request_that_can_never_run_is_rejected_in_slurms_words(hf, slurm):
    OnSlurm(hf, slurm, partition="short").write(
        wide={"run": NOTED, "cpus": 64, "retries": 2},
        large={"run": NOTED, "memory": "100G"},
        long={"run": NOTED, "timeout": "5m"},
        fits={"run": NOTED, "timeout": "1m"},
    )
    assert "sbatch for large" in hf("check", "--executors", code=3).err
    hf("run", "--keep-going", code=1)
    jobs = hf.jobs()
    assert [job["reason"] for job in jobs.values()] == ["rejected"] * 3 + [None]
    assert "PartitionConfig" in jobs["wide"]["message"]
    assert "Memory specification can not be satisfied" in jobs["large"]["message"]
    assert "Partition" in jobs["long"]["message"]
    assert "PENDING" not in slurm.states()


def test_check_submits_nothing_and_a_missing_sbatch_is_no_failure_of_the_job(hf, slurm, site):
    site.write(a={"run": NOTED})
    assert "FAILED" not in hf("check", "--executors").out
    assert slurm.states() == []
    slurm.stand_in("sbatch", "exec no-such-sbatch")
    assert "cannot use sbatch" in hf("run", code=3).err
    slurm.stand_in("sbatch", None)
    hf("resume")
    assert has(hf.job(), attempts=1)


@pytest.mark.slurm("MessageTimeout=2")
def test_sbatch_times_out_on_a_paused_controller_and_the_body_runs_once(hf, slurm, site):
    site.write(a=many(3))
    os.kill(slurm.pid("slurmctld"), signal.SIGSTOP)
    leader = hf.start("run")
    until(lambda: "Socket timed out" in waiting_for(hf))
    assert has(hf.jobs()["a[1]"], state="unknown")
    os.kill(slurm.pid("slurmctld"), signal.SIGCONT)
    assert finish(leader) == 0
    each_ran_once(hf, 3)
    assert len(slurm.commands("sbatch")) == 1


def test_a_job_that_squeue_hides_after_sbatch_failed_runs_once(hf, slurm, site):
    release = slurm.occupy()
    timed_out = 'echo "sbatch: error: Socket timed out on send/recv operation" >&2; exit 1'
    slurm.stand_in(
        "sbatch", f'rm {slurm.dir}/stand-in-sbatch; /usr/bin/sbatch "$@" >/dev/null; {timed_out}'
    )
    slurm.stand_in("squeue", "exit 0")
    site.write(a={"run": GATED})
    leader = hf.start("run")
    until(lambda: len(slurm.commands("sbatch")) == 2)
    slurm.stand_in("squeue", None)
    release()
    until(lambda: "FAILED" in slurm.states())
    until(lambda: hf.job()["state"] == "running")
    hf.open_gate()
    assert finish(leader) == 0
    assert hf.lines("starts") == ["a"]
    assert has(hf.job(), attempts=1)


@pytest.mark.slurm("MessageTimeout=2")
def test_jobs_go_on_through_an_outage_of_the_controller(hf, slurm, site):
    site.write(a={"run": GATED}, b={"run": "echo b >> starts", "needs": "a"})
    leader = hf.start_gated("run", "--job-store-timeout", "100ms")
    kill(slurm.pid("slurmctld"), signal.SIGTERM)
    until(lambda: hf.jobs()["a"]["state"] == "unknown")
    hf("run", code=75)
    hf.open_gate()
    until(lambda: "Unable to contact" in waiting_for(hf) and hf.jobs()["a"]["state"] == "succeeded")
    slurm.start()
    assert finish(leader) == 0
    assert hf.lines("starts") == ["a", "b"]
    assert has(hf.jobs()["b"], attempts=1)


@pytest.mark.parametrize(
    "answer", ["exit 0", '/usr/bin/squeue "$@" | sed s/RUNNING/HIBERNATING/; exit']
)
def test_an_empty_or_strange_answer_is_unknown(hf, slurm, site, answer):
    site.write(a={"run": GATED, "retries": 1, "retry_delay": 0})
    leader = hf.start_gated("run", "--job-store-timeout", "100ms")
    slurm.stand_in("squeue", answer)
    until(lambda: hf.job()["state"] == "unknown")
    polls = len(slurm.commands("squeue"))
    until(lambda: len(slurm.commands("squeue")) > polls + 3)
    hf.open_gate()
    assert finish(leader) == 0
    assert hf.lines("starts") == ["a"]
    assert leader.err.count("HIBERNATING") == ("HIBERNATING" in answer)


def test_pending_and_running_tasks_are_adopted_with_their_places(hf, slurm, site):
    site.write(a={"run": GATED, "for_each": {"range": [1, 8]}, "cpus": 4, "pack": 2})
    crash(hf.start_gated("run", jobs=2))
    leader = hf.start("resume")
    until(lambda: hf.status()["leader"] and "to start job" in waiting_for(hf))
    hf.open_gate()
    assert finish(leader) == 0
    assert len(hf.lines("starts")) == 8
    assert len(slurm.commands("sbatch")) == 1


FORGOTTEN = """
    case "$*" in *--jobs=*) echo "error: Invalid job id specified" >&2; exit 1 ;; esac
    exit 0
"""
REUSED = 'echo "1|RUNNING|4242|main|None|someone-elses"; exit'


@pytest.mark.parametrize("squeue", [FORGOTTEN, REUSED], ids=["forgotten", "reused id"])
def test_a_job_that_slurm_no_longer_has_is_judged_by_the_store(hf, slurm, site, squeue):
    site.write(a={"run": GATED, "for_each": [1, 2], "pack": 2})
    crash(hf.start_gated("run"))
    hf.open_gate()
    until(lambda: slurm.states() == ["COMPLETED"])
    hf.store_files("*.receipt")[0].unlink()
    slurm.stand_in("squeue", squeue)
    hf("cancel", 1, "--job-store-timeout", "100ms")
    assert sorted(job["state"] for job in hf.jobs().values()) == ["cancelled", "succeeded"]
    assert (len(slurm.commands("sbatch")), slurm.states()) == (1, ["COMPLETED"])


def test_the_receipt_decides_whatever_slurm_says(hf, slurm, site):
    site.write(a={"run": "exit 3"})
    slurm.stand_in("squeue", '/usr/bin/squeue "$@" | sed s/FAILED/COMPLETED/; exit')
    hf("run", code=1)
    assert has(hf.job(), reason="exit", exit_code=3)


def test_a_job_that_slurm_is_made_to_requeue_does_not_run_again_by_that(hf, slurm, site):
    site.write(
        a={"run": f'echo "$HOLDFAST_ATTEMPT" >> tries; {GATED}', "retries": 1, "retry_delay": 0}
    )
    leader = hf.start_gated("run")
    slurm("scontrol", "update", "job=1", "Requeue=1")
    slurm("scontrol", "requeue", "1")
    until(lambda: slurm.states() == ["PENDING"])
    slurm("scontrol", "update", "job=1", "StartTime=now")
    until(lambda: len(hf.lines("tries")) == 2)
    hf.open_gate()
    assert finish(leader) == 0
    until(lambda: "PENDING" not in slurm.states())
    assert hf.lines("tries") == ["1", "2"]


def test_slurms_own_time_limit_is_a_timeout(hf, slurm, site):
    site.write(a={"run": GATED})
    leader = hf.start_gated("run")
    slurm("scontrol", "update", "job=1", "EndTime=now+1")
    assert finish(leader) == 1
    assert has(hf.job(), reason="timeout")


@pytest.mark.parametrize("victim", ["job", "worker"])
def test_memory_moves_up_after_out_of_memory(hf, slurm, site, victim):
    """With no cgroups to enforce memory here, the job does the killing, and squeue the blaming."""
    parent = "$(cut -d' ' -f4 /proc/{}/stat)".format
    worker = f"$PPID {parent('$PPID')} {parent(parent('$PPID'))}"
    die = f"kill -9 {worker if victim == 'worker' else ''} $$"
    script = f'echo "$SLURM_MEM_PER_NODE" >> starts; [ "$SLURM_MEM_PER_NODE" = 300 ] || {die}'
    slurm.stand_in("squeue", '/usr/bin/squeue "$@" | sed s/FAILED/OUT_OF_MEMORY/; exit')
    site.write(a={"run": script, "memory": ["100M", "200M", "300M"]})
    hf("run", "--job-store-timeout", "100ms")
    assert hf.lines("starts") == ["100", "200", "300"]
    site.write(a={"run": script, "memory": "100M"})
    hf("run", "--job-store-timeout", "100ms", code=1)
    assert has(hf.job(), reason="out-of-memory", attempts=1)


def test_the_rest_of_a_pack_that_is_cut_short_costs_nothing(hf, site):
    site.write(a=many(6, run=f'{NOTED}; [ "$item" -gt 4 ] || kill -9 $$', pack=6))
    hf("run", "--keep-going", code=1)
    assert sorted(hf.lines("starts")) == list("123456")
    assert [job["reason"] for job in hf.jobs().values()] == ["signal"] * 4 + [None] * 2


@pytest.mark.parametrize(("state", "node"), [("NODE_FAIL", "node1|down*"), ("CANCELLED", "")])
def test_a_job_on_a_node_that_is_cut_off_is_unknown(hf, slurm, site, state, node):
    site.write(a={"run": GATED, "retries": 1, "retry_delay": 0})
    leader = hf.start_gated("run", "--job-store-timeout", "100ms")
    slurm.stand_in("sinfo", f'echo "{node}"; exit')
    slurm.stand_in("squeue", f'/usr/bin/squeue "$@" | sed s/RUNNING/{state}/; exit')
    until(lambda: "word from the node node1" in waiting_for(hf))
    until(lambda: len(slurm.commands("sinfo")) > 2)
    hf.open_gate()
    assert finish(leader) == 0
    assert hf.lines("starts") == ["a"]


def test_cancelling_is_durable_batched_and_confirmed(hf, slurm, site):
    script = """
        trap 'echo >> told; until [ -e gate ]; do sleep 0.05; done' TERM
        echo >> starts; sleep 100 & wait
    """
    site.write(a=many(200, run=script, cpus=4))
    leader = hf.start_gated("run", jobs=2)
    slurm.stand_in("scancel", "exit 1")
    leader.terminate()
    until(lambda: slurm.commands("scancel"))
    crash(leader)
    assert hf.states() == ["cancelling"]
    slurm.stand_in("scancel", None)
    canceller = hf.start("cancel", 1)
    until(lambda: len(hf.lines("told")) >= 2 and "PENDING" not in slurm.states())
    hf.open_gate()
    assert finish(canceller) == 0
    assert hf.states() == ["cancelled"]
    assert len(hf.lines("starts")) == 2
    until(lambda: not {"PENDING", "RUNNING"} & set(slurm.states()))
    assert len(slurm.commands("scancel")) <= 4


def test_one_scancel_takes_back_all_that_is_pending(hf, slurm, site):
    slurm.occupy()
    site.write(a=many(190), **{f"b{n}": {"run": NOTED} for n in range(10)})
    leader = hf.start("run")
    until(lambda: len(slurm.states()) == 201)
    crash(leader)
    hf("cancel", 1)
    assert slurm.states().count("PENDING") == 0
    assert len(slurm.commands("scancel")) == 1


def test_a_file_system_that_caches_for_an_hour_hides_no_receipt_or_output(hf, slurm):
    shared = hf.write("old", "shared/sized").parent
    OnSlurm(hf, slurm, job_store="shared/store").write(
        a={
            "run": "sleep 2; echo hello; touch shared/d/new; echo longer > shared/sized",
            "outputs": ["shared/d/new", "shared/sized"],
        }
    )
    # Only the leader looks through the caches, which it has filled beforehand.
    caches = "negative_timeout=3600,entry_timeout=3600,attr_timeout=3600"
    script = f"""
        bindfs --no-allow-other -o {caches} "$0" "$0"
        trap 'umount --lazy "$0"' EXIT
        stat "$0/sized" "$0/d" >/dev/null 2>&1
        "$@"
    """
    hf.prefix = [
        "unshare",
        "--mount",
        *([] if os.getuid() == 0 else ["--map-current-user", "--keep-caps"]),
        "sh",
        "-c",
        script,
        shared,
    ]
    hf("run", "--job-store-timeout", "5s")
    hf.prefix = []
    assert hf("logs", 1).out == "hello\n"


def test_the_example_runs(hf, slurm):
    shutil.copytree(ROOT / "examples" / "slurm_sweep", hf.dir, dirs_exist_ok=True)
    hf("run", "-p", "seeds=20", env=slurm.settings)
    assert abs(float(hf.lines("out/pi.txt")[0]) - 3.1416) < 0.05


def test_a_job_that_renames_itself_is_still_followed(hf, slurm, site):
    site.write(a={"run": f'scontrol update "job=$SLURM_JOB_ID" name=mine; {GATED}', "retries": 1})
    leader = hf.start_gated("run", "--job-store-timeout", "100ms")
    polls = len(slurm.commands("squeue"))
    until(lambda: len(slurm.commands("squeue")) > polls + 2)
    assert has(hf.job(), state="running")
    crash(leader)
    leader = hf.start("resume", "--job-store-timeout", "100ms")
    until(lambda: "renamed" in waiting_for(hf))
    hf.open_gate()
    assert finish(leader) == 0
    assert hf.lines("starts") == ["a"]


def test_another_clusters_word_on_a_job_counts_for_nothing(hf, slurm, site):
    site.write(a={"run": GATED})
    crash(hf.start_gated("run"))
    slurm.stand_in("squeue", FORGOTTEN)
    hf.write("#!/bin/sh\necho 'ClusterName = other'", "bin/scontrol").chmod(0o755)
    leader = hf.start(
        "resume", "--job-store-timeout", "100ms", env={"PATH": f"{hf.dir}/bin:{hf.env['PATH']}"}
    )
    until(lambda: "word from the cluster test" in waiting_for(hf))
    hf.open_gate()
    assert finish(leader) == 0
    assert hf.lines("starts") == ["a"]


@pytest.mark.slurm("PartitionName=short Nodes=node1 MaxTime=1 State=UP")
def test_a_job_that_fits_one_of_its_partitions_waits_for_that(hf, slurm):
    release = slurm.occupy()
    slurm("sbatch", "-o/dev/null", "-c8", "--wrap=true")
    OnSlurm(hf, slurm, partition="main,short").write(a={"run": NOTED, "timeout": "5m"})
    leader = hf.start("run")
    until(lambda: len(slurm.commands("squeue")) > 3)
    release()
    assert finish(leader) == 0


def test_the_leaders_shell_settings_reach_the_job_and_not_the_worker(hf, site):
    site.write(a={"run": 'echo "$token $outputs"; greet'})
    names = {"token": "t", "outputs": "o", "BASH_FUNC_greet%%": "() { echo hello; }"}
    hf("run", env=names | {"SHELLOPTS": "errexit:nounset"})
    assert hf("logs", 1).out == "t o\nhello\n"


def test_a_worker_that_is_stopped_before_it_launches_spends_no_attempt(hf, site):
    # The worker's first `cp` reads its claim back.
    script = '#!/bin/sh\n[ -e "$ONCE" ] || { touch "$ONCE"; kill -TERM $PPID; }; exec /bin/cp "$@"'
    hf.write(script, "bin/cp").chmod(0o755)
    site.write(a={"run": NOTED})
    hf("run", env={"PATH": f"{hf.dir}/bin:{hf.env['PATH']}", "ONCE": str(hf.dir / "once")})
    assert has(hf.job(), attempts=1, version=2)
    assert hf.lines("starts") == ["a"]


def test_status_says_why_slurm_holds_a_job_back(hf, slurm, site):
    slurm("scontrol", "update", "partition=main", "state=down")
    site.write(a={"run": NOTED})
    leader = hf.start("run")
    until(lambda: waiting_for(hf) == "Slurm to start job 1 (PartitionDown)")
    slurm("scontrol", "update", "partition=main", "state=up")
    assert finish(leader) == 0
    assert "PartitionDown" in leader.err


def test_a_server_elsewhere_adopts_the_jobs_of_one_that_died(hf, site, common_postgres):
    hf.env["HOLDFAST_LEDGER"] = common_postgres.url(common_postgres.new_database())
    site.write(a={"run": GATED}, b={"run": "echo b >> starts", "needs": "a"})
    hf("submit")
    crash(hf.start_gated("serve"))
    server = hf.start("serve", "--until-idle", "--state-dir", "elsewhere")
    until(lambda: (hf.status()["leader"] or {}).get("pid") == server.pid)
    hf.open_gate()
    assert finish(server) == 0
    assert hf.lines("starts") == ["a", "b"]
    assert [job["attempts"] for job in hf.jobs().values()] == [1, 1]
