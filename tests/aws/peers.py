"""moto, for S3 and SQS; botocore's models; and a relay that can tamper with requests."""

import contextlib
import functools
import http.client
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import boto3
import botocore.session
from botocore.validate import ParamValidator

from harness import NO_AWS, until

PEERS = Path(sys.executable).parent


model_of = functools.cache(botocore.session.get_session().get_service_model)


def check_against_model(service, operation, request):
    model = model_of(service)
    report = ParamValidator().validate(request, model.operation_model(operation).input_shape)
    assert not report.has_errors(), (operation, report.generate_report())


class Moto:
    def __init__(self, **environment):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self.process = subprocess.Popen(
            [PEERS / "moto_server", "-H", "127.0.0.1", "-p", str(port)],
            env=NO_AWS | environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

        def listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        until(listening)

    def client(self, service):
        return client(service, self.url)

    def stop(self):
        self.process.kill()
        self.process.wait()


def client(service, url, key="test"):
    keys = {"aws_access_key_id": key, "aws_secret_access_key": "test"}
    return boto3.client(service, region_name="us-east-1", endpoint_url=url, **keys)


class Relay(ThreadingHTTPServer):
    """Passes requests on to `target`. `tamper(request, forward)` gives (status, body) for each."""

    daemon_threads = True

    def __init__(self, target, tamper):
        super().__init__(("127.0.0.1", 0), _Relaying)
        self.target, self.tamper = target, tamper
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relaying(BaseHTTPRequestHandler):
    def relay(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.operation = self.headers.get("x-amz-target", "").rpartition(".")[2]

        def forward():
            connection = http.client.HTTPConnection(self.server.target.removeprefix("http://"))
            with contextlib.closing(connection):
                connection.request(self.command, self.path, self.body, dict(self.headers))
                response = connection.getresponse()
                return response.status, response.read()

        status, body = self.server.tamper(self, forward)
        with contextlib.suppress(ConnectionError):
            self.send_response_only(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_PUT = do_POST = do_DELETE = relay
