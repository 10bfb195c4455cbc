"""oprofiled --push, against a receiver with Pyroscope's documented limits and statuses."""

import base64
import gzip
import re
import shutil
import ssl
import subprocess
import threading
import time
from collections import Counter
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from always_on import control, run_workload, shut_down, start_daemon
from harness import SPLIT_SECONDS, assert_split, needs_root, wait_until

pytestmark = needs_root

PROGRAM = "pushed-split"
NAME = re.compile(r"[\w./-]+\{([\w.]+=[^,}]+,?)*\}", re.A)


def fields(message):
    """The top-level fields of a protobuf message."""

    def varint():
        nonlocal at
        value = shift = 0
        while True:
            byte, at = message[at], at + 1
            value, shift = value | (byte & 127) << shift, shift + 7
            if byte < 128:
                return value

    at = 0
    while at < len(message):
        tag, value = varint(), varint()
        if tag & 7 == 2:
            value, at = message[at : at + value], at + value
        yield tag >> 3, value


@dataclass
class Request:
    name: str
    headers: dict
    body: bytes
    status: int
    time: float


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.samples_max = 16000
        self.obstruct = lambda name: None  # or returns a status
        self.released = threading.Event()

    def handle_error(self, *_):
        """A daemon that hangs up, or distrusts the certificate."""

    def judge(self, url, query, body):
        if url.path != "/ingest":
            return 404
        if not NAME.fullmatch(query.get("name", "")) or query.get("format") != "pprof":
            return 400
        plain = gzip.decompress(body)
        profile = list(fields(plain))
        if len(plain) > 2 << 20 or sum(number == 2 for number, _ in profile) > self.samples_max:
            return 413
        strings = [value.decode() for number, value in profile if number == 6]
        types = [strings[dict(fields(value))[1]] for number, value in profile if number == 1]
        age = time.time() - dict(profile)[9] / 1e9
        if "-" in "".join(types) or not -600 < age < 3600:
            return 422
        return self.obstruct(query["name"]) or 200

    def answered(self, status=200):
        return [r for r in self.requests if r.status == status]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status = self.server.judge(url, query, body)
        self.server.requests.append(
            Request(query["name"], dict(self.headers), body, status, time.monotonic())
        )
        self.send_response(status)
        self.end_headers()
        self.wfile.write(b"" if status == 200 else b'{"message": "not today"}')

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def workload(opsis, build):
    """Runs the one program that the daemon records, and returns the words that select it."""
    program = shutil.copy(build("split.c"), opsis.directory / PROGRAM)
    return lambda seconds: run_workload(opsis, program, seconds)


def start_pushing(opsis, receiver, *words):
    image = ["--image", opsis.directory / PROGRAM]
    return start_daemon(opsis, "-g", "-F", 997, "--push", receiver.url, *image, *words)


def decode(opsis, requests):
    """Has Go's pprof merge the bodies, and count samples by function."""
    paths = [opsis.directory / f"{i}.pb.gz" for i in range(len(requests))]
    for path, request in zip(paths, requests):
        path.write_bytes(request.body)
    options = ["-top", "-sample_index=samples", "-nodefraction=0", "-symbolize=none"]
    text = subprocess.check_output(["go", "tool", "pprof", *options, *paths], text=True)
    rows = re.findall(r"^ *(\d+) +\S+% +\S+% +\d+ +\S+% +(.+)$", text, re.M)
    return +Counter({name: int(count) for count, name in rows})


def assert_all_arrived_once(opsis, receiver):
    pushed, recorded = decode(opsis, receiver.answered()), opsis.symbols()
    assert pushed.total() == recorded.total() and pushed["sixty"] == recorded["sixty"] > 0
    return pushed


def test_profiles_arrive_labelled_over_tls(opsis, receiver, workload):
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key"]
    opsis.run("openssl", "req", "-x509", *key, *subject, "-out", "ca")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(opsis.directory / "ca", opsis.directory / "key")
    receiver.socket = context.wrap_socket(receiver.socket, server_side=True)
    receiver.url = receiver.url.replace("http", "https")
    (opsis.directory / "secret").write_text("me:hunter2\r\n")

    distrustful = start_pushing(opsis, receiver)
    workload(SPLIT_SECONDS)
    assert "certificate" in shut_down(distrustful) and receiver.requests == []

    words = ["--push-ca=ca", "--push-credentials=secret", "--push-tenant=team"]
    daemon = start_pushing(opsis, receiver, *words)
    control(opsis, "--dump")
    wait_until(receiver.answered)
    assert "hunter2" not in shut_down(daemon)

    assert_split(assert_all_arrived_once(opsis, receiver))
    request = receiver.answered()[0]
    assert "{host=" in request.name and request.headers["X-Scope-OrgID"] == "team"
    assert request.headers["Authorization"] == "Basic " + base64.b64encode(b"me:hunter2").decode()


@pytest.mark.one_build
def test_backs_off_splits_and_sends_each_sample_once(opsis, receiver, workload):
    statuses = [None, 503, None, 429]
    receiver.obstruct = lambda name: statuses.pop(0) if statuses else None
    receiver.samples_max = 1
    daemon = start_pushing(opsis, receiver, "--push-interval=1s")
    workload(0.3)
    wait_until(lambda: receiver.answered(429) and receiver.requests[-1].status == 200)
    assert "not today" in shut_down(daemon)

    assert_all_arrived_once(opsis, receiver)
    assert receiver.answered(413)
    for failed, retry in zip(receiver.requests, receiver.requests[1:]):
        assert failed.status in (200, 413) or retry.time - failed.time >= 1


def test_refusal_is_not_retried(opsis, receiver, workload):
    receiver.obstruct = lambda name: 401
    daemon = start_pushing(opsis, receiver)
    workload(0.05)
    wait_until(lambda: "failing: HTTP 401" in control(opsis, "--status").stdout)
    assert "--push-credentials" in shut_down(daemon)
    receiver.obstruct = lambda name: None
    shut_down(start_pushing(opsis, receiver))
    assert receiver.answered(401) and not receiver.answered()


@pytest.mark.one_build
def test_silent_server_delays_nothing(opsis, receiver, workload):
    is_asked = threading.Event()
    receiver.obstruct = lambda name: is_asked.set() or (receiver.released.wait() and 503)
    daemon = start_pushing(opsis, receiver)
    workload(0.05)
    control(opsis, "--dump")
    assert is_asked.wait(60)

    meanwhile = workload(0.3)
    control(opsis, "--dump")
    assert opsis.report(meanwhile)["samples"] > 150
    shut_down(daemon)

    receiver.obstruct = lambda name: None
    shut_down(start_pushing(opsis, receiver))
    assert_all_arrived_once(opsis, receiver)
