"""Every verb at once, with kills in between. The jobs themselves are the judges."""

import contextlib
import os
import random
import signal
import subprocess
import time

import pytest

from harness import PATIENCE, children

PIPELINE = """
    params: {lock: }
    defaults:
      locks: ["${lock}"]
      retries: 1
      retry_delay: 50ms
      run: |
        job="$HOLDFAST_RUN-$HOLDFAST_ACTION${item:-}"
        exec 9> "job-$job"
        flock -n 9 || echo "$job ran beside itself" >> faults

        # Each job holds its run's file. The first job of a run finds the last run's file free.
        exec 8> "guard-$lock" 7> "run-$HOLDFAST_RUN"
        flock 8
        last=$(cat "last-$lock" 2> /dev/null || true)
        if [ "${last:-$HOLDFAST_RUN}" != "$HOLDFAST_RUN" ]; then
          flock -n "run-$last" true || echo "$job ran beside run $last" >> faults
        fi
        flock -s 7
        echo "$HOLDFAST_RUN" > "last-$lock"
        exec 8>&-

        sleep "0.0$((RANDOM % 9))"
        [ -e calm ] || [ $((RANDOM % 12)) != 0 ]
        echo "$job" >> done
    actions:
      x: {for_each: [1, 2, 3], concurrency: 3}
      y: {needs: x}
"""


def random_command(dice, step):
    lock = f"lock={dice.choice('abc')}"
    run = dice.randint(1, 5 + step // 6)
    return dice.choice(
        [
            ["submit", "-p", lock, "--priority", dice.randint(0, 1)],
            ["run", "-p", lock],
            ["run", "-p", lock, "--wait=1"],
            ["resume", run, dice.choice(["--queue", "--wait=1", "--quiet"])],
            ["cancel", run],
            ["serve", "-j", 3],
        ]
    )


def strike(dice, process):
    if dice.random() < 0.7:
        process.send_signal(dice.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
        return
    for worker in children(process.pid):
        with contextlib.suppress(ProcessLookupError):
            os.kill(worker, signal.SIGKILL)


@pytest.mark.parametrize("seed", [1, 2])
def test_nothing_overlaps_and_everything_can_be_finished(hf, seed):
    hf.write(PIPELINE)
    dice = random.Random(seed)
    started = []
    with (hf.dir / "messages").open("a") as messages:
        for step in range(300):
            time.sleep(dice.random() * 0.1)
            running = [process for process in started if process.poll() is None]
            if running and dice.random() < 0.25:
                strike(dice, dice.choice(running))
            else:
                command = random_command(dice, step)
                started.append(hf.start(*command, stdout=subprocess.DEVNULL, stderr=messages))
    for process in started:
        if "serve" in process.args:
            process.terminate()
    codes = {process.wait(PATIENCE) for process in started}
    assert codes <= {0, 1, 2, 75, 130, -signal.SIGKILL, -signal.SIGTERM}, hf.lines("messages")

    hf.write("", "calm")
    hf("cancel", "--state", "cancelling")
    # A job whose worker was killed may still fail in the first round.
    for _ in range(2):
        hf("resume", "--queue", "--state", "failed,interrupted,cancelled")
        hf("serve", "--until-idle", code=None)
    assert hf.lines("faults") == []
    assert set(hf.states()) == {"succeeded"}
    assert set(hf.lines("done")) == {
        f"{run['id']}-{job}" for run in hf.runs() for job in ("x1", "x2", "x3", "y")
    }
    assert hf.json("locks") == []
