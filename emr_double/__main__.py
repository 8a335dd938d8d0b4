"""Runs a stand-in for Amazon EMR on this machine, until Ctrl-C. Its steps run here, as you."""

import argparse
import os
import random
import signal
import sys
import tempfile
from pathlib import Path

from emr_double.cluster import Json
from emr_double.server import Apply, Call, Server, apply_late, lose_reply
from emr_double.service import Service

parser = argparse.ArgumentParser(prog="script/emr-double", description=__doc__)
option = parser.add_argument
option("--port", type=int, default=0, help="on 127.0.0.1 (any that is free)")
option("--cluster", default="standing", metavar="NAME", help="the standing cluster (standing)")
option("--pool", action="append", default=[], metavar="NAME", help="add a warm cluster to a pool")
option(
    "--slots", type=int, default=4, metavar="N", help="steps that each of those runs at once (4)"
)
option("--boot", type=float, default=2, metavar="SECONDS", help="until a new cluster is up (2)")
option("--lag", type=float, default=0, metavar="SECONDS", help="until a new cluster is listed (0)")
option(
    "--lose",
    type=float,
    default=0,
    metavar="SHARE",
    help="of requests for steps or clusters whose reply is lost (0)",
)
option(
    "--late",
    type=float,
    default=0,
    metavar="SHARE",
    help="of them that are applied 20 s after hanging up (0)",
)
arguments = parser.parse_args()


def mishap(call: Call, apply: Apply) -> Json | None:
    luck = random.random()
    if luck < arguments.lose:
        lose_reply(call, apply)
        return None
    return apply_late(20)(call, apply) if luck < arguments.lose + arguments.late else apply()


with tempfile.TemporaryDirectory(prefix="emr-double-") as home:
    kept = ("PATH", "HOME", "LANG", "JAVA_HOME", "AWS_ENDPOINT_URL_S3")
    service = Service(Path(home), {name: os.environ[name] for name in kept if name in os.environ})
    try:
        server = Server(service, arguments.port)
    except (OSError, OverflowError) as error:
        sys.exit(f"cannot listen on port {arguments.port}: {error}")
    service.environment.update(server.settings())
    server.faults = {"AddJobFlowSteps": mishap, "RunJobFlow": mishap}
    service.boot_time, service.listing_lag = arguments.boot, arguments.lag
    # These are older than any lag.
    standing = service.add_cluster(arguments.cluster, slots=arguments.slots)
    for cluster in [standing] + [
        service.add_pooled(pool, arguments.slots) for pool in arguments.pool
    ]:
        cluster.created -= arguments.lag

    print(f"# The cluster '{standing.name}' is {standing.id}. Steps leave their output in {home}.")
    print("# Give holdfast these settings:")
    print("export", *(f"{name}={value}" for name, value in server.settings().items()), flush=True)
    endings = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
    for number in endings:
        signal.signal(number, lambda *_: sys.exit())
    server.start()
    try:
        while True:
            signal.pause()
    finally:
        server.stop()
