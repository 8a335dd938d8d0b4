"""These tests need a network and mounts of their own: unshare --map-root-user --net --mount."""

import os
import subprocess

import pytest

from bench.postgres_server import Postgres
from harness import Project, until


def ip(*words):
    subprocess.run(["ip", *map(str, words)], check=True)


class Host(Project):
    """A name, a network and a state directory of its own. All hosts share the rest of the disk."""

    def __init__(self, directory, number, server, database):
        super().__init__(directory)
        self.name = f"etl{number}"
        self.link = f"v{os.getpid()}-{number}"
        self.disk = directory.parent / self.name
        for path in (self.disk, self.state):
            path.mkdir(exist_ok=True)
        script = 'hostname "$0" && mount --bind "$1" "$2" && echo && exec cat'
        self.holder = subprocess.Popen(
            ["unshare", "--net", "--uts", "--mount", "sh", "-c", script]
            + [self.name, self.disk, self.state],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.holder.stdout.readline()
        enter = ["nsenter", f"--target={self.holder.pid}", "--net", "--uts", "--mount"]
        self.prefix = [*enter, "env", f"--chdir={directory}"]

        worker = os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")
        subnet = f"10.{worker}.{number}"
        ip("link", "add", self.link, "type", "veth", "peer", "eth0", "netns", self.holder.pid)
        ip("address", "add", f"{subnet}.1/24", "dev", self.link)
        inside = f"ip address add {subnet}.2/24 dev eth0 && ip link set eth0 up"
        subprocess.run([*enter, "sh", "-c", inside], check=True)
        self.connect()
        self.env["HOLDFAST_LEDGER"] = server.url(database, f"{subnet}.1")

    def connect(self):
        ip("link", "set", self.link, "up")

    def cut_off(self):
        ip("link", "set", self.link, "down")

    def serve(self, *args):
        with (self.dir / f"{self.name}.log").open("a") as log:
            return self.start("serve", *args, stdout=subprocess.DEVNULL, stderr=log)

    def await_job(self, run=1, **expected):
        until(lambda: expected.items() <= self.job(run).items())

    def close(self):
        super().close()
        ip("link", "delete", self.link)
        self.holder.communicate()


@pytest.fixture
def postgres():
    # The server listens on every address, so there must be no way out.
    assert not subprocess.check_output(["ip", "route", "show", "default"]), __doc__
    ip("link", "set", "lo", "up")
    server = Postgres(listen="0.0.0.0")
    server.database = server.new_database()
    yield server
    server.remove()


@pytest.fixture
def hf(hf, postgres):
    hf.env["HOLDFAST_LEDGER"] = postgres.url(postgres.database)
    return hf


@pytest.fixture
def hosts(tmp_path, postgres):
    made = [Host(tmp_path / "project", n, postgres, postgres.database) for n in (1, 2, 3)]
    yield made
    for host in made:
        host.close()
