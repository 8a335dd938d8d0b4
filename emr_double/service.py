"""EMR's operations, with their documented limits."""

import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from emr_double.cluster import ACTIVE, Cluster, Json, Step

MOST_ACTIVE_STEPS = 256
PAGE = 50
ENDED_STEPS_KEPT = 1000
TAG_TEXT = re.compile(r"[\w .:/=+\-@]*")
# Size, and calls gained a second. Any other operation has 10 and 0.5.
BUCKETS = {
    "DescribeCluster": (10, 1.0),
    "ListClusters": (20, 0.5),
    "AddTags": (5, 0.5),
    "RemoveTags": (5, 0.5),
    "all": (25, 5.0),
}


@dataclass
class RefusalError(Exception):
    code: str
    message: str
    status: int = 400


def invalid(message: str) -> RefusalError:
    return RefusalError("ValidationException", message)


class Bucket:
    def __init__(self, size: int, rate: float) -> None:
        self.size, self.rate = size, rate
        self.tokens, self.filled = float(size), time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        self.tokens = min(self.size, self.tokens + (now - self.filled) * self.rate)
        self.filled = now
        if self.tokens < 1:
            return False
        self.tokens -= 1
        return True


def _page(field: str, items: list[Json], request: Json) -> Json:
    start = int(request.get("Marker", 0))
    more = {"Marker": str(start + PAGE)} if start + PAGE < len(items) else {}
    return {field: items[start : start + PAGE], **more}


def _tags(request: Json) -> dict[str, str]:
    tags = {tag["Key"]: tag.get("Value", "") for tag in request.get("Tags", [])}
    for key, value in tags.items():
        if not 0 < len(key) <= 128 or len(value) > 256 or not TAG_TEXT.fullmatch(key + value):
            raise RefusalError("InvalidRequestException", f"The tag {key!r} is not valid.")
    return tags


def _step(config: Json) -> Step:
    jar = config["HadoopJarStep"]
    if len(config["Name"]) > 256 or len(jar["Jar"] + "".join(jar.get("Args", []))) > 10240:
        raise invalid("The step's name or arguments are too long.")
    if config.get("ActionOnFailure") != "CONTINUE" or jar["Jar"] != "command-runner.jar":
        raise invalid("This double runs only command-runner.jar, with ActionOnFailure CONTINUE.")
    return Step(config["Name"], jar["Args"])


class Service:
    """Its attributes may be changed at any time."""

    def __init__(self, home: Path, environment: dict[str, str]) -> None:
        self.home = home
        # What steps get.
        self.environment = environment
        self.lock = threading.RLock()
        self.clusters: dict[str, Cluster] = {}
        self.rate_limits = True
        # Seconds until a new cluster is up, and until it is listed.
        self.boot_time = 0.0
        self.listing_lag = 0.0
        # The code with which new clusters end as they boot, such as BOOTSTRAP_FAILURE.
        self.boot_failure: str | None = None
        self._buckets: dict[str, Bucket] = {}

    def add_cluster(self, name: str, **fields: Any) -> Cluster:
        cluster = Cluster(name, self.lock, self.home, self.environment, **fields)
        with self.lock:
            self.clusters[cluster.id] = cluster
        return cluster

    def add_pooled(self, pool: str, slots: int) -> Cluster:
        """One as mrjob would have started it."""
        tags = {"__mrjob_pool_name": pool, "__mrjob_pool_hash": "0"}
        return self.add_cluster(f"warm pooling:0.7.4,{pool},0", slots=slots, tags=tags)

    def pass_time(self) -> None:
        with self.lock:
            now = time.time()
            for cluster in self.clusters.values():
                if cluster.phase == "STARTING" and now >= cluster.created + self.boot_time:
                    if self.boot_failure:
                        cluster.end(self.boot_failure, "It did not come up.")
                        continue
                    cluster.phase, cluster.idle_since = "WAITING", now
                    cluster.start_steps()
                timeout = cluster.idle_timeout
                if timeout and now > cluster.idle_since + timeout and cluster.state == "WAITING":
                    cluster.end(
                        "USER_REQUEST", "Terminated according to its auto-termination policy"
                    )

    def close(self) -> None:
        with self.lock:
            for cluster in self.clusters.values():
                cluster.end()

    def call(self, operation: str, request: Json) -> Json:
        operations: dict[str, Callable[[Json], Json]] = {
            "AddJobFlowSteps": self._add_steps,
            "AddTags": self._add_tags,
            "CancelSteps": self._cancel_steps,
            "DescribeCluster": self._describe,
            "ListClusters": self._list_clusters,
            "ListSteps": self._list_steps,
            "RemoveTags": self._remove_tags,
            "RunJobFlow": self._run_job_flow,
            "TerminateJobFlows": self._terminate,
        }
        if operation not in operations:
            raise RefusalError("UnknownOperationException", f"This double has no {operation}.")
        with self.lock:
            if self.rate_limits and not (self._take(operation) and self._take("all")):
                raise RefusalError("ThrottlingException", "Rate exceeded")
            try:
                return operations[operation](request)
            except (KeyError, TypeError, ValueError) as error:
                raise invalid(f"The request is malformed: {error!r}") from error

    def _take(self, name: str) -> bool:
        return self._buckets.setdefault(name, Bucket(*BUCKETS.get(name, (10, 0.5)))).take()

    def _cluster(self, cluster_id: str, living: bool = False) -> Cluster:
        cluster = self.clusters.get(cluster_id)
        if cluster is None or (living and cluster.ending):
            raise RefusalError(
                "InvalidRequestException", f"Cluster id '{cluster_id}' is not valid."
            )
        return cluster

    def _run_job_flow(self, request: Json) -> Json:
        if not request["Instances"].get("KeepJobFlowAliveWhenNoSteps"):
            raise invalid("This double needs KeepJobFlowAliveWhenNoSteps.")
        timeout = request.get("AutoTerminationPolicy", {}).get("IdleTimeout")
        if timeout is not None and not 60 <= timeout <= 604800:
            raise invalid("IdleTimeout must be from 60 to 604800.")
        slots = request.get("StepConcurrencyLevel", 1)
        cluster = self.add_cluster(
            request["Name"],
            phase="STARTING",
            slots=slots,
            tags=_tags(request),
            idle_timeout=timeout,
        )
        return {"JobFlowId": cluster.id}

    def _terminate(self, request: Json) -> Json:
        for cluster in map(self._cluster, request["JobFlowIds"]):
            if not cluster.ending:
                cluster.end()
        return {}

    def _list_clusters(self, request: Json) -> Json:
        states = request.get("ClusterStates")
        listed = [
            cluster.summary()
            for _, cluster in sorted(self.clusters.items())
            if time.time() >= cluster.created + self.listing_lag
            and (not states or cluster.state in states)
        ]
        return _page("Clusters", listed, request)

    def _describe(self, request: Json) -> Json:
        cluster = self._cluster(request["ClusterId"])
        tags = [{"Key": key, "Value": value} for key, value in cluster.tags.items()]
        return {
            "Cluster": cluster.summary() | {"Tags": tags, "StepConcurrencyLevel": cluster.slots}
        }

    def _add_tags(self, request: Json) -> Json:
        self._cluster(request["ResourceId"], living=True).tags.update(_tags(request))
        return {}

    def _remove_tags(self, request: Json) -> Json:
        cluster = self._cluster(request["ResourceId"], living=True)
        for key in request["TagKeys"]:
            cluster.tags.pop(key, None)
        return {}

    def _add_steps(self, request: Json) -> Json:
        cluster = self._cluster(request["JobFlowId"])
        steps = [_step(config) for config in request["Steps"]]
        if not steps:
            raise invalid("A step is required.")
        if cluster.ending:
            raise invalid(
                "A job flow that is shutting down, terminated, or finished may not be modified."
            )
        if len(cluster.active()) + len(steps) > MOST_ACTIVE_STEPS:
            raise invalid(
                "Maximum number of active steps(State = 'Running', 'Pending' or 'Cancel_Pending') "
                "for cluster exceeded."
            )
        cluster.steps += steps
        cluster.start_steps()
        return {"StepIds": [step.id for step in steps]}

    def _list_steps(self, request: Json) -> Json:
        states, ids = request.get("StepStates"), request.get("StepIds")
        if ids and (states or len(ids) > 10):
            raise invalid("StepIds takes at most 10, and no StepStates beside it.")
        steps = self._cluster(request["ClusterId"]).steps
        forgotten = {
            step.id for step in [s for s in steps if s.state not in ACTIVE][:-ENDED_STEPS_KEPT]
        }
        listed = [
            step.summary()
            for step in reversed(steps)
            if step.id not in forgotten
            and (not states or step.state in states)
            and (not ids or step.id in ids)
        ]
        return _page("Steps", listed, request)

    def _cancel_steps(self, request: Json) -> Json:
        cluster = self._cluster(request["ClusterId"])
        if len(request["StepIds"]) > MOST_ACTIVE_STEPS:
            raise invalid("At most 256 steps can be cancelled at once.")
        active = {step.id: step for step in cluster.active()}
        results = []
        for step_id in request["StepIds"]:
            if step_id in active:
                cluster.cancel(active[step_id])
            results.append(
                {"StepId": step_id, "Status": "SUBMITTED" if step_id in active else "FAILED"}
            )
        return {"CancelStepsInfoList": results}
