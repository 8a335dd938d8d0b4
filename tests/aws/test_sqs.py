"""The SQS intake, on a queue that dead-letters after one receive, as Sleeper's does."""

import json
import random
import shutil
import time

import pytest
from peers import PEERS, Relay, check_against_model

from emr_harness import ours
from harness import ROOT, alive, children, crash, finish, has, until

IMPORT = """
    params: {id: , tableName: , files: , sparkConf: ""}
    actions:
      bulk_import:
        run: 'echo "$id" >> "$HERE/starts"'
        locks: ["import-${id}"]
"""


class Queue:
    def __init__(self, moto):
        self.sqs = moto.client("sqs")
        self.dead = self.sqs.create_queue(QueueName="dead")["QueueUrl"]
        policy = {
            "deadLetterTargetArn": "arn:aws:sqs:us-east-1:123456789012:dead",
            "maxReceiveCount": 1,
        }
        attributes = {"RedrivePolicy": json.dumps(policy), "VisibilityTimeout": "20"}
        self.url = self.sqs.create_queue(QueueName="imports", Attributes=attributes)["QueueUrl"]

    def intake(self, **keys):
        intake = {
            "type": "sqs",
            "queue_url": self.url,
            "target": "bulk_import",
            "region": "us-east-1",
        }
        return f"\n    intakes: {{imports: {json.dumps(intake | keys)}}}"

    def send(self, *bodies):
        texts = [body if isinstance(body, str) else json.dumps(body) for body in bodies]
        for start in range(0, len(texts), 10):
            entries = [
                {"Id": str(i), "MessageBody": text}
                for i, text in enumerate(texts[start : start + 10])
            ]
            self.sqs.send_message_batch(QueueUrl=self.url, Entries=entries)

    def left(self):
        """Messages in the queue, seen or not, and dead letters."""
        names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        replies = [
            self.sqs.get_queue_attributes(QueueUrl=url, AttributeNames=names)
            for url in (self.url, self.dead)
        ]
        return tuple(sum(map(int, reply["Attributes"].values())) for reply in replies)


@pytest.fixture
def queue(hf, moto):
    hf.env["HERE"] = str(hf.dir)
    return Queue(moto)


def sleepers(number):
    return {
        "id": f"job-{number}",
        "tableName": "events",
        "files": [f"bucket/{number}.parquet"],
        "tableId": "t1",
    }


def test_a_thousand_imports_reach_a_full_cluster_though_serve_is_killed(hf, emr, queue):
    emr.service.rate_limits = True
    cluster = emr.standing(hf, queue.intake(key="id") + IMPORT, slots=8, poll_interval="5s")
    theirs = emr.fill(cluster, 256)
    numbers = [*range(1000), *range(0, 1000, 10)]
    queue.send(*map(sleepers, numbers))

    def kill_serve_once(condition):
        server = hf.start("serve", "--quiet", "--requeue-delay", "2s")
        until(condition)
        time.sleep(random.random() / 2)
        crash(server)

    for count in (1, 200, 500):
        kill_serve_once(lambda count=count: len(hf.json("status", "--limit", count)) == count)
    kill_serve_once(lambda: any(call.refusal for call in emr.calls))
    assert ours(cluster) == []
    emr.finish(cluster, theirs)
    for count in (1, 200, 400, 600, 800):
        kill_serve_once(lambda count=count: len(hf.lines("starts")) >= count)
    hf("serve", "--until-idle", "--quiet")

    assert sorted(hf.lines("starts")) == sorted(f"job-{number}" for number in range(1000))
    assert hf.states() == ["succeeded"] * 1000
    assert {hf.job(run)["attempts"] for run in range(1, 1001)} == {1}
    assert queue.left() == (0, 0)


def test_a_message_fills_the_declared_parameters_and_reaches_the_job_whole(hf, emr, queue):
    script = 'printf "%s\\n" "$files" "$sparkConf" "${tableId:-unset}"; cat "$HOLDFAST_MESSAGE"'
    emr.standing(
        hf,
        queue.intake(target="both")
        + f"""
    params: {{id: , files: , sparkConf: none}}
    actions:
      here: {{run: {json.dumps(script)}, executor: local}}
      there: {{run: {json.dumps(script)}}}
    pipelines: {{both: [here, there]}}
    """,
    )
    body = '{"id": 7,\n "files": ["é $(x)", 1.10], "sparkConf": null, "tableId": "t"}'
    queue.send(body)
    assert "go one at a time" in hf("check").err
    hf("serve", "--until-idle")
    for action in ("here", "there"):
        assert hf("logs", 1, action).out == f'["é $(x)",1.10]\nnone\nunset\n{body}'
    assert has(hf.status(1), message=body)


def test_a_malformed_or_conflicting_message_is_a_failed_run_and_the_queue_moves_on(hf, queue):
    hf.write(queue.intake(key="id") + IMPORT)
    bad = {
        "not json": "not one JSON object",
        "[1]": "not a JSON object",
        '{"tableName": "t", "files": []}': "'id', is missing",
        '{"id": "job-2", "files": []}': "'tableName' is missing",
        '{"id": "a\\nb", "tableName": "t", "files": []}': "control character",
        json.dumps(sleepers(1) | {"tableName": "other"}): "names run 1",
    }
    queue.send(sleepers(1), *bad, sleepers(2))
    hf("serve", "--until-idle")
    assert sorted(hf.lines("starts")) == ["job-1", "job-2"]
    for run, (body, reason) in enumerate(bad.items(), 2):
        assert has(hf.status(run), state="failed", message=body)
        assert has(hf.job(run), reason="rejected")
        assert reason in hf.job(run)["message"]
    assert queue.left() == (0, 0)
    assert hf("resume", "--queue", "--state", "failed").out == ""
    assert "send a mended one" in hf("resume", 2, code=2).err


def test_a_message_that_comes_again_makes_no_second_run(hf, moto, queue):
    hf.write(queue.intake() + IMPORT)
    queue.send(sleepers(1), "malformed")
    replies, operations = [], set()

    def tamper(request, forward):
        operations.add(request.operation)
        check_against_model("sqs", request.operation, json.loads(request.body))
        if request.operation == "ReceiveMessage":
            replies.append(replies[0] if len(replies) == 1 else forward())
            return replies[-1]
        if len(replies) > 1:
            return forward()
        failed = [
            {"Id": entry["Id"], "SenderFault": False}
            for entry in json.loads(request.body)["Entries"]
        ]
        return 200, json.dumps({"Failed": failed}).encode()

    with Relay(moto.url, tamper) as relay:
        assert (
            "cannot delete"
            in hf("serve", "--until-idle", env={"AWS_ENDPOINT_URL_SQS": relay.url}).err
        )
    assert hf.states() == ["succeeded", "failed"]
    assert operations == {"ReceiveMessage", "DeleteMessageBatch"}
    assert queue.left() == (0, 0)


def test_a_message_for_a_serve_that_was_killed_in_its_long_poll_is_kept(hf, moto, queue):
    hf.write(queue.intake() + IMPORT)
    polls = []
    with Relay(
        moto.url, lambda request, forward: polls.append(request.operation) or forward()
    ) as relay:
        server = hf.start("serve", env={"AWS_ENDPOINT_URL_SQS": relay.url})
        until(lambda: polls)
        (reader,) = children(server.pid)
        crash(server)
        queue.send(sleepers(1))
        until(lambda: not alive(reader))
    assert hf.states() == ["queued"]
    assert queue.left() == (0, 0)


def test_serve_takes_messages_as_they_come_with_the_file_as_it_is_then(hf, queue):
    hf.write(queue.intake() + IMPORT)
    server = hf.start("serve")
    for number, text in enumerate(
        [IMPORT, IMPORT.replace('"$id"', "edited"), "\n    nonsense: ["], 1
    ):
        if number > 1:
            hf.write(queue.intake() + text)
        queue.send(sleepers(number))
        until(lambda number=number: len(hf.lines("starts")) == number)
    assert hf.lines("starts") == ["job-1", "edited", "edited"]
    (reader, _) = children(server.pid)
    server.terminate()
    assert finish(server) == 0
    assert "last valid file stays in use" in server.err
    queue.send(sleepers(4))
    until(lambda: not alive(reader))


def test_check_names_a_missing_right_and_takes_no_message(hf, moto, queue):
    hf.write(queue.intake() + IMPORT)
    queue.send(sleepers(1))
    hf("check", "--executors")

    def deny_deletes(request, forward):
        denied = (
            403,
            json.dumps({"__type": "com.amazon.coral.service#AccessDeniedException"}).encode(),
        )
        return denied if request.operation == "DeleteMessageBatch" else forward()

    with Relay(moto.url, deny_deletes) as relay:
        said = hf("check", "--executors", code=3, env={"AWS_ENDPOINT_URL_SQS": relay.url}).err
    assert "intake imports needs sqs:DeleteMessage" in said
    hf("serve", "--until-idle")
    assert hf.lines("starts") == ["job-1"]

    hf.write(queue.intake(queue_url=queue.url + "-misspelt") + IMPORT)
    hf("check", "--executors", code=3)
    assert "Queue" in hf("serve", "--until-idle", code=3).err


def test_the_example_imports_with_a_real_spark(hf, emr, moto, queue):
    shutil.copytree(ROOT / "examples" / "spark_import", hf.dir, dirs_exist_ok=True)
    text = (hf.dir / "holdfast.yaml").read_text()
    hf.write(
        text.replace("https://sqs.us-east-1.amazonaws.com/123456789012/imports", queue.url)
        .replace("s3://example-etl/holdfast", str(emr.store))
        .replace("s3://example-etl", str(hf.dir))
        .replace("--deploy-mode cluster", "--master 'local[1]'")
    )
    hf.env |= emr.settings()
    emr.service.add_cluster("imports")
    emr.service.environment |= {
        "PATH": f"{PEERS}:/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
    }
    rows = hf.write("key,value\nb,2\na,1\na,1\n", "rows é.csv")
    queue.send(
        sleepers(1)
        | {
            "files": [str(rows)],
            "sparkConf": {"spark.ui.enabled": "false", "spark.logConf": "true"},
        }
    )
    hf("serve", "--until-idle")
    log = hf("logs", "key:imports/job-1").out
    assert "imported 2 rows into events" in log
    assert "spark.yarn.tags=holdfast-" in log
    assert list((hf.dir / "tables/events/import=job-1").glob("*.parquet"))
