"""Credentials, settings and TLS, as they reach EMR."""

import json
import re
import ssl
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from emr_double.server import refuse
from harness import finish, has, until

TOKEN = "FwoGZXIvYXdzEBYaD-session-token"


@pytest.fixture
def cli(hf, emr):
    """Takes the keys out of the environment. An AWS CLI gives those last passed to this instead."""

    def offer(token, seconds):
        expiry = datetime.now(UTC) + timedelta(seconds=seconds)
        keys = {"AccessKeyId": emr.access_key, "SecretAccessKey": "s", "SessionToken": token}
        hf.write(json.dumps(keys | {"Expiration": expiry.isoformat()}), "keys")

    emr.standing(hf, "actions: {a: {run: GATED}, b: {run: NOTED, needs: a}}")
    hf.write('#!/bin/sh\necho "$*" >> asked; cat keys', "bin/aws").chmod(0o755)
    hf.env["PATH"] = f"{hf.dir}/bin:/usr/bin:/bin"
    del hf.env["AWS_ACCESS_KEY_ID"]
    return offer


def tokens(emr):
    return [call.headers.get("x-amz-security-token") for call in emr.calls]


def test_credentials_are_refreshed_before_they_expire_and_nothing_is_sent_again(hf, emr, cli):
    cli("first", 6)
    leader = hf.start_gated("run")
    cli("second", 3600)
    until(lambda: "second" in tokens(emr))
    hf.open_gate()
    assert finish(leader) == 0
    assert tokens(emr)[0] == "first"
    assert set(hf.lines("asked")) == {"configure export-credentials --format process"}
    assert len(emr.called("AddJobFlowSteps")) == 2


def test_credentials_that_aws_calls_expired_are_fetched_again(hf, emr, cli):
    def expire(call, apply):
        if call.headers["x-amz-security-token"] == "second":
            return apply()
        cli("second", 3600)
        return refuse("ExpiredTokenException", "The token is expired")(call, apply)

    cli("first", 3600)
    emr.faults["AddJobFlowSteps"] = expire
    hf.open_gate()
    hf("run")
    assert hf.lines("starts") == ["a", "b"]


def test_with_no_credentials_the_run_stops_and_can_be_resumed(hf, emr, cli):
    assert "no AWS credentials" in hf("run", code=3).err
    cli("first", 3600)
    hf.open_gate()
    hf("resume")
    assert has(hf.jobs()["a"], attempts=1)


def test_credentials_reach_no_log_ledger_or_step(hf, emr):
    cluster = emr.standing(hf, "actions: {a: {run: env}}")
    secrets = {"AWS_SESSION_TOKEN": TOKEN, "AWS_SECRET_ACCESS_KEY": "wJalrXUtnFEMI-secret-key"}
    quoting = refuse("InvalidSignatureException", f"No match for x-amz-security-token:{TOKEN}")
    emr.next_faults["AddJobFlowSteps"] = [quoting]
    said = hf("run", env=secrets).err
    assert "InvalidSignatureException" in said
    files = [path for root in (hf.state, emr.store) for path in root.rglob("*") if path.is_file()]
    everything = (said + str(cluster.steps)).encode() + b"".join(
        path.read_bytes() for path in files
    )
    assert [secret for secret in secrets.values() if secret.encode() in everything] == []


def test_the_region_and_endpoint_come_from_the_profile(hf, emr):
    emr.standing(hf, "actions: {a: {run: 'true'}}")
    config = f"""
        [default]
        region = us-west-1
        [profile etl]
        region = eu-west-3
        services = local
        [services local]
        s3 =
          endpoint_url = http://127.0.0.1:1
        emr =
          endpoint_url = {emr.url}/
    """
    del hf.env["AWS_REGION"]
    assert "no AWS region" in hf("pool", code=3).err
    # Should the profile be ignored, this keeps the request on loopback.
    hf.env["https_proxy"] = "http://127.0.0.1:1"
    del hf.env["AWS_ENDPOINT_URL"]
    hf("pool", env={"AWS_CONFIG_FILE": str(hf.write(config, "config")), "AWS_PROFILE": "etl"})
    assert re.search("/eu-west-3/elasticmapreduce/", emr.calls[0].headers["authorization"])


def test_tls_is_verified(hf, emr):
    key, certificate = hf.dir / "key.pem", hf.dir / "certificate.pem"
    request = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=x -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(
        [*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    emr.socket = context.wrap_socket(emr.socket, server_side=True)
    emr.url = emr.url.replace("http:", "https:")
    emr.standing(hf, "actions: {a: {run: 'true'}}")
    assert "certificate" in hf("pool", code=3).err
    assert emr.calls == []
    hf("pool", env={"AWS_CA_BUNDLE": str(certificate)})


def test_check_names_a_missing_right_and_changes_nothing(hf, emr):
    cluster = emr.service.add_pooled("etl", 1)
    tags = dict(cluster.tags)
    emr.write(hf, "actions: {a: {run: 'true'}}", pool="etl", cluster={"ReleaseLabel": "emr-7.5.0"})
    assert "FAILED" not in hf("check", "--executors").out
    emr.faults["CancelSteps"] = refuse("AccessDeniedException", "not authorized")
    assert (
        "executor spark needs elasticmapreduce:CancelSteps"
        in hf("check", "--executors", code=3).err
    )
    assert (emr.clusters(), cluster.steps, cluster.tags) == ([cluster], [], tags)
