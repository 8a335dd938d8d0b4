"""A real Slurm on loopback, whose commands are counted. The tests use it too."""

import os
import random
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

SLURM_UP = Path(__file__).resolve().parent.parent / "script" / "slurm-up"
# Notes the command, and runs it or what stands in for it.
WRAPPER = """#!/bin/bash -p
name=${{0##*/}}
echo "$name $*" >> {dir}/commands
[ -e {dir}/stand-in-$name ] && . {dir}/stand-in-$name
exec /usr/bin/$name "$@"
"""


def _free_ports() -> int:
    """The first of three, below those that the kernel hands out."""
    while True:
        first = random.randrange(20000, 30000, 3)
        try:
            for port in range(first, first + 3):
                socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return first


class Slurm:
    def __init__(self, *config: str, accounting: bool = False) -> None:
        self.dir = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))
        self.dir.chmod(0o755)
        (self.dir / "bin").mkdir()
        for name in ("sbatch", "squeue", "scancel", "sinfo"):
            (self.dir / "bin" / name).write_text(WRAPPER.format(dir=self.dir))
            (self.dir / "bin" / name).chmod(0o755)
        (self.dir / "commands").touch()
        # What leads a client here.
        self.settings = {
            "SLURM_CONF": f"{self.dir}/slurm.conf",
            "PATH": f"{self.dir}/bin:/usr/bin:/bin",
        }
        self._own = self.settings | {
            "PATH": os.defpath,
            "TEST_SLURM_PORT": str(_free_ports()),
            "TEST_SLURM_EXTRA": "\n".join(config),
            "TEST_SLURM_ACCOUNTING": "yes" if accounting else "",
        }
        self.start()

    def __call__(self, *words: str | Path) -> str:
        """Runs a command, which is not counted."""
        return subprocess.check_output(words, env=self._own, text=True)

    def start(self) -> None:
        self(SLURM_UP, self.dir)

    def stop(self) -> None:
        self(SLURM_UP, self.dir, "stop")
        shutil.rmtree(self.dir)

    def commands(self, name: str = "") -> list[str]:
        lines = (self.dir / "commands").read_text().splitlines()
        return [line for line in lines if line.startswith(name)]
