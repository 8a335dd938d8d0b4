"""EMR's wire protocol on loopback, and the ways in which a call can go wrong."""

import contextlib
import json
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from emr_double.cluster import Json
from emr_double.service import RefusalError, Service


@dataclass
class Call:
    operation: str
    request: Json
    headers: dict[str, str]
    # When it came, and when and how it was answered.
    came: float = field(default_factory=time.time)
    applied: float | None = None
    reply: Json | None = None
    refusal: RefusalError | None = None


Apply = Callable[[], Json]
# Stands between a call and the service. Gives the reply, or None to hang up; may raise a refusal.
Fault = Callable[[Call, Apply], Json | None]


def lose_reply(_: Call, apply: Apply) -> None:
    apply()


def apply_late(seconds: float) -> Fault:
    """Hangs up at once, and applies the request later."""

    def fault(_: Call, apply: Apply) -> None:
        def quietly() -> None:
            with contextlib.suppress(RefusalError):
                apply()

        timer = threading.Timer(seconds, quietly)
        timer.daemon = True
        timer.start()

    return fault


def delay(seconds: float) -> Fault:
    def fault(_: Call, apply: Apply) -> Json:
        time.sleep(seconds)
        return apply()

    return fault


def refuse(code: str, message: str, status: int = 400) -> Fault:
    def fault(_: Call, __: Apply) -> None:
        raise RefusalError(code, message, status)

    return fault


class Server(ThreadingHTTPServer):
    """It runs whatever it is sent, so it answers only those who know `access_key`."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, service: Service, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.service = service
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.access_key = "DOUBLE" + secrets.token_hex(12).upper()
        self.calls: list[Call] = []
        # By operation: a fault for each of its next calls, and one for all after those.
        self.next_faults: dict[str, list[Fault]] = {}
        self.faults: dict[str, Fault] = {}

    def settings(self) -> dict[str, str]:
        """The environment that leads a client here, and nowhere else."""
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": "double",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        self.service.close()

    def service_actions(self) -> None:
        self.service.pass_time()

    def answer(self, call: Call) -> Json | None:
        def apply() -> Json:
            with self.service.lock:
                call.applied = time.time()
                call.reply = self.service.call(call.operation, call.request)
                return call.reply

        if f"Credential={self.access_key}/" not in call.headers.get("authorization", ""):
            raise RefusalError(
                "UnrecognizedClientException", "Use the access key that the double printed."
            )
        with self.service.lock:
            self.calls.append(call)
            queued = self.next_faults.get(call.operation)
            fault = queued.pop(0) if queued else self.faults.get(call.operation)
        return fault(call, apply) if fault else apply()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        call = Call(headers.get("x-amz-target", "").rpartition(".")[2], {}, headers)
        try:
            call.request = json.loads(body)
            status, reply = 200, self.server.answer(call)
        except ValueError:
            status, reply = 400, {"__type": "SerializationException"}
        except RefusalError as refusal:
            call.refusal = refusal
            status, reply = refusal.status, {"__type": refusal.code, "message": refusal.message}
        if reply is None:
            self.close_connection = True
            return
        text = json.dumps(reply).encode()
        self.send_response_only(status)
        self.send_header("Date", formatdate(usegmt=True))
        self.send_header("Content-Type", "application/x-amz-json-1.1")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()
