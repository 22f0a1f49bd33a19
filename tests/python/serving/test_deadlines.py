"""A request's deadline ends the run itself, which frees its thread."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from serving.harness import (
    PATIENCE,
    batches_of,
    endless,
    example,
    once_answered,
    refused,
    save_model,
    tf1,
    wait_until,
)
from tensorflow_serving.apis import regression_pb2

PREDICT = "/v1/models/default:predict"
ROWS = 1000


def signatures():
    x, records = tf1.placeholder("float32", [None, 1]), tf1.placeholder("string", [None])
    feature = tf.io.parse_example(records, {"x": tf.io.FixedLenFeature([1], "float32")})["x"]
    # A loop is never batched. These layers are, and take many seconds for ROWS rows.
    weights, deep = tf.constant(np.eye(1024, dtype="float32")), x @ tf.ones([1, 1024])
    for _ in range(500):
        deep = tf.tanh(deep @ weights)
    return {
        "serving_default": ({"x": x}, {"y": endless(x)}),
        "regress": ({"inputs": records}, {"outputs": endless(feature)}, "regress"),
        "deep": ({"x": x}, {"y": tf.reduce_sum(deep, 1)}),
    }


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    base = save_model(tmp_path_factory.mktemp("deadlines") / "1", signatures).parent
    return {
        "model_base_path": base,
        "enable_model_warmup": "false",
        "tensorflow_intra_op_parallelism": 1,
    }


def ran_out_of_time(server, body):
    """False if a stall made it wait in a queue for all of its time."""
    status, reply = server.rest(PREDICT, body)
    assert status in (429, 504), reply
    return status == 504 and "before the model could run" not in reply["error"]


def test_rest(serve, flags):
    server = serve(**flags, rest_api_num_threads=1, rest_api_timeout_in_ms=100)
    wait_until(lambda: ran_out_of_time(server, {"instances": [[1]]}))
    wait_until(lambda: server.rest(PREDICT, {"instances": [[0]]}) == (200, {"predictions": [[0]]}))


def test_the_deadline_of_a_grpc_client(serve, flags):
    server = serve(**flags, grpc_max_threads=1, grpc_timeout_in_ms=0)
    server.states()  # So that no time goes on connecting.
    with refused("DEADLINE_EXCEEDED"):
        server.predict({"x": [[1.0]]}, timeout=0.2)
    assert server.predict({"x": [[0.0]]})["y"] == 0


@pytest.mark.parametrize("timeout", [None, 100 * PATIENCE])
def test_a_grpc_call_ends_whatever_its_client_allows(serve, flags, timeout):
    server = serve(**flags, grpc_max_threads=1, grpc_timeout_in_ms=100)
    with refused("DEADLINE_EXCEEDED"):
        server.predict({"x": [[1.0]]}, timeout=timeout)
    request = regression_pb2.RegressionRequest(
        model_spec={"name": "default", "signature_name": "regress"},
        input={"example_list": {"examples": [example(x=1)]}},
    )
    with refused("DEADLINE_EXCEEDED"):
        server.prediction.Regress(request, timeout)
    assert once_answered(lambda: server.predict({"x": [[0.0]]}))["y"] == 0


def test_a_batch(serve, flags, tmp_path):
    server = serve(**flags, **batches_of(2 * ROWS, tmp_path), rest_api_timeout_in_ms=300)
    assert "signature 'deep' is not batched" not in server.log
    body = {"signature_name": "deep", "instances": [[row] for row in range(ROWS)]}
    with ThreadPoolExecutor(2) as pool:
        wait_until(lambda: all(list(pool.map(ran_out_of_time, [server] * 2, [body] * 2))))
