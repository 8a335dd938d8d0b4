import contextlib
import itertools
import os
import select
import signal
import socket
import subprocess
import threading
import time

import pytest

from bench.postgres_server import BIN
from harness import ROOT, crash, finish, has, until

COUNTED = """
    actions:
      a: {run: GATED}
      b: {needs: a, for_each: {range: [1, 300]}, run: echo "$item" >> counted}
"""
ALL_COUNTED = sorted(map(str, range(1, 301)))


def test_the_engines_suite_passes(postgres):
    env = os.environ | {"TEST_LEDGER_URL": postgres.url(postgres.database)}
    suites = "--gtest_filter=Cancel.*:Deferral.*:Failure.*:Queue.*:Recovery.*:Retries.*:Verdict.*"
    result = subprocess.run(
        [ROOT / "build/tests/unit_tests", suites], env=env, text=True, stdout=subprocess.PIPE
    )
    assert result.returncode == 0, result.stdout
    assert postgres.sql("SELECT count(*) FROM holdfast.runs", postgres.database) != "0"


def test_processes_that_start_together_make_the_tables_once(hf):
    hf.write(COUNTED)
    submitters = [hf.start("submit", "--key", n % 4) for n in range(12)]
    assert [finish(process) for process in submitters] == [0] * 12
    assert len(hf.runs()) == 4


def test_a_newer_format_is_refused(hf, postgres):
    hf("status")
    postgres.sql("UPDATE holdfast.format SET version = 99", postgres.database)
    assert "has format 99" in hf("status", code=3).err


def test_long_and_odd_text_is_kept(hf):
    long = os.urandom(20_000).hex()
    hf.write(f"{long}1\n{long}2\n\\x'; DROP TABLE runs; --\n", "items")
    hf.write("""
        params: {lock: }
        actions: {a: {for_each: {lines: items}, run: 'true', locks: ["${lock}"], reuse: true}}
    """)
    for state in ("succeeded", "skipped"):
        hf("run", "-p", f"lock={long}")
        assert [(job["item"], job["state"]) for job in hf.status()["jobs"]] == [
            (item, state) for item in hf.lines("items")
        ]


def test_passwords_come_from_libpq_and_are_never_shown(hf, postgres):
    postgres.sql(
        "CREATE ROLE guest LOGIN PASSWORD 'hunter2';"
        f"ALTER DATABASE {postgres.database} OWNER TO guest"
    )
    plain = hf.env.pop("HOLDFAST_LEDGER").replace("etl@", "guest@")
    hf.write("actions: {a: {run: 'false'}}")
    hf("status", "--ledger", plain, env={"PGPASSWORD": "hunter2"})
    hf.write("*:*:*:guest:hunter2\n", "pgpass").chmod(0o600)
    hf("status", "--ledger", plain, env={"PGPASSFILE": "pgpass"})
    for url, code in [
        (plain.replace("@", ":hunter2@"), 1),
        (plain + "?password=hunter2", 1),
        (plain.replace("@", ":hunter2-wrong@"), 3),
        (plain.replace("@", ":x hunter2@"), 3),
        (plain + "?password=x hunter2", 3),
        (plain.replace("@", ":x@hunter2@"), 2),
        (plain.replace("@", ":hunter2/x@"), 2),
        (plain.replace("@", ":%hunter2@"), 2),
        ("mysql://guest:hunter2@127.0.0.1/x", 2),
    ]:
        result = hf("run", "--ledger", url, code=code)
        assert "hunter2" not in result.out + result.err
    assert "hunter2" not in hf("run", "--legder=" + plain + "?password=hunter2", code=2).err


@pytest.mark.parametrize("verb", ["run", "serve"])
def test_an_outage_pauses_starts_and_ends_nothing(hf, postgres, verb):
    hf.write(COUNTED)
    if verb == "serve":
        hf("submit")
    leader = hf.start_gated(*(["run"] if verb == "run" else ["serve", "--until-idle"]))
    postgres.crash()
    assert any("waiting for the ledger" in line for line in leader.stderr)
    assert "cannot reach the ledger" in hf("submit", code=3).err
    hf.open_gate()
    assert hf.lines("counted") == []
    for count in (50, 150):
        postgres.start()
        until(lambda count=count: len(hf.lines("counted")) >= count)
        postgres.crash()
    postgres.start()
    assert finish(leader) == 0
    assert sorted(hf.lines("counted")) == ALL_COUNTED


def test_serve_waits_for_its_database_and_can_be_stopped_meanwhile(hf, postgres):
    hf.write(COUNTED)
    postgres.crash()
    servers = [hf.start("serve") for _ in range(2)]
    for server in servers:
        assert "waiting for the ledger" in server.stderr.readline()
    servers[0].terminate()
    assert finish(servers[0]) == 0
    postgres.start()
    hf.open_gate()
    hf("wait", hf("submit", "a").out.strip())
    os.killpg(postgres.process.pid, signal.SIGSTOP)
    servers[1].terminate()
    assert finish(servers[1]) == 0
    os.killpg(postgres.process.pid, signal.SIGCONT)


class Relay:
    """Passes connections on, and breaks each where `breaks(from_server, data)` says."""

    def __init__(self, port, breaks):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.broken = 0
        threading.Thread(target=self.accept, args=(port, breaks), daemon=True).start()

    def accept(self, port, breaks):
        while True:
            ends = self.listener.accept()[0], socket.create_connection(("127.0.0.1", port))
            threading.Thread(target=self.pass_on, args=(*ends, breaks), daemon=True).start()

    def pass_on(self, client, server, breaks):
        with client, server, contextlib.suppress(OSError):
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source = select.select([client, server], [], [])[0][0]
                data = source.recv(1 << 20)
                if not data:
                    return
                if breaks(source is server, data):
                    self.broken += 1
                    return
                (client if source is server else server).sendall(data)


@pytest.mark.parametrize("lost", ["reply", "request"])
def test_a_commit_that_is_lost_on_its_way_happens_once(hf, postgres, lost):
    hf.write(COUNTED)
    hf("status")
    commits = itertools.count()

    def breaks(from_server, data):
        if lost == "reply":
            return from_server and b"NOTIFY\0" in data and next(commits) % 4 == 0
        return not from_server and b"NOTIFY " in data and next(commits) % 2 == 0

    relay = Relay(postgres.port, breaks)
    url = hf.env["HOLDFAST_LEDGER"].replace(str(postgres.port), str(relay.port))
    assert [hf("submit", "a", "--ledger", url).out for _ in range(8)] == [
        f"{n}\n" for n in range(1, 9)
    ]
    hf.open_gate()
    hf("run", "--ledger", url)
    hf("serve", "--until-idle", "--ledger", url)
    assert hf.states() == ["succeeded"] * 9
    assert hf.lines("starts") == ["a"] * 9
    assert sorted(hf.lines("counted")) == ALL_COUNTED
    assert relay.broken >= 4


def test_another_server_adopts_the_jobs_on_emr(hf, neighbour, emr):
    text = """
        actions:
          a: {run: 'echo a >> "$HERE/starts"; until [ -e "$HERE/gate" ]; do sleep 0.05; done'}
          b: {needs: a, run: 'echo b >> "$HERE/starts"'}
    """
    emr.standing(hf, text)
    hf("submit")
    crash(hf.start_gated("serve"))
    neighbour.env = hf.env
    server = neighbour.start("serve", "--until-idle", "--state-dir", neighbour.state)
    until(lambda: (hf.status()["leader"] or {}).get("pid") == server.pid)
    hf.open_gate()
    assert finish(server) == 0
    assert hf.lines("starts") == ["a", "b"]


def test_migrate_moves_all_of_a_ledger_and_retires_it(hf, postgres):
    url = hf.env.pop("HOLDFAST_LEDGER")
    hf.write(COUNTED + "      c: {run: echo é, reuse: true}\n")
    hf("run", "c", "--key", "k")
    leader = hf.start_gated("run", "b")
    assert "run 2 has a leader" in hf("migrate", "--ledger", url, code=75).err
    crash(leader)
    hf("submit", "c", "--priority", 3)
    before = [hf.status(run) for run in (1, 2, 3)]

    for _ in range(2):
        hf("migrate", "--ledger", url)
    assert f"has been moved to {url}" in hf("run", "c", code=3).err
    hf.env["HOLDFAST_LEDGER"] = url
    assert [hf.status(run) for run in (1, 2, 3)] == before
    assert hf("logs", "key:k").out == "é\n"
    hf("run", "a", code=75)
    hf.open_gate()
    hf("resume")
    hf("serve", "--until-idle")
    assert has(hf.job(3), reused_from=1)
    assert hf.lines("starts") == ["a"]
    assert hf("submit", "c").out == "4\n"


def test_migrate_refuses_a_database_that_is_in_use(hf):
    hf.write(COUNTED)
    hf("submit")
    url = hf.env.pop("HOLDFAST_LEDGER")
    hf("submit")
    assert "has runs of its own" in hf("migrate", "--ledger", url, code=2).err
    assert len(hf.runs()) == 1


@contextlib.contextmanager
def table_locked(postgres, table):
    """Makes every transaction that writes to it fail."""
    client = [BIN / "psql", "-XAtq", postgres.url(postgres.database)]
    with subprocess.Popen(client, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as psql:
        print(f"BEGIN; LOCK holdfast.{table} IN SHARE MODE; SELECT 1;", file=psql.stdin, flush=True)
        psql.stdout.readline()
        yield


def test_an_interrupt_outlasts_the_loss_of_its_transaction(hf, postgres):
    hf.write(COUNTED)
    leader = hf.start_gated("run")
    with table_locked(postgres, "runs"):
        leader.send_signal(signal.SIGINT)
        assert any("lost the ledger" in line for line in leader.stderr)
    assert finish(leader) == 130


def test_a_run_does_not_go_on_after_an_outage_if_it_was_overtaken(hf, postgres):
    hf.write(COUNTED)
    leader = hf.start_gated("run")
    until(lambda: hf.jobs()["a"]["state"] == "running")
    with table_locked(postgres, "jobs"):
        hf.open_gate()
        assert any("lost the ledger" in line for line in leader.stderr)
        leader.send_signal(signal.SIGSTOP)
    until(lambda: hf.states() == ["interrupted"])
    hf("run", "a", "--wait", "--lock-dir", "other")
    leader.send_signal(signal.SIGCONT)
    assert finish(leader) == 3
    assert hf.lines("counted") == []


def test_a_leader_with_one_connection_keeps_its_lease(hf, postgres):
    postgres.sql("CREATE ROLE guest LOGIN PASSWORD 'x' CONNECTION LIMIT 1")
    postgres.sql(f"ALTER DATABASE {postgres.database} OWNER TO guest")
    hf.write(COUNTED)
    url = hf.env["HOLDFAST_LEDGER"].replace("etl@", "guest:x@")
    leader = hf.start_gated("run", "a", "--ledger", url)
    assert any("too many connections" in line for line in leader.stderr)
    time.sleep(3)
    assert hf.states() == ["running"]


def test_a_ledger_is_neither_left_behind_nor_moved_twice(hf, postgres):
    hf.write(COUNTED)
    url = hf.env.pop("HOLDFAST_LEDGER")
    hf("submit")
    assert "holdfast migrate" in hf("submit", "--ledger", url, code=2).err
    hf("migrate", "--ledger", url)
    postgres.sql("DROP SCHEMA holdfast CASCADE", postgres.database)
    assert "was moved to" in hf("migrate", "--ledger", url, code=2).err


def test_wait_outlasts_a_lease_that_lapses_in_an_outage(hf, postgres):
    hf.write(COUNTED)
    leader = hf.start_gated("run", "a")
    waiter = hf.start("wait", 1)
    until(
        lambda: postgres.sql("SELECT count(*) FROM pg_stat_activity WHERE datname = 'ledger1'")
        == "3"
    )
    postgres.crash()
    time.sleep(11)
    postgres.start()
    time.sleep(1)
    hf.open_gate()
    assert (finish(leader), finish(waiter)) == (0, 0)
