"""Batching changes no answer, and one bad request fails no other."""

import re

import fuseline
import keras
import numpy as np
import pytest
import tensorflow as tf
from oracle import assert_same
from serving.cases import every_case, serve_cases
from serving.harness import (
    PATIENCE,
    Server,
    batches_of,
    once_answered,
    predict_request,
    save_model,
    wait_until,
    write,
)
from whole_models.cases import case_named

tf1 = tf.compat.v1
ROWS = 6  # Of a full batch, which the tests fill, so that none depends on timing.


def signatures():
    x, ids = tf1.placeholder("float32", [None, None]), tf1.placeholder("int32", [None])
    text, scale = tf1.placeholder("string", [None]), tf1.placeholder("float32", [])
    grid = tf1.placeholder("int64", [None, 2])
    bags = tf.sparse.from_dense(grid)
    table = tf.constant([[1.0], [2.0], [3.0]])
    words = tf.strings.to_hash_bucket_fast(tf.strings.split(text), 2).to_tensor(-1) + 1
    mask = tf.not_equal(words, 0)
    vectors = tf.gather(table, words)
    masked = tf.reduce_sum(vectors * tf.cast(mask[..., None], "float32"), 1)
    return {
        "masked": ({"text": text}, {"y": masked}),
        "unmasked": ({"text": text}, {"y": tf.reduce_sum(vectors, 1)}),
        "rows": ({"x": x}, {"y": tf.nn.softmax(x), "sum": tf.reduce_sum(x, 1)}),
        "pick": ({"ids": ids, "text": text}, {"y": tf.gather(table, ids), "z": text + "!"}),
        "centre": ({"x": x}, {"y": x - tf.reduce_mean(x, 0)}),
        "split": ({"text": text}, {"y": tf.strings.split(text).to_tensor()}),
        "lookup": ({"grid": grid}, {"y": tf.nn.embedding_lookup_sparse(table, bags, None) + 1}),
        "scalar": ({"x": x, "scale": scale}, {"y": x * scale}),
        "total": ({"x": x}, {"y": tf.reduce_sum(x)}),
    }


def batching_flags(folder, parameters):
    return {
        "enable_batching": True,
        "batching_parameters_file": write(folder / "batching", parameters),
        "monitoring_config_file": write(folder / "metrics", "prometheus_config { enable: true }"),
    }


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model") / "1", signatures)


@pytest.fixture(scope="module")
def server(model):
    parameters = f"""
        max_batch_size {{ value: {ROWS} }}
        batch_timeout_micros {{ value: 600000000 }}
        allowed_batch_sizes: [3, {ROWS}]
        pad_variable_length_inputs: true"""
    with Server(model_base_path=model.parent, **batching_flags(model.parent, parameters)) as server:
        yield server


def batches(server):
    """How many there have been, and of how many requests in all."""
    page = server.rest("/monitoring/prometheus/metrics")[1]
    found = (re.search(rf"batch_requests_{part}\S+ (\d+)", page) for part in ("count", "sum"))
    return np.array([int(match[1]) if match else 0 for match in found])


def send_together(server, requests, timeout=PATIENCE, **spec):
    requests = [predict_request(inputs, **spec) for inputs in requests]
    return [server.prediction.Predict.future(request, timeout) for request in requests]


def check_together(server, model, signature, requests):
    alone = fuseline.load(model, signature=signature)
    calls = send_together(server, requests, signature=signature)
    for inputs, call in zip(requests, calls, strict=True):
        for key, want in alone.run(inputs).items():
            assert_same(tf.make_ndarray(call.result().outputs[key]), want, rtol=0, atol=0)


def matrices(*shapes):
    rng = np.random.default_rng(0)
    return [{"x": rng.normal(size=shape).astype("float32")} for shape in shapes]


def test_requests_of_equal_length_are_joined_and_none_is_padded(server, model):
    before = batches(server)
    check_together(server, model, "rows", matrices((1, 3), (4, 5), (2, 3), (2, 5), (3, 3)))
    assert (batches(server) - before).tolist() == [2, 5]


def test_rest_and_grpc_share_a_batch(server):
    before = batches(server)
    inputs = {"ids": [0, 1, 2], "text": ["a", "b", "c"]}
    (call,) = send_together(server, [inputs], signature="pick")
    body = {"signature_name": "pick", "inputs": inputs | {"text": ["d", "e", "f"]}}
    assert server.rest("/v1/models/default:predict", body)[1]["outputs"]["z"] == ["d!", "e!", "f!"]
    assert call.result().outputs["z"].string_val == [b"a!", b"b!", b"c!"]
    assert (batches(server) - before).tolist() == [1, 2]


def test_text_that_is_padded_under_a_mask_is_batched(server, model):
    before = batches(server)
    check_together(server, model, "masked", [{"text": ["a b c d"] * 3}, {"text": ["d", "", "a"]}])
    assert (batches(server) - before).tolist() == [1, 2]


def test_a_bad_request_fails_alone(server):
    requests = [{"ids": [i], "text": ["a"]} for i in (0, 1, 99, 2, 1, 0)]
    requests += [{"ids": [0.5], "text": ["a"]}, {"ids": [0]}]
    calls = send_together(server, requests, signature="pick")
    assert [call.code().name for call in calls].count("INVALID_ARGUMENT") == 3
    good = [call.result().outputs["y"].float_val[0] for call in calls if not call.exception()]
    assert good == [1, 2, 3, 2, 1]


@pytest.mark.parametrize(
    ("signature", "requests"),
    [
        ("centre", matrices((3, 2), (3, 2))),
        ("split", [{"text": ["a b c"] * 3}, {"text": ["d"] * 3}]),
        ("unmasked", [{"text": ["a b c"] * 3}, {"text": ["d"] * 3}]),
        ("lookup", [{"grid": np.int64([[1, 0], [2, 1], [0, 0]])}, {"grid": np.ones((3, 2), int)}]),
        (
            "scalar",
            [given | {"scale": np.float32(i)} for i, given in enumerate(matrices((3, 2)) * 2)],
        ),
        ("total", matrices((3, 2), (3, 2))),
        ("rows", matrices((ROWS + 1, 2), (0, 2))),
        ("pick", [{"ids": np.int32([0]), "text": ["a", "b"]}]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_joined_is_answered_alone(server, model, signature, requests):
    before = batches(server)
    check_together(server, model, signature, requests)
    assert (batches(server) == before).all()


def test_the_log_says_what_is_not_batched(server):
    assert re.search(r"signature 'centre' is not batched.*Mean", server.log)
    assert "signature 'rows' is not batched" not in server.log
    assert "pad_variable_length_inputs has no effect" in server.log


def test_a_batch_waits_no_longer_than_its_timeout(serve, model, tmp_path):
    flags = batching_flags(tmp_path, "batch_timeout_micros { value: 1000 }")
    server = serve(model_base_path=model.parent, grpc_timeout_in_ms=0, **flags)
    (call,) = send_together(server, matrices((1, 2)), timeout=None, signature="rows")
    assert call.result(PATIENCE).outputs["sum"].float_val


def test_an_empty_text_is_refused_in_a_batch_as_it_is_alone(serve, tmp_path):
    layers = keras.layers
    text = keras.Input((), dtype="string", name="text")
    words = layers.TextVectorization(vocabulary=["a", "b"])(text)
    state = layers.LSTM(2)(layers.Embedding(4, 3, mask_zero=True)(words))
    model = tmp_path / "model/1"
    keras.Model(text, {"y": state}).export(model, verbose=False)
    flags = batching_flags(
        tmp_path, "max_batch_size { value: 2 } batch_timeout_micros { value: 600000000 }"
    )
    server = serve(model_base_path=model.parent, **flags)

    check_together(server, model, "serving_default", [{"text": ["a b a"]}, {"text": ["b"]}])
    assert batches(server).tolist() == [1, 2]
    calls = send_together(server, [{"text": ["a b"]}, {"text": [""]}])
    assert [call.code().name for call in calls] == ["OK", "INVALID_ARGUMENT"]


def test_the_batch_queue_is_limited(serve, model, tmp_path):
    flags = batches_of(4, tmp_path, "max_enqueued_batches { value: 1 }")
    server = serve(model_base_path=model.parent, **flags)
    calls = send_together(server, matrices((3, 1), (3, 2), (3, 3)), signature="rows")
    wait_until(lambda: sum(call.done() for call in calls) == 2)
    (width,) = (width for width, call in enumerate(calls, 1) if not call.done())
    calls += send_together(server, matrices((1, width)), signature="rows")
    assert sorted(call.code().name for call in calls) == ["OK"] * 2 + ["UNAVAILABLE"] * 2


def test_a_batch_does_not_wait_out_a_deadline(server):
    (inputs,) = matrices((1, 2))
    assert "y" in once_answered(lambda: server.predict(inputs, timeout=0.5, signature="rows"))


@pytest.fixture(scope="module")
def case_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    with serve_cases(folder, **batching_flags(folder, "batch_timeout_micros { value: 3000 }")) as s:
        yield s


@every_case
def test_each_row_of_a_model_gets_its_own_answer(name, case_server):
    case = case_named(name)
    spec = {"name": name, "signature": case.signature}
    requests = [
        {key: value[row : row + 1] for key, value in run["inputs"].items()}
        for run in case.runs[:3]
        if all(value.ndim for value in run["inputs"].values())
        for row in range(min(3, *map(len, run["inputs"].values())))
    ]

    def outcome(call):
        return call.code() if call.exception() else dict(call.result().outputs)

    together = list(map(outcome, send_together(case_server, requests, **spec)))
    assert together == [outcome(*send_together(case_server, [one], **spec)) for one in requests]
