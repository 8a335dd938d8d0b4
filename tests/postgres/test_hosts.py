import collections
import json
import random
import shutil
import signal
import time

import pytest

from harness import alive, crash, crash_everything, finish, has, starting_at, until

GATED_JOB = """
    actions:
      a: {run: GATED}
"""


def test_locks_and_keys_hold_across_hosts(hosts):
    one, two, _ = hosts
    one.write(GATED_JOB)
    leader = one.start_gated("run", "--key", "k")
    assert f"a is locked by run 1 (pid {leader.pid} on etl1" in two("run", code=75).err
    assert two("submit", "--key", "k").out == "1\n"
    waiter = two.start("run", "--wait")
    until(lambda: two.states() == ["running", "queued"])
    one.open_gate()
    assert (finish(leader), finish(waiter)) == (0, 0)


def test_servers_share_the_queue_and_fire_each_instant_once(hosts):
    one = hosts[0]
    one.write("""
        actions: {a: {run: 'hostname >> starts; until [ -e gate ]; do sleep 0.02; done', locks: []}}
        pipelines: {p: {actions: a, schedule: "* * * * *", timezone: UTC, catch_up: all}}
    """)
    one("serve", "--until-idle", env=starting_at("2027-05-01 12:00:10"))
    for host in hosts:
        host.env |= starting_at("2027-05-01 12:05:10")
        host.serve("-j", 1)
    for _ in range(2):
        one("submit", "a")
    until(lambda: sorted(one.lines("starts")) == ["etl1", "etl2", "etl3"])
    one.open_gate()
    until(lambda: one.states() == ["succeeded"] * 7)
    assert len(one.lines("starts")) == 7


def test_logs_and_status_say_which_host_has_the_logs(hosts):
    one, two, _ = hosts
    one.write("actions: {a: {run: echo hello; exit 3}}")
    one("run", code=1)
    where = f"on etl1, in {one.state}/store"
    assert where in two("logs", 1).err
    assert where in two("status", 1).out
    assert where in two("wait", 1, code=1).err
    assert "etl1, in" not in one("status", 1).out
    one("run", "--job-store", "common", code=1)
    assert two("logs", 2).out == "hello\n"


@pytest.mark.parametrize("end", ["receipt", "return", "assume-dead"])
def test_a_job_on_a_host_that_is_cut_off_is_unknown(hosts, end):
    one, two, _ = hosts
    one.write(GATED_JOB)
    store = ["--job-store", "common"] if end == "receipt" else []
    one("submit", *store)
    one("submit", *store)
    first = one.serve()
    one.await_job(state="running")
    until(lambda: one.lines("starts"))
    one.cut_off()
    two.serve()
    two.await_job(state="unknown", waiting_for="word from etl1, where it was started")
    assert "may still be running on etl1" in two("resume", 1, code=75).err
    assert one.lines("starts") == ["a"]
    if end == "assume-dead":
        two("cancel", 1, "--assume-dead")
    one.open_gate()
    if end == "return":
        time.sleep(1)
        assert has(two.job(1), state="unknown")
        one.connect()
    until(
        lambda: two.states() == ["cancelled" if end == "assume-dead" else "succeeded", "succeeded"]
    )
    assert one.lines("starts") == ["a", "a"]
    assert first.poll() is None


def test_a_leader_on_the_same_host_need_not_wait_for_the_lease(hosts, postgres):
    one = hosts[0]
    one.write(GATED_JOB)
    crash_everything(one.start_gated("run"))
    postgres.sql("UPDATE holdfast.leaders SET renewed = now() + '1 h'", postgres.database)
    assert hosts[1].states() == ["running"]
    one.open_gate()
    one("run")
    assert has(one.job(1), reason="lost")


def test_a_server_reports_on_the_jobs_of_a_dead_leader_of_its_host(hosts):
    one, two, _ = hosts
    one.write(GATED_JOB)
    crash(one.start_gated("run"))
    waiter = two.start("run", "--wait")
    one.open_gate()
    one.serve()
    assert finish(waiter) == 0
    assert has(two.job(1), state="succeeded")


@pytest.mark.parametrize("rival", ["same host", "other host"])
def test_a_leader_that_wakes_past_its_lease_changes_nothing(hosts, rival):
    one, two, _ = hosts
    other = one if rival == "same host" else two
    one.write("""
        actions:
          a: {for_each: {range: [1, 600]}, run: 'echo "$item" >> starts'}
    """)
    one("submit", "--job-store", "common")
    sleeper = one.serve("-j", 2)
    until(lambda: len(one.lines("starts")) > 200)
    sleeper.send_signal(signal.SIGSTOP)
    other.serve()
    until(lambda: other.states() == ["succeeded"])
    before = other.status()
    sleeper.send_signal(signal.SIGCONT)
    time.sleep(1)
    sleeper.terminate()
    assert finish(sleeper) == 0
    assert other.status() == before
    assert sorted(map(int, one.lines("starts"))) == list(range(1, 601))


def test_a_foreground_run_goes_on_after_it_was_taken_for_dead(hosts):
    one, two, _ = hosts
    one.write(GATED_JOB + "      b: {needs: a, run: echo b >> starts}\n")
    leader = one.start_gated("run")
    one.cut_off()
    until(lambda: two.states() == ["interrupted"])
    two("run", code=75)
    one.connect()
    until(lambda: two.states() == ["running"])
    one.open_gate()
    assert finish(leader) == 0
    assert one.lines("starts") == ["a", "b"]


def test_a_writer_that_is_stopped_in_its_turn_holds_nobody_up_for_good(hosts, postgres):
    one, two, _ = hosts
    one.write("actions: {a: {run: 'true'}}")
    one.write("{}\n" * 30_000, "batch")
    one("status")
    writer = one.start("submit", "--batch", "batch")
    turns = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"
    until(lambda: postgres.sql(turns) == "1")
    writer.send_signal(signal.SIGSTOP)
    assert two("submit").out == "1\n"
    writer.send_signal(signal.SIGCONT)
    assert finish(writer) == 0
    assert writer.out.split() == [str(n) for n in range(2, 30_002)]


STORM = """
    params: {lock: }
    actions:
      a:
        locks: ["${lock}"]
        run: |
          exec 9> "locks/$lock"
          flock -n 9 || echo "$HOLDFAST_RUN" >> faults
          echo "$HOLDFAST_RUN $HOSTNAME" >> starts
          [ -e calm ] || sleep 0.03
"""


@pytest.mark.timeout(600)
def test_three_servers_work_through_10000_runs_in_a_storm(hosts, postgres):
    runs = 10_000
    one = hosts[0]
    one.write(STORM)
    (one.dir / "locks").mkdir()
    lines = (json.dumps({"key": str(n), "params": {"lock": n % 50}}) for n in range(runs))
    one("submit", "--batch", "-", feed="\n".join(lines))
    servers = [host.serve("-j", 2) for host in hosts]
    dice = random.Random(7)

    def kill_one():
        n = dice.randrange(3)
        crash(servers[n])
        servers[n] = hosts[n].serve("-j", 2)

    def crash_postgres():
        postgres.crash()
        postgres.start()

    def meanwhile(seconds):
        """Lets time pass, with lesser faults for the other two."""
        for _ in range(seconds // 3):
            time.sleep(3)
            dice.choice([crash_postgres, lambda: None])()

    def stop_one():
        server = dice.choice(servers)
        server.send_signal(signal.SIGSTOP)
        meanwhile(12)
        server.send_signal(signal.SIGCONT)

    def cut_one_off():
        host = dice.choice(hosts)
        host.cut_off()
        meanwhile(12)
        host.connect()

    faults = [kill_one] * 12 + [crash_postgres] * 3
    dice.shuffle(faults)
    faults = [stop_one, *faults[:8], cut_one_off, *faults[8:]]
    for number, fault in enumerate(faults, 1):
        until(lambda number=number: len(one.lines("starts")) >= 200 * number)
        assert len(one.lines("starts")) < runs, "the work ran out before the faults"
        fault()
    one.write("", "calm")
    assert [server.poll() for server in servers] == [None] * 3
    left = "SELECT count(*) FROM holdfast.runs WHERE ended IS NULL"
    while (count := postgres.sql(left, postgres.database)) != "0":
        until(lambda: time.sleep(0.5) or postgres.sql(left, postgres.database) != count)

    starts = [line.split() for line in one.lines("starts")]
    assert sorted(int(run) for run, _ in starts) == list(range(1, runs + 1))
    assert one.lines("faults") == []
    assert len(collections.Counter(host for _, host in starts)) == 3
    assert set(one.states()) == {"succeeded"}
    assert one.json("locks") == []


def test_a_leader_that_comes_back_stops_a_job_that_was_assumed_dead(hosts):
    one, two, _ = hosts
    one.write("actions: {a: {run: 'echo $$ >> starts; exec sleep 100'}}")
    leader = one.start_gated("run")
    one.await_job(state="running")
    one.cut_off()
    until(lambda: two.states() == ["interrupted"])
    two("cancel", 1, "--assume-dead")
    one.connect()
    assert finish(leader) == 130
    until(lambda: not alive(one.lines("starts")[0]))


def test_a_copy_of_a_job_store_is_not_taken_for_it(hosts):
    one, two, _ = hosts
    one.write(GATED_JOB + "      warm: {run: 'true'}\n")
    one("run", "warm")
    shutil.copytree(one.disk, two.disk, dirs_exist_ok=True)
    one("submit", "a")
    server = one.serve()
    until(lambda: one.lines("starts"))
    server.terminate()
    finish(server)
    two("run", "a", code=75)

    two("cancel", 2, "--assume-dead")
    assert "locked by pid" in one("resume", 2, code=75).err
    assert one.lines("starts") == ["a"]
