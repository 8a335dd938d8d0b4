import os
import signal

import pytest

from bench.slurm_cluster import Slurm
from harness import until
from sites import OnSlurm

# By default Slurm starts a round of jobs only every three seconds.
EAGER = "SchedulerParameters=batch_sched_delay=0,sched_min_interval=1000,sched_interval=1"


class Cluster(Slurm):
    def stand_in(self, name, script):
        """Shell code to run before the real command, or in its place; None for none."""
        path = self.dir / f"stand-in-{name}"
        path.unlink() if script is None else path.write_text(script)

    def pid(self, daemon):
        return int((self.dir / f"{daemon}.pid").read_text())

    def states(self):
        return self("squeue", "--noheader", "--array", "--states=all", "--format=%T").split()

    def occupy(self):
        """Takes all the CPUs with another job, and gives what ends that."""
        job = self("sbatch", "--parsable", "-o/dev/null", "-c8", "--wrap=sleep 300").strip()
        until(lambda: self.states() == ["RUNNING"])
        return lambda: self("scancel", job)

    def stop(self):
        os.kill(self.pid("slurmctld"), signal.SIGCONT)
        super().stop()


@pytest.fixture
def slurm(request, hf):
    """More lines of slurm.conf come from the mark `slurm`."""
    mark = request.node.get_closest_marker("slurm") or pytest.mark.slurm()
    cluster = Cluster(EAGER, "KillWait=15", *mark.args, **mark.kwargs)
    yield cluster
    hf.close()
    cluster.stop()


@pytest.fixture
def site(hf, slurm):
    return OnSlurm(hf, slurm)
