import pytest

from emr_harness import Emr
from harness import Project

pytest.register_assert_rewrite("worker_suite")


@pytest.fixture
def hf(tmp_path):
    """A project whose path has a space and an accent, as people's do."""
    project = Project(tmp_path / "données du jour")
    yield project
    project.close()


@pytest.fixture
def neighbour(tmp_path):
    project = Project(tmp_path / "neighbour")
    yield project
    project.close()


@pytest.fixture
def projects(tmp_path):
    """Makes any number of projects, each with its own state."""
    made = []

    def make(count):
        made.extend(Project(tmp_path / f"project {len(made)}") for _ in range(count))
        return made[-count:]

    yield make
    for project in made:
        project.close()


@pytest.fixture
def emr(tmp_path):
    double = Emr(tmp_path / "emr")
    yield double
    double.stop()
