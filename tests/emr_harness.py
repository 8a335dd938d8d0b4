"""The EMR double, set up for one test and its projects."""

import json
import shutil
import textwrap
import time

from emr_double.cluster import Step
from emr_double.server import Server
from emr_double.service import Service
from harness import ROOT, fake_clock

LOCK = "__mrjob_pool_lock"


class Emr(Server):
    def __init__(self, directory):
        self.dir = directory
        self.bin = directory / "bin"
        self.bin.mkdir(parents=True)
        (directory / "yarn").mkdir()
        self.store = directory / "job store"
        node = {"PATH": f"{self.bin}:/usr/bin:/bin", "YARN_HOME": str(directory / "yarn")}
        super().__init__(Service(directory / "nodes", node))
        node.update(self.settings())
        self.service.rate_limits = False
        self.start()

    def with_yarn(self):
        for name in ("yarn", "spark-submit"):
            shutil.copy(ROOT / "tests" / "stand_ins" / name, self.bin)

    def executor(self, project, **keys):
        """Leads the project here, and gives its executor. Jobs find its directory in $HERE."""
        project.env.update(self.settings())
        project.env["HERE"] = self.service.environment["HERE"] = str(project.dir)
        return {"type": "emr", "job_store": str(self.store), "poll_interval": "200ms"} | keys

    def write(self, project, actions, **keys):
        """Writes a file whose actions run here."""
        executor = self.executor(project, **keys)
        project.write(
            f"executors: {{spark: {json.dumps(executor, ensure_ascii=False)}}}\n"
            "defaults: {executor: spark}\n"
            + textwrap.dedent(actions)
            .replace("GATED", json.dumps(GATE))
            .replace("NOTED", json.dumps(NOTE))
        )

    def standing(self, project, actions, slots=2, **executor):
        cluster = self.service.add_cluster("standing", slots=slots)
        self.write(project, actions, cluster_id=cluster.id, **executor)
        return cluster

    def called(self, operation):
        return [call for call in list(self.calls) if call.operation == operation]

    def clusters(self):
        return sorted(self.service.clusters.values(), key=lambda cluster: cluster.created)

    def fill(self, cluster, count):
        """Adds other people's steps, which take all the slots and never end by themselves."""
        steps = [Step("theirs", ["true"]) for _ in range(count)]
        for step in steps[: cluster.slots]:
            step.state = "RUNNING"
        with self.service.lock:
            cluster.steps += steps
        return steps

    def finish(self, cluster, steps):
        with self.service.lock:
            for step in steps:
                step.state = "COMPLETED"
            cluster.start_steps()

    def end(self, cluster, *why):
        with self.service.lock:
            cluster.end(*why)

    def store_files(self):
        """What is left of attempts, but for logs."""
        names = [path.name for path in (self.store / "live").iterdir()]
        return [name for name in names if name != "store.claim" and not name.endswith(".file")]


NOTE = 'echo "${item:-$HOLDFAST_ACTION}" >> "$HERE/starts"'
GATE = f'cd "$HERE"; {NOTE}; until [ -e gate ] || [ ! -e starts ]; do sleep 0.05; done'


def lock_for(key, seconds):
    return f"{key} {time.time() + seconds:.6f}"


def ours(cluster):
    return [step for step in cluster.steps if step.name != "theirs"]


def skewed(seconds):
    """The environment of a process whose wall clock is off by this much."""
    return fake_clock(f"{seconds:+}")
