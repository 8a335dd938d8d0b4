"""A throw-away PostgreSQL server, with Debian's default settings."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

(BIN,) = sorted(Path("/usr/lib/postgresql").glob("*/bin"))[-1:]
# It refuses to run as root.
UNPRIVILEGED = ["unshare", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []


class Postgres:
    def __init__(self, parent: Path | None = None, listen: str = "127.0.0.1") -> None:
        self.dir = Path(tempfile.mkdtemp(prefix="pg", dir=parent))
        self.listen = listen
        self.databases = 0
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        options = ["--username=etl", "--encoding=UTF8", "--locale=C", "--no-sync", "--auth=trust"]
        subprocess.run(
            [*UNPRIVILEGED, BIN / "initdb", *options, self.dir], check=True, capture_output=True
        )
        (self.dir / "pg_hba.conf").write_text(
            "host all etl samenet trust\nhost all all samenet scram-sha-256\n"
        )
        self.start()

    def start(self) -> None:
        options = ["-D", str(self.dir), "-p", str(self.port), "-h", self.listen, "-k", ""]
        with (self.dir / "messages").open("a") as log:
            self.process = subprocess.Popen(
                [*UNPRIVILEGED, BIN / "postgres", *options], stderr=log, start_new_session=True
            )
        while subprocess.run([BIN / "pg_isready", "-qd", self.url("postgres")]).returncode != 0:
            if self.process.poll() is not None:
                raise RuntimeError((self.dir / "messages").read_text())
            time.sleep(0.05)

    def crash(self) -> None:
        """Ends it with no checkpoint, so that the next start recovers from its log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def remove(self) -> None:
        self.crash()
        shutil.rmtree(self.dir)

    def url(self, database: str, host: str = "127.0.0.1") -> str:
        return f"postgresql://etl@{host}:{self.port}/{database}"

    def sql(self, statement: str, database: str = "postgres") -> str:
        return subprocess.check_output(
            [BIN / "psql", "-XAtqc", statement, self.url(database)], text=True
        ).strip()

    def new_database(self) -> str:
        self.databases += 1
        self.sql(f"CREATE DATABASE ledger{self.databases}")
        return f"ledger{self.databases}"
