"""A cluster whose primary node is this machine."""

import contextlib
import os
import secrets
import signal
import subprocess
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]
ACTIVE = ("PENDING", "RUNNING", "CANCEL_PENDING")


def new_id(kind: str) -> str:
    return f"{kind}-{secrets.token_hex(7).upper()[:13]}"


@dataclass
class Step:
    name: str
    words: list[str]
    id: str = field(default_factory=lambda: new_id("s"))
    state: str = "PENDING"
    created: float = field(default_factory=time.time)
    started: float | None = None
    ended: float | None = None
    process: subprocess.Popen[bytes] | None = None

    def summary(self) -> Json:
        return {
            "Id": self.id,
            "Name": self.name,
            "Config": {"Jar": "command-runner.jar", "Args": self.words},
            "ActionOnFailure": "CONTINUE",
            "Status": {"State": self.state, "Timeline": {"CreationDateTime": self.created}},
        }

    def kill(self) -> None:
        """Kills every process in its session, as the loss of its node would."""
        if self.process is None or self.process.returncode is not None:
            return
        while pids := _in_session(self.process.pid):
            for number in (signal.SIGSTOP, signal.SIGKILL):
                for pid in pids:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, number)
        self.process.wait()


def _in_session(session: int) -> list[int]:
    pids = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            state, _, _, its_session = (entry / "stat").read_text().rpartition(") ")[2].split()[:4]
            if state != "Z" and int(its_session) == session:
                pids.append(int(entry.name))
    return pids


@dataclass
class Cluster:
    """Its methods are for whoever holds `lock`."""

    name: str
    lock: threading.RLock
    home: Path
    environment: dict[str, str]
    slots: int = 1
    tags: dict[str, str] = field(default_factory=dict)
    # Seconds, or None for never.
    idle_timeout: float | None = None
    id: str = field(default_factory=lambda: new_id("j"))
    created: float = field(default_factory=time.time)
    # Any state but RUNNING, which is WAITING with steps.
    phase: str = "WAITING"
    reason: Json = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    idle_since: float = field(default_factory=time.time)

    @property
    def state(self) -> str:
        busy = self.phase == "WAITING" and any(step.state != "PENDING" for step in self.active())
        return "RUNNING" if busy else self.phase

    @property
    def ending(self) -> bool:
        return self.phase.startswith("TERMINAT")

    def active(self) -> list[Step]:
        return [step for step in self.steps if step.state in ACTIVE]

    def summary(self) -> Json:
        status = {
            "State": self.state,
            "StateChangeReason": self.reason,
            "Timeline": {"CreationDateTime": self.created},
        }
        return {"Id": self.id, "Name": self.name, "Status": status}

    def start_steps(self) -> None:
        active = self.active()
        pending = [step for step in active if step.state == "PENDING"]
        if self.phase != "WAITING":
            return
        for step in pending[: max(0, self.slots - (len(active) - len(pending)))]:
            directory = self.home / self.id / step.id
            directory.mkdir(parents=True)
            step.state, step.started = "RUNNING", time.time()
            place = {"EMR_CLUSTER_ID": self.id, "EMR_STEP_ID": step.id, "TMPDIR": str(directory)}
            try:
                with (directory / "output").open("wb") as output:
                    step.process = subprocess.Popen(
                        # Under nohup, the double has signals ignored that no node would.
                        ["env", "--default-signal", "--", *step.words],
                        cwd=directory,
                        env=self.environment | place,
                        stdin=subprocess.DEVNULL,
                        stdout=output,
                        stderr=output,
                        start_new_session=True,
                    )
            except OSError:
                self.finish(step, "FAILED")
                return
            threading.Thread(target=self._await, args=(step, step.process), daemon=True).start()

    def _await(self, step: Step, process: subprocess.Popen[bytes]) -> None:
        try:
            ending = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        except ChildProcessError:
            return
        state = "COMPLETED" if ending and ending.si_status == 0 else "FAILED"
        with self.lock:
            # Any other may have left processes. It is not reaped, so that their session stays its.
            if state == "COMPLETED":
                process.wait()
            if step.state in ACTIVE:
                self.finish(step, "CANCELLED" if step.state == "CANCEL_PENDING" else state)

    def finish(self, step: Step, state: str) -> None:
        step.state = state
        step.ended = self.idle_since = time.time()
        self.start_steps()

    def cancel(self, step: Step) -> None:
        if step.process is None:
            step.state = "CANCELLED"
        else:
            step.state = "CANCEL_PENDING"
            os.kill(step.process.pid, signal.SIGTERM)

    def begin_to_end(self, code: str, message: str) -> None:
        """Calls its steps cancelled, as EMR does, while their processes still run."""
        self.phase, self.reason = "TERMINATING", {"Code": code, "Message": message}
        for step in self.active():
            self.finish(step, "CANCELLED")

    def end(self, code: str = "USER_REQUEST", message: str = "Terminated by user request") -> None:
        self.begin_to_end(code, message)
        for step in self.steps:
            step.kill()
        clean = code in ("USER_REQUEST", "ALL_STEPS_COMPLETED")
        self.phase = "TERMINATED" if clean else "TERMINATED_WITH_ERRORS"
