"""The places where a job can run, behind one face, for the tests that all workers must pass."""

import json


class Local:
    """Jobs are given as maps. A script starts in the project's directory, wherever it runs."""

    remote = False

    def __init__(self, hf):
        self.hf = hf

    def write(self, params=None, **actions):
        self.hf.write(json.dumps(self.document(params or {}, actions), ensure_ascii=False).encode())

    def document(self, params, actions):
        return {"params": params, "actions": actions}


class OnEmr(Local):
    remote = True

    def __init__(self, hf, emr):
        super().__init__(hf)
        self.executor = emr.executor(hf, cluster_id=emr.service.add_cluster("c", slots=4).id)

    def document(self, params, actions):
        for action in actions.values():
            if isinstance(action.get("run"), str):
                action["run"] = 'cd "$HERE"\n' + action["run"]
            action["outputs"] = [str(self.hf.dir / path) for path in action.get("outputs", [])]
        rest = {"executors": {"far": self.executor}, "defaults": {"executor": "far"}}
        return super().document(params, actions) | rest
