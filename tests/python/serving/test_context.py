"""Inputs and features that the rows of a Predict request share, given once."""

import base64

import numpy as np
import pytest
import tensorflow as tf
from serving.harness import Server, batches_of, example, refused, save_model, save_scorer

tf1 = tf.compat.v1
PREDICT = "/v1/models/default:predict"


def signatures():
    user, item = tf1.placeholder("float32", [None, 2]), tf1.placeholder("float32", [None])
    y = tf.reduce_sum(user, 1) * item
    return {
        "serving_default": ({"user": user, "item": item}, {"y": y}),
        "mixing": ({"user": user, "item": item}, {"y": tf.cumsum(y)}),
        "prefixed": ({"context/user": user, "item": item}, {"y": y}),
    }


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its batches never fill, so a request that joined one would not be answered."""
    folder = tmp_path_factory.mktemp("model")
    save_model(folder / "1", signatures)
    with Server(model_base_path=folder, **batches_of(100, folder)) as server:
        yield server


@pytest.mark.parametrize(
    ("body", "reply"),
    [
        ({"instances": [{"item": 1}, {"item": 2}]}, {"predictions": [3, 6]}),
        ({"instances": [1, 2]}, {"predictions": [3, 6]}),
        ({"inputs": {"item": [1, 2]}}, {"outputs": [3, 6]}),
        ({"inputs": [1, 2], "signature_name": "mixing"}, {"outputs": [3, 9]}),
    ],
)
def test_rest(server, body, reply):
    assert server.rest(PREDICT, body | {"context": {"user": [1, 2]}}) == (200, reply)


@pytest.mark.parametrize(
    ("context", "instance", "cause"),
    [
        ([1, 2], {"item": 1}, 'an object as "context"'),
        ({"usr": [1, 2]}, {"item": 1}, "context: the model has no input 'usr'"),
        ({"user": [1, "a"]}, {"item": 1}, "context: input 'user'"),
        ({"user": [[1, 2], [3, 4]]}, {"item": 1}, "expected one row"),
        ({"user": [1, 2]}, {"item": 1, "user": [1, 2]}, "both in the context and beside it"),
        ({"user": [1, 2]}, {}, "input 'item' is missing"),
    ],
)
def test_rest_refuses(server, context, instance, cause):
    status, reply = server.rest(PREDICT, {"context": context, "instances": [instance]})
    assert status == 400
    assert cause in reply["error"]


def test_grpc(server):
    items = {"item": np.float32([1, 2, 3])}
    for user in (np.float32([1, 2]), np.float32([[1, 2]])):
        assert server.predict(items | {"context/user": user})["y"].tolist() == [3, 6, 9]
    with refused("INVALID_ARGUMENT", "no input 'usr'"):
        server.predict(items | {"context/usr": np.float32([1, 2])})
    with refused("INVALID_ARGUMENT", "expected the dtype float32"):
        server.predict(items | {"context/user": np.int32([1, 2])})


def test_an_input_may_be_named_like_a_context(server):
    inputs = {"context/user": np.float32([[1, 2], [3, 4]]), "context/item": np.float32(2)}
    assert server.predict(inputs, signature="prefixed")["y"].tolist() == [6, 14]


def test_features_are_added_to_each_example(serve, tmp_path):
    save_scorer(tmp_path / "1")
    server = serve(model_base_path=tmp_path)
    record = {"b64": base64.b64encode(example(x=3).SerializeToString()).decode()}
    body = {
        "signature_name": "regress",
        "context": {"bias": 10},
        "instances": [{"x": 1}, {"x": 2, "bias": 0}, record],
    }
    assert server.rest(PREDICT, body) == (200, {"predictions": [[12], [4], [16]]})
    body |= {"context": {"x": 1}, "instances": [{"bias": 1}, {}]}
    assert server.rest(PREDICT, body) == (200, {"predictions": [[3], [2]]})
