import pytest

from harness import Project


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
