"""The places where a job can run, behind one face, for the tests that all workers must pass."""

import json
from pathlib import Path

from harness import until


class Local:
    """Jobs are given as maps. A script starts in the project's directory, wherever it runs."""

    def __init__(self, hf):
        self.hf = hf
        # Job stores outside the state directory.
        self.stores = []

    def write(self, params=None, pipelines=None, **actions):
        document = self.document(params or {}, actions) | {"pipelines": pipelines or {}}
        self.hf.write(json.dumps(document, ensure_ascii=False).encode())

    def document(self, params, actions):
        return {"params": params, "actions": actions}

    def await_idle(self):
        """Returns once its scheduler, if it has one, knows that all jobs have ended."""


class OnEmr(Local):
    def __init__(self, hf, emr):
        super().__init__(hf)
        self.executor = emr.executor(hf, cluster_id=emr.service.add_cluster("c", slots=4).id)
        self.stores = [Path(self.executor["job_store"])]

    def document(self, params, actions):
        for action in actions.values():
            if isinstance(action.get("run"), str):
                action["run"] = 'cd "$HERE"\n' + action["run"]
            action["outputs"] = [str(self.hf.dir / path) for path in action.get("outputs", [])]
        return super().document(params, actions) | far(self.executor)


class OnSlurm(Local):
    def __init__(self, hf, slurm, **keys):
        super().__init__(hf)
        self.slurm = slurm
        hf.env |= slurm.settings
        self.executor = {"type": "slurm", "poll_interval": "1s"} | keys

    def document(self, params, actions):
        return super().document(params, actions) | far(self.executor)

    def await_idle(self):
        until(lambda: not self.slurm("squeue", "--noheader"))


def far(executor):
    return {"executors": {"far": executor}, "defaults": {"executor": "far"}}
