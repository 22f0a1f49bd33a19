"""A request that nobody waits for gives up its thread, or its place in the queue."""

import json
import os
import socket
import struct

import pytest
from serving.harness import (
    PATIENCE,
    batches_of,
    endless,
    once_answered,
    predict_request,
    save_model,
    tf1,
    wait_until,
    write,
)

PREDICT = "/v1/models/default:predict"
ENDLESS = predict_request({"x": [[1.0]]})


def signatures():
    x = tf1.placeholder("float32", [None, 1])
    return {"serving_default": ({"x": x}, {"y": endless(x)}), "add": ({"x": x}, {"y": x + 1})}


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    """One thread for each protocol, and no timeout to free it."""
    folder = tmp_path_factory.mktemp("cancellation")
    return {
        "model_base_path": save_model(folder / "1", signatures).parent,
        "monitoring_config_file": write(folder / "metrics", "prometheus_config { enable: true }"),
        "grpc_max_threads": 1,
        "rest_api_num_threads": 1,
        "grpc_timeout_in_ms": 0,
        "rest_api_timeout_in_ms": 0,
    }


def count(server, status):
    lines = server.rest("/monitoring/prometheus/metrics")[1].splitlines()
    return sum(int(line.split()[-1]) for line in lines if f'status="{status}"' in line)


def post(server, value, signature=""):
    body = json.dumps({"signature_name": signature, "instances": [[value]]})
    client = socket.create_connection(("127.0.0.1", server.rest_port), PATIENCE)
    client.sendall(f"POST {PREDICT} HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
    return client


def fill_grpc(server, request, places):
    """Calls that hold the thread and each place in the queue."""
    calls = [server.prediction.Predict.future(request) for _ in range(places + 2)]
    wait_until(lambda: any(call.done() for call in calls))
    return [call for call in calls if not call.done()]


def test_cancelled_grpc_calls_stop_running_and_waiting(serve, flags):
    server = serve(**flags, grpc_max_queued_requests=3)
    for call in fill_grpc(server, ENDLESS, 3):
        call.cancel()
    wait_until(lambda: count(server, "CANCELLED") == 4)
    assert server.predict({"x": [[0.0]]})["y"] == 0


def test_expired_calls_leave_the_queue_while_the_thread_is_busy(serve, flags):
    server = serve(**flags, grpc_max_queued_requests=1)
    running = server.prediction.Predict.future(ENDLESS)

    def expires():
        call = server.prediction.Predict.future(predict_request({"x": [[0.0]]}), 0.1)
        return call.code().name == "DEADLINE_EXCEEDED"

    for _ in range(3):
        wait_until(expires)
    assert not running.done()
    running.cancel()


def test_after_an_overload_long_runs_do_not_hold_up_a_short_one(serve, flags):
    one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    server = serve(**flags | {"grpc_max_threads": 4}, launcher=one_core)
    server.states()  # So that no time goes on connecting.
    for _ in range(4):
        late = [server.prediction.Predict.future(ENDLESS, 0.1) for _ in range(4)]
        assert "OK" not in {call.code().name for call in late}
    running = server.prediction.Predict.future(ENDLESS)
    assert once_answered(lambda: server.predict({"x": [[0.0]]}, timeout=1))["y"] == 0
    assert not running.done()
    running.cancel()


@pytest.mark.parametrize("resets", [False, True])
def test_requests_of_vanished_rest_clients_stop(serve, flags, resets):
    server = serve(**flags, rest_api_max_queued_requests=3)
    clients = [post(server, 1) for _ in range(5)]
    wait_until(lambda: count(server, "UNAVAILABLE") == 1)
    for client in clients:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
        client.close()
    wait_until(lambda: count(server, "CANCELLED") == 4)
    assert server.rest(PREDICT, {"instances": [[0]]}) == (200, {"predictions": [[0]]})


def test_a_waiting_client_that_has_only_stopped_sending_gets_its_answer(serve, flags, tmp_path):
    server = serve(**flags, **batches_of(2, tmp_path))
    with post(server, 1, "add") as client, client.makefile("rb") as stream:
        client.shutdown(socket.SHUT_WR)
        first_byte = stream.read(1)
        server.predict({"x": [[0.0]]}, signature="add")  # Fills the batch.
        head, body = (first_byte + stream.read()).split(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200 OK\r\n")
    assert json.loads(body) == {"predictions": [[2]]}


def test_a_cancelled_call_leaves_its_batch(serve, flags, tmp_path):
    server = serve(**flags, **batches_of(2, tmp_path), grpc_max_queued_requests=0)
    (waiting,) = fill_grpc(server, predict_request({"x": [[1.0]]}, signature="add"), 0)
    waiting.cancel()
    whole = once_answered(lambda: server.predict({"x": [[1.0], [2.0]]}, signature="add"))
    assert whole["y"].tolist() == [[2], [3]]
    assert count(server, "CANCELLED") == 1
