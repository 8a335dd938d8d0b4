import itertools

import pytest

from emr_harness import Emr
from harness import Project

pytest.register_assert_rewrite("worker_suite")


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="keep each ledger in PostgreSQL")


@pytest.fixture(scope="session")
def common_postgres():
    from bench.postgres_server import Postgres

    server = Postgres()
    yield server
    server.remove()


@pytest.fixture
def new_project(request):
    """Makes projects, each with its own state and ledger."""
    made = []

    def make(directory):
        made.append(Project(directory))
        if request.config.getoption("postgres"):
            server = request.getfixturevalue("common_postgres")
            made[-1].env["HOLDFAST_LEDGER"] = server.url(server.new_database())
        return made[-1]

    yield make
    for project in made:
        project.close()


@pytest.fixture
def hf(tmp_path, new_project):
    """A project whose path has a space and an accent, as people's do."""
    return new_project(tmp_path / "données du jour")


@pytest.fixture
def neighbour(tmp_path, new_project):
    return new_project(tmp_path / "neighbour")


@pytest.fixture
def projects(tmp_path, new_project):
    """Makes any number of projects."""
    numbers = itertools.count()
    return lambda count: [new_project(tmp_path / f"project {next(numbers)}") for _ in range(count)]


@pytest.fixture
def emr(tmp_path):
    double = Emr(tmp_path / "emr")
    yield double
    double.stop()
