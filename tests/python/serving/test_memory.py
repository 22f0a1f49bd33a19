"""--memory_limit_bytes covers all that requests make the server hold, and small ones still pass."""

import contextlib
import gzip
import http.client
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from serving.harness import (
    PATIENCE,
    batches_of,
    once_answered,
    predict_request,
    refused,
    save_model,
    tf1,
    wait_until,
)

PREDICT = "/v1/models/default:predict"
LIMIT = 120_000_000


def signatures():
    x, n = tf1.placeholder("float32", [None]), tf1.placeholder("int64", [])
    ramp = tf.range(n)
    return {
        "serving_default": ({"x": x}, {"y": x + 1}),
        "ramp": ({"n": n}, {"y": ramp}),
        "peak": ({"n": n}, {"y": tf.reduce_max(tf.reverse(ramp, [0]) - ramp)}),
    }


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("memory") / "1", signatures).parent


@pytest.fixture
def limited(serve, base):
    """Starts a server, and checks in the end that it kept the limit and has its room back."""
    servers = []

    def start(**flags):
        servers.append(serve(model_base_path=base, memory_limit_bytes=f"{LIMIT:e}", **flags))
        return servers[0]

    yield start
    wait_until(lambda: ask(servers[0], "ramp", 1_000_000)[0] == 200)
    assert servers[0].peak_bytes() < LIMIT


def ask(server, signature, n):
    return server.rest(PREDICT, {"signature_name": signature, "inputs": n})


def assert_answers_small_requests(server):
    assert ask(server, "ramp", 3) == (200, {"outputs": [0, 1, 2]})
    assert server.predict({"n": np.int64(2)}, signature="ramp")["y"].tolist() == [0, 1]


def test_one_call_gets_a_share(limited):
    server = limited()
    status, reply = ask(server, "peak", LIMIT // 16)
    assert (status, f"{LIMIT // 4}" in reply["error"]) == (429, True)
    with refused("RESOURCE_EXHAUSTED", "limit"):
        server.predict({"n": np.int64(10**10)}, signature="ramp")


def test_running_calls_share_the_limit(limited):
    server = limited(rest_api_num_threads=32, limits="call_memory=1e12")
    sizes = [1_000_000, 10_000_000] * 32
    with ThreadPoolExecutor(32) as pool:
        replies = list(pool.map(lambda n: ask(server, "peak", n), sizes))
    for n, (status, reply) in zip(sizes, replies, strict=True):
        assert reply == {"outputs": n - 1} or (status == 429 and "memory" in reply["error"])
    assert {status for status, _ in replies} == {200, 429}


def test_inflated_and_parsed_bodies_count(limited):
    server = limited(rest_api_num_threads=8)
    body = gzip.compress(b'{"instances":[' + b"0," * 10_000_000 + b"0]}")
    with ThreadPoolExecutor(8) as pool:
        calls = [
            pool.submit(server.rest, PREDICT, body, {"Content-Encoding": "gzip"}) for _ in range(8)
        ]
    for status, reply in (call.result() for call in calls):
        assert (status, "--memory_limit_bytes" in reply["error"]) == (429, True)


@contextlib.contextmanager
def connections(server, count):
    with contextlib.ExitStack() as held:
        yield [
            held.enter_context(
                contextlib.closing(
                    http.client.HTTPConnection("127.0.0.1", server.rest_port, PATIENCE)
                )
            )
            for _ in range(count)
        ]


def test_unread_replies_count(limited):
    server = limited()
    with connections(server, 40) as clients:
        replies = []
        for client in clients:
            client.request("POST", PREDICT, '{"signature_name": "ramp", "inputs": 1000000}')
            replies.append(client.getresponse())
        assert [replies[0].status, replies[-1].status] == [200, 429]
        assert_answers_small_requests(server)
        assert json.load(replies[0])["outputs"][-1] == 999_999


def test_unfinished_bodies_count(limited):
    server = limited()
    with connections(server, 20) as clients:
        for client in clients:
            client.request("POST", PREDICT, b" " * 10_000_000, {"Content-Length": "10000001"})
        assert clients[-1].getresponse().status == 429
        assert_answers_small_requests(server)


def test_arriving_and_waiting_grpc_messages_count(limited, tmp_path):
    server = limited(grpc_max_threads=1, **batches_of(2, tmp_path))
    holder = server.prediction.Predict.future(predict_request({"x": [1.0]}), PATIENCE)
    large = predict_request({"x": np.zeros(2_500_000, "float32")}, version=2)
    calls = [server.prediction.Predict.future(large, PATIENCE) for _ in range(40)]
    wait_until(lambda: sum(call.done() for call in calls) >= 30)
    assert server.states() == {1: "AVAILABLE"}
    holder.cancel()
    # The few that had room to wait get as far as the version that they ask for.
    assert {call.code().name for call in calls} <= {"RESOURCE_EXHAUSTED", "NOT_FOUND"}
    once_answered(lambda: server.predict({"x": [1.0, 2.0]}))


def test_unread_grpc_replies_count(limited):
    server = limited()
    request = predict_request({"n": np.int64(1_000_000)}, signature="ramp").SerializeToString()
    predict = server.channel.unary_stream("/tensorflow.serving.PredictionService/Predict")
    unread = [predict(request, PATIENCE) for _ in range(80)]
    wait_until(lambda: any(call.done() for call in unread) or ask(server, "ramp", 10**6)[0] == 429)
    assert_answers_small_requests(server)
    for call in unread:
        call.cancel()


def test_a_model_that_does_not_fit_is_not_loaded(serve, tmp_path):
    def build():
        i = tf1.placeholder("int64", [None])
        table = tf.constant(np.arange(6_000_000, dtype="int64"))
        return {"serving_default": ({"i": i}, {"y": tf.gather(table, i)})}

    base = save_model(tmp_path / "1", build).parent
    server = serve(
        model_base_path=base, memory_limit_bytes=30e6, max_num_load_retries=0, wait=False
    )
    assert server.process.wait(PATIENCE) == 1
    assert "memory limit of 30000000" in server.log
