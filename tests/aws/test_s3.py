"""The job store and outputs in S3, with the real AWS CLI on the nodes."""

import hashlib
import json
import subprocess
import threading
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote

import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from peers import PEERS, Moto, Relay

from emr_harness import ours
from harness import ROOT, crash, finish, has, until

STORE = "s3://bucket/job store/é=1"
# Debian's knows neither conditional writes nor AWS_ENDPOINT_URL.
CLIS = {"new": PEERS / "aws", "old": "/usr/bin/aws"}
PUT = 'echo "$HOLDFAST_ACTION" | aws --endpoint-url "$AWS_ENDPOINT_URL_S3" s3 cp - '


@pytest.fixture
def s3(moto, emr):
    emr.service.environment["AWS_ENDPOINT_URL_S3"] = moto.url
    emr.service.environment["AWS_DEFAULT_REGION"] = "us-east-1"
    (emr.bin / "aws").symlink_to(CLIS["new"])
    client = moto.client("s3")
    client.create_bucket(Bucket="bucket")
    return client


def keys(s3):
    objects = s3.list_objects_v2(Bucket="bucket", Prefix="job store/").get("Contents", [])
    return [entry["Key"].removeprefix("job store/é=1/") for entry in objects]


def test_the_store_passes_the_suite_of_all_job_stores(hf, moto, s3):
    environment = hf.env | {"AWS_ENDPOINT_URL": moto.url}
    del environment["AWS_ENDPOINT_URL_S3"]
    subprocess.run([ROOT / "build/tests/s3_store_tests"], env=environment, check=True)


@pytest.mark.parametrize("cli", CLIS)
def test_a_job_runs_through_s3_and_leaves_only_its_log(hf, emr, s3, cli):
    (emr.bin / "aws").unlink()
    (emr.bin / "aws").symlink_to(CLIS[cli])
    hf.write("shipped\n", "é.txt")
    cluster = emr.standing(
        hf,
        f"""
        actions:
          a:
            run: 'cat é.txt; {PUT} "s3://bucket/out/day=1 é/part"'
            files: é.txt
            outputs: ["s3://bucket/out/day=1 é/part"]
    """,
        job_store=STORE,
    )
    # The same request twice makes twins.
    emr.faults["AddJobFlowSteps"] = lambda _, apply: [apply(), apply()][0]
    hf("run")
    assert hf("logs", 1).out == "shipped\n"
    until(lambda: not cluster.active())
    assert sorted(step.state for step in cluster.steps) == ["COMPLETED", "FAILED"]
    assert sorted(key.split("/")[0] for key in keys(s3)) == [
        "claim",
        "file",
        "file",
        "format",
        "log",
    ]
    assert hf.json("gc", "--older-than", 0) == {"runs": 1, "files": 2}


def test_logs_show_while_a_job_runs_and_a_cancel_is_confirmed(hf, emr, s3):
    emr.standing(
        hf,
        """actions: {a: {run: 'echo begun; echo a >> "$HERE/starts"; sleep 200'}}""",
        job_store=STORE,
    )
    leader = hf.start_gated("run")
    until(lambda: hf("logs", 1).out == "begun\n")
    crash(leader)
    hf("cancel", 1)
    assert has(hf.job(), state="cancelled", attempts=1, warnings=[])
    assert not [key for key in keys(s3) if key.startswith(("body", "receipt", "stop"))]


def test_a_fence_holds_against_a_node_with_an_old_cli(hf, emr, s3):
    (emr.bin / "aws").unlink()
    (emr.bin / "aws").symlink_to(CLIS["old"])
    cluster = emr.standing(hf, "actions: {a: {run: NOTED}}", slots=1, job_store=STORE)
    theirs = emr.fill(cluster, 1)
    leader = hf.start("run")
    (step,) = until(lambda: ours(cluster))
    crash(leader)
    s3.put_object(Bucket="bucket", Key=f"job store/é=1/claim/{step.words[-1]}", Body=b"fence")
    emr.finish(cluster, theirs)
    until(lambda: step.state == "FAILED")
    assert hf.lines("starts") == []
    assert len([key for key in keys(s3) if key.startswith("claim/")]) == 2


def test_the_leader_looks_for_outputs_itself(hf, emr, s3):
    s3.put_object(Bucket="bucket", Key="table/part-0", Body=b"x")
    s3.put_object(Bucket="bucket", Key="table-old", Body=b"x")
    hf.write("""
        actions:
          prefix: {run: 'true', outputs: [s3://bucket/table, s3://bucket/table/, s3://bucket/table-old]}
          missing: {run: 'true', outputs: s3://bucket/tab}
          no_key: {run: touch ran, outputs: s3://bucket}
    """)
    hf("run", "--keep-going", code=1)
    assert [job["reason"] for job in hf.jobs().values()] == [None, "missing-output", "rejected"]


def test_an_object_that_is_not_the_one_the_job_left_is_no_success(hf, emr, s3):
    s3.put_object(Bucket="bucket", Key="table/part-0", Body=b"x")
    cluster = emr.standing(
        hf,
        f"""
        actions:
          a: {{run: '{PUT} s3://bucket/out', outputs: [s3://bucket/table, s3://bucket/out]}}
          b: {{run: 'true', outputs: s3://bucket/tab}}
    """,
    )
    theirs = emr.fill(cluster, 2)
    leader = hf.start("run", "--keep-going")
    until(lambda: len(ours(cluster)) == 2)
    crash(leader)
    emr.finish(cluster, theirs)
    until(lambda: not cluster.active())
    s3.put_object(Bucket="bucket", Key="out", Body=b"b\n")
    said = hf("resume", "--job-store-timeout", "1s", code=1).err
    assert "s3://bucket/out is not the object that the job left" in said
    assert "it did not make s3://bucket/tab" in said


def test_a_store_that_is_out_or_denies_access_is_never_read_as_empty(hf, emr, moto, s3):
    answer = None
    errors = {503: "SlowDown", 403: "AccessDenied"}

    def tamper(_, forward):
        return (
            (answer, f"<Error><Code>{errors[answer]}</Code></Error>".encode())
            if answer
            else forward()
        )

    cluster = emr.standing(hf, "actions: {a: {run: GATED}}", job_store=STORE)
    with Relay(moto.url, tamper) as relay:
        hf.env["AWS_ENDPOINT_URL_S3"] = relay.url
        answer = 403
        assert "AccessDenied" in hf("run", code=3).err
        assert "s3:PutObject" in hf("check", "--executors", code=3).err
        answer = 503
        leader = hf.start("resume", "--job-store-timeout", "100ms")
        until(lambda: "SlowDown" in (hf.job()["waiting_for"] or ""))
        assert cluster.steps == []
        answer = None
        until(lambda: hf.lines("starts"))
        answer = 403
        hf.open_gate()
        until(lambda: hf.job()["state"] == "unknown")
        answer = None
        assert finish(leader) == 0
    assert hf.lines("starts") == ["a"]


def test_a_store_of_a_newer_format_is_refused(hf, emr, s3):
    s3.put_object(Bucket="bucket", Key="job store/é=1/format", Body=b"2\n")
    emr.standing(hf, "actions: {a: {run: NOTED}}", job_store=STORE)
    assert "has format 2" in hf("run", code=3).err


def test_botocore_signs_each_request_to_s3_as_we_do(hf, emr, moto, s3):
    signer = S3SigV4Auth(Credentials(emr.access_key, "double", "a/token+="), "s3", "us-east-1")
    verdicts = {}

    def verify(seen, forward):
        names = seen.headers["authorization"].split("SignedHeaders=")[1].split(",")[0].split(";")
        path, _, query = seen.path.partition("?")
        assert quote(unquote(path), safe="/~") == path
        request = AWSRequest(
            seen.command,
            relay.url + path,
            {name: seen.headers[name] for name in names},
            seen.body,
            dict(parse_qsl(query, keep_blank_values=True)),
        )
        request.context["timestamp"] = seen.headers["x-amz-date"]
        signature = signer.signature(
            signer.string_to_sign(request, signer.canonical_request(request)), request
        )
        verdicts[seen.command, seen.path] = seen.headers["authorization"].endswith(signature) and (
            seen.headers["x-amz-content-sha256"] == hashlib.sha256(seen.body).hexdigest()
        )
        return forward()

    s3.put_object(Bucket="bucket", Key="day=1 é+&/x", Body=b"x")
    emr.standing(
        hf,
        """
        actions:
          a: {run: 'echo; exit 1'}
          b: {run: 'true', executor: local, outputs: 's3://bucket/day=1 é+&'}
        """,
        job_store=STORE,
    )
    with Relay(moto.url, verify) as relay:
        hf(
            "run",
            "--keep-going",
            code=1,
            env={"AWS_ENDPOINT_URL_S3": relay.url, "AWS_SESSION_TOKEN": "a/token+="},
        )
    assert has(hf.jobs()["b"], state="succeeded")
    assert {method for method, _ in verdicts} == {"GET", "PUT", "DELETE"}
    assert [request for request, good in verdicts.items() if not good] == []


def test_moto_accepts_our_signatures_and_only_with_the_right_secret(hf):
    moto = Moto(INITIAL_NO_AUTH_ACTION_COUNT="4")
    try:
        iam = moto.client("iam")
        iam.create_user(UserName="etl")
        policy = {
            "Version": "2012-10-17",
            "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}],
        }
        iam.put_user_policy(UserName="etl", PolicyName="all", PolicyDocument=json.dumps(policy))
        key = iam.create_access_key(UserName="etl")["AccessKey"]
        queue = moto.client("sqs").create_queue(QueueName="q")["QueueUrl"]
        hf.write(f"""
            executors: {{spark: {{type: emr, pool: etl, job_store: store}}}}
            intakes: {{q: {{type: sqs, queue_url: "{queue}", target: a}}}}
            actions: {{a: {{run: 'true', locks: []}}}}
        """)
        hf.env |= {
            "AWS_ENDPOINT_URL": moto.url,
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": key["AccessKeyId"],
        }
        assert "Signature" in hf("pool", code=3).err
        hf.env["AWS_SECRET_ACCESS_KEY"] = key["SecretAccessKey"]
        assert hf.json("pool") == []
        hf("serve", "--until-idle")
    finally:
        moto.stop()


def test_the_real_cli_gives_a_profiles_credentials(hf, emr):
    emr.standing(hf, "actions: {a: {run: 'true'}}")
    keys = f"[etl]\naws_access_key_id = {emr.access_key}\naws_secret_access_key = s\n"
    del hf.env["AWS_ACCESS_KEY_ID"], hf.env["AWS_SECRET_ACCESS_KEY"]
    hf(
        "run",
        env={
            "PATH": "/usr/bin:/bin",
            "AWS_PROFILE": "etl",
            "AWS_SHARED_CREDENTIALS_FILE": str(hf.write(keys, "keys")),
        },
    )
    assert has(hf.job(), state="succeeded")


def test_an_output_in_a_bucket_that_does_not_exist_is_missing(hf, emr, s3):
    emr.standing(
        hf,
        """
        actions:
          there: {run: 'true', outputs: s3://typo/x}
          here: {run: 'true', outputs: s3://typo/x, executor: local}
    """,
    )
    hf("run", "--keep-going", code=1)
    assert [job["reason"] for job in hf.jobs().values()] == ["missing-output"] * 2
    assert "NoSuchBucket" in hf("logs", 1, "there").out


def test_a_node_that_may_not_list_spends_no_attempt_on_that(hf, emr, moto, s3):
    def deny_listing(request, forward):
        denial = 403, b"<Error><Code>AccessDenied</Code></Error>"
        return denial if "list-type" in request.path else forward()

    cluster = emr.standing(hf, "actions: {a: {run: NOTED}}", job_store=STORE)
    with Relay(moto.url, deny_listing) as relay:
        emr.service.environment["AWS_ENDPOINT_URL_S3"] = relay.url
        leader = hf.start("run")
        until(lambda: cluster.steps and cluster.steps[0].state == "FAILED")
        emr.service.environment["AWS_ENDPOINT_URL_S3"] = moto.url
        assert finish(leader) == 0
    assert has(hf.job(), attempts=1)


def test_files_that_wait_for_a_slow_store_are_not_all_held_in_memory(hf, emr, moto, s3):
    gate, uploads = threading.Event(), []

    def stall_uploads(request, forward):
        if len(request.body) > 1_000_000:
            uploads.append(request.path)
            gate.wait()
        return forward()

    for item in range(1, 31):
        hf.write(bytes([item]) * 10_000_000, f"{item}.bin")
    emr.standing(
        hf,
        "actions: {a: {run: 'true', for_each: {range: [1, 30]}, files: '${item}.bin'}}",
        job_store=STORE,
    )
    with Relay(moto.url, stall_uploads) as relay:
        leader = hf.start("run", env={"AWS_ENDPOINT_URL_S3": relay.url})
        until(lambda: uploads and "uploaded" in (hf.jobs()["a[1]"]["waiting_for"] or ""))
        status = Path(f"/proc/{leader.pid}/status").read_text()
        crash(leader)
        gate.set()
    assert int(status.split("VmHWM:")[1].split()[0]) < 150_000
