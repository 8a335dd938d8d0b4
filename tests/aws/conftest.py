import pytest
from peers import Moto, check_against_model

from harness import NO_AWS


@pytest.fixture(autouse=True)
def _no_real_aws(monkeypatch):
    for name, value in NO_AWS.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def moto(hf):
    server = Moto()
    hf.env |= {"AWS_ENDPOINT_URL_S3": server.url, "AWS_ENDPOINT_URL_SQS": server.url}
    yield server
    server.stop()


@pytest.fixture
def emr(emr):
    """Every request that the double gets must fit botocore's model of EMR."""
    yield emr
    for call in emr.calls:
        check_against_model("emr", call.operation, call.request)
