"""Slurm passes the suite of all executors."""

from worker_suite import *  # noqa: F403
