"""The gRPC API, through TensorFlow Serving's own client."""

import grpc
import numpy as np
import pytest
import tensorflow as tf
from oracle import assert_same
from serving.harness import (
    PATIENCE,
    Server,
    example,
    model_spec,
    predict_request,
    refused,
    save_model,
    save_scorer,
)
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    inference_pb2,
    regression_pb2,
)
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.apis.predict_pb2 import PredictRequest

tf1 = tf.compat.v1
DTYPES = ["float16", "bfloat16", "float32", "float64", "bool", "string"]
DTYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def signatures():
    echoes = {dtype: tf1.placeholder(dtype) for dtype in DTYPES}
    x, ids = tf1.placeholder("float32", [None, 1]), tf1.placeholder("int32", [None])
    scale = tf1.placeholder_with_default(2.0, [])
    sparse = tf1.sparse_placeholder("float32", [None, None])
    return {dtype: ({"x": echo}, {"y": tf.identity(echo)}) for dtype, echo in echoes.items()} | {
        "serving_default": (
            {"x": x, "ids": ids, "scale": scale},
            {"scaled": x * scale, "picked": tf.gather([1.0, 2.0], ids)},
        ),
        "sparse": ({"s": sparse}, {"y": tf.sparse.reduce_sum(sparse, 1)}),
        "unsupported": ({"x": x}, {"y": tf.linalg.inv(x)}),
    }


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model") / "7", signatures).parent


@pytest.fixture(scope="module")
def server(base):
    with Server(model_base_path=base, enable_model_warmup="false") as server:
        yield server


@pytest.fixture(scope="module")
def scorer(tmp_path_factory):
    base = save_scorer(tmp_path_factory.mktemp("scorer") / "1").parent
    with Server(model_base_path=base) as server:
        yield server


def extremes(dtype):
    kind = tf.as_dtype(dtype)
    values = {"string": [b"", b"\xff\0a"], "bool": [True, False]}.get(dtype) or [kind.min, kind.max]
    return np.array([values, values[::-1]], kind.as_numpy_dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_comes_back_in_its_typed_field(server, dtype):
    for value in (extremes(dtype), extremes(dtype)[0, 1:].reshape(()), extremes(dtype)[:, :0]):
        request = predict_request({"x": tf.make_tensor_proto(value, dtype)}, signature=dtype)
        reply = server.prediction.Predict(request, PATIENCE).outputs["y"]
        assert not reply.tensor_content
        got = tf.make_ndarray(reply)
        assert (got.dtype, got.shape, got.tolist()) == (value.dtype, value.shape, value.tolist())


def test_replies_as_tensor_content(base, serve):
    server = serve(
        model_base_path=base,
        enable_model_warmup="false",
        enable_serialization_as_tensor_content=True,
    )
    for dtype in ("float32", "int8", "string"):
        request = predict_request({"x": extremes(dtype)}, signature=dtype)
        reply = server.prediction.Predict(request, PATIENCE).outputs["y"]
        assert reply.tensor_content
        assert_same(tf.io.parse_tensor(reply.SerializeToString(), dtype), extremes(dtype))


def tensor(dtype, shape, **fields):
    shape = tf.TensorShape(shape).as_proto()
    return TensorProto(dtype=tf.as_dtype(dtype).as_datatype_enum, tensor_shape=shape, **fields)


@pytest.mark.parametrize(
    ("dtype", "fields"),
    [
        ("float32", {}),
        ("float32", {"float_val": [1, 2]}),
        ("float32", {"float_val": [1, 2, 3, 4]}),
        ("int8", {"int_val": [-1]}),
        ("int8", {"int_val": [5], "tensor_content": b"abc"}),
        ("string", {"string_val": [b"a", b"b"]}),
        ("string", {"tensor_content": b"\x01\x00\x02abc"}),
    ],
)
def test_tensors_are_read_as_tensorflow_reads_them(server, dtype, fields):
    x = tensor(dtype, [3], **fields)
    want = tf.io.parse_tensor(x.SerializeToString(), dtype)
    assert_same(server.predict({"x": x}, signature=dtype)["y"], want)


@pytest.mark.parametrize(
    ("x", "code", "text"),
    [
        (tensor("float32", [2], tensor_content=b"abc"), "INVALID_ARGUMENT", "expected 8 bytes"),
        (tensor("string", [1], tensor_content=b"\x01abc"), "INVALID_ARGUMENT", "2 more bytes"),
        (tensor("float32", [None]), "INVALID_ARGUMENT", "input 'x'"),
        (tensor("float32", None), "INVALID_ARGUMENT", "input 'x'"),
        (tensor("float32", [2**40, 2**40]), "INVALID_ARGUMENT", "input 'x'"),
        (tensor("float64", [1]), "INVALID_ARGUMENT", "expected the dtype float32"),
        (tensor("complex64", [1]), "INVALID_ARGUMENT", "dtype 8"),
        (tensor("resource", [1]), "INVALID_ARGUMENT", "dtype 20"),
        (TensorProto(), "INVALID_ARGUMENT", "expected a dtype"),
        (tensor("float32", [2**28], float_val=[1]), "RESOURCE_EXHAUSTED", "104857600 bytes"),
        (tensor("string", [2**20], string_val=[b"a" * 999]), "RESOURCE_EXHAUSTED", "full shapes"),
        (tensor("float32", [2**30, 0]), "RESOURCE_EXHAUSTED", "it is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_tensors(server, x, code, text):
    with refused(code, text):
        server.predict({"x": x}, signature="float32")


INPUTS = {"x": [[1.0], [2.0]], "ids": [1]}


def test_the_reply_names_the_version_and_signature(server):
    reply = server.prediction.Predict(predict_request(INPUTS), PATIENCE)
    spec = reply.model_spec
    assert (spec.name, spec.version.value, spec.signature_name) == ("default", 7, "serving_default")
    assert reply.outputs["scaled"].float_val == [2, 4]
    assert reply.outputs["picked"].float_val == [2]


def test_declared_shapes_are_not_enforced(server):
    assert server.predict(INPUTS | {"x": [1.0, 2.0, 5.0]})["scaled"].tolist() == [2, 4, 10]


def test_only_the_filtered_outputs_are_computed(server):
    inputs = INPUTS | {"ids": [9]}
    assert list(server.predict(inputs, outputs=["scaled"])) == ["scaled"]
    with refused("INVALID_ARGUMENT", "9"):
        server.predict(inputs)


@pytest.mark.parametrize(
    ("inputs", "spec", "code", "text"),
    [
        (INPUTS, {"name": "other"}, "NOT_FOUND", "Latest(other)"),
        (INPUTS, {"name": ""}, "INVALID_ARGUMENT", "Missing ModelSpec"),
        (INPUTS, {"version": 0}, "NOT_FOUND", "Specific(default, 0)"),
        (INPUTS, {"label": "stable"}, "INVALID_ARGUMENT", "label: stable"),
        (INPUTS, {"signature": "other"}, "FAILED_PRECONDITION", "no signature 'other'"),
        (INPUTS, {"signature": "unsupported"}, "UNIMPLEMENTED", "MatrixInverse"),
        (INPUTS, {"outputs": ["other"]}, "INVALID_ARGUMENT", "no output 'other'"),
        (INPUTS, {"outputs": ["scaled", "scaled"]}, "INVALID_ARGUMENT", "twice"),
        ({"x": [[1.0]]}, {}, "INVALID_ARGUMENT", "'ids' is missing"),
        ({"x": [[1.0]]}, {"outputs": ["scaled"]}, "INVALID_ARGUMENT", "'ids' is missing"),
        (INPUTS | {"extra": 1}, {}, "INVALID_ARGUMENT", "no input 'extra'"),
        (INPUTS, {"name": "é" * 2000}, "NOT_FOUND", "é...TRUNCATED"),
    ],
)
def test_refusals(server, inputs, spec, code, text):
    with refused(code, text):
        server.predict(inputs, **spec)


def test_a_sparse_input_goes_by_its_parts(server):
    parts = {"indices": np.int64([[0, 0], [0, 2]]), "values": [1.0, 2.0]}
    parts["dense_shape"] = np.int64([2, 3])
    inputs = {f"s/{name}": part for name, part in parts.items()}
    assert server.predict(inputs, signature="sparse")["y"].tolist() == [3, 0]


def test_metadata(server):
    def ask(*fields):
        request = get_model_metadata_pb2.GetModelMetadataRequest(
            model_spec=model_spec(), metadata_field=fields
        )
        return server.prediction.GetModelMetadata(request, PATIENCE)

    reply = ask("signature_def")
    found = get_model_metadata_pb2.SignatureDefMap()
    assert reply.metadata["signature_def"].Unpack(found)
    assert reply.model_spec.version.value == 7
    assert "unsupported" in found.signature_def
    assert found.signature_def["bool"].inputs["x"].tensor_shape.unknown_rank
    default = found.signature_def["serving_default"]
    assert default.method_name == "tensorflow/serving/predict"
    assert default.inputs["x"].dtype == tf.float32.as_datatype_enum
    assert tf.TensorShape(default.inputs["x"].tensor_shape).as_list() == [None, 1]
    assert set(default.outputs) == {"scaled", "picked"}
    for fields in ([], ["other"]):
        with refused("INVALID_ARGUMENT", "signature_def"):
            ask(*fields)


EXAMPLES = {"example_list": {"examples": [example(x=1), example(x=0)]}}
METHODS = {name: f"tensorflow/serving/{name}" for name in ("classify", "regress", "predict")}


def classify(server, signature, examples=EXAMPLES):
    request = classification_pb2.ClassificationRequest(
        model_spec=model_spec(signature=signature), input=examples
    )
    rows = server.prediction.Classify(request, PATIENCE).result.classifications
    return [[(entry.label, entry.score) for entry in row.classes] for row in rows]


def regress(server, signature, examples=EXAMPLES):
    request = regression_pb2.RegressionRequest(
        model_spec=model_spec(signature=signature), input=examples
    )
    return [row.value for row in server.prediction.Regress(request, PATIENCE).result.regressions]


def multi_inference(server, *tasks):
    tasks = [{"model_spec": model_spec(**spec), "method_name": METHODS[api]} for api, spec in tasks]
    request = inference_pb2.MultiInferenceRequest(tasks=tasks, input=EXAMPLES)
    return server.prediction.MultiInference(request, PATIENCE).results


def test_classify_and_regress(scorer):
    assert classify(scorer, "classify") == [[("no", -2), ("yes", 2)], [("no", 0), ("yes", 0)]]
    assert classify(scorer, "scores")[0] == [("", -2), ("", 2)]
    assert regress(scorer, "regress") == [2, 0]


def test_an_example_overrides_its_context(scorer):
    examples = [example(x=1), example(x=1, bias=5)]
    given = {"example_list_with_context": {"examples": examples, "context": example(bias=10)}}
    assert regress(scorer, "regress", given) == [12, 7]


@pytest.mark.parametrize(
    ("call", "signature", "examples", "text"),
    [
        (classify, "other", EXAMPLES, "no signature"),
        (classify, "regress", EXAMPLES, "cannot classify"),
        (regress, "classify", EXAMPLES, "cannot regress"),
        (regress, "wide", EXAMPLES, "found float32[2,2]"),
        (regress, "regress", {}, "at least one example"),
        (regress, "regress", {"example_list": {"examples": [example(bias=1)]}}, "x"),
    ],
)
def test_refused_examples(scorer, call, signature, examples, text):
    with refused("INVALID_ARGUMENT", text):
        call(scorer, signature, examples)


def test_method_names_are_checked_on_request(scorer, serve, tmp_path):
    assert classify(scorer, "scores")
    save_scorer(tmp_path / "1")
    strict = serve(model_base_path=tmp_path, enable_signature_method_name_check=True)
    assert classify(strict, "classify")
    with refused("INVALID_ARGUMENT", "method name"):
        classify(strict, "scores")


def test_multi_inference(scorer):
    tasks = [(api, {"signature": api}) for api in ("regress", "classify")]
    first, second = multi_inference(scorer, *tasks)
    assert (first.model_spec.signature_name, first.model_spec.version.value) == ("regress", 1)
    assert [row.value for row in first.regression_result.regressions] == [2, 0]
    assert second.classification_result.classifications[0].classes[1].label == "yes"

    for code, text, bad_tasks in [
        ("INVALID_ARGUMENT", "at least one task", []),
        ("INVALID_ARGUMENT", "two tasks", [tasks[0], tasks[0]]),
        ("INVALID_ARGUMENT", "one model", [tasks[0], ("classify", {"name": "other"})]),
        ("UNIMPLEMENTED", "method name", [("predict", {})]),
    ]:
        with refused(code, text):
            multi_inference(scorer, *bad_tasks)


def test_health(server):
    check = server.channel.unary_unary("/grpc.health.v1.Health/Check")
    serving = b"\x08\x01"
    assert check(b"", PATIENCE) == check(b"\x0a\x0cModelService", PATIENCE) == serving
    with refused("NOT_FOUND"):
        check(b"\x0a\x01x", PATIENCE)


def test_unknown_methods_and_malformed_messages(server):
    with refused("UNIMPLEMENTED", "PredictStreamed"):
        server.channel.unary_unary("/tensorflow.serving.PredictionService/PredictStreamed")(b"")
    predict = server.channel.unary_unary("/tensorflow.serving.PredictionService/Predict")
    whole = predict_request(INPUTS).SerializeToString()
    for message in (b"", b"\xff", b"\x1f\x8b", whole[:-1], b"\x0a\x03\x0a\x05a"):
        with refused("INVALID_ARGUMENT"):
            predict(message, PATIENCE)
    with refused("NOT_FOUND", "Latest(?)"):
        predict(b"\x0a\x03\x0a\x01\xff", PATIENCE)


def field(number, *parts):
    """A field that holds a message, whose parts are bytes or messages."""
    joined = b"".join(p if isinstance(p, bytes) else p.SerializeToString() for p in parts)
    assert len(joined) < 128
    return bytes([number << 3 | 2, len(joined)]) + joined


def spec_part(**fields):
    return field(1, ModelSpec(**fields))


ECHO = spec_part(name="default", signature_name="int32")
X = field(2, field(1, b"x"), field(2, tensor("int32", [1], int_val=[5])))
TWO = tensor("int32", [2], int_val=[1, 2])
IN_PARTS = {
    "spec": spec_part(name="default") + X + spec_part(signature_name="int32"),
    "version": ECHO + X + spec_part(version={"value": 7}) + spec_part(version={}),
    "label then version": spec_part(version_label="none")
    + ECHO
    + X
    + spec_part(version={"value": 7}),
    "version then label": spec_part(version={"value": 7})
    + ECHO
    + X
    + spec_part(version_label="none"),
    "key twice": ECHO + field(2, field(1, b"x"), field(2, tensor("float32", [2**40]))) + X,
    "tensor": ECHO + field(2, field(2, TWO), field(1, b"x"), field(2, TensorProto(int_val=[3]))),
    "shape": ECHO + field(2, field(1, b"x"), field(2, TWO, tensor("int32", [3], int_val=[3]))),
    "wrong wire types": ECHO + X + b"\x08\x01\x10\x01\x18\x01" + field(1, b"\x08\x01\x10\x01"),
}


def outcome(server, method, message):
    call = server.channel.unary_unary(f"/tensorflow.serving.PredictionService/{method}")
    answer = call.future(message, PATIENCE)
    return answer.code().name, answer.details() or answer.result()


@pytest.mark.parametrize("name", IN_PARTS)
def test_a_request_in_parts_means_what_protobuf_makes_of_it(server, name):
    whole = PredictRequest.FromString(IN_PARTS[name])
    whole.DiscardUnknownFields()
    wanted = outcome(server, "Predict", whole.SerializeToString())
    assert outcome(server, "Predict", IN_PARTS[name]) == wanted
    assert (wanted[0] == "OK") == (name != "version then label")


@pytest.mark.parametrize(
    ("parts", "values"),
    [
        ([{"example_list": {"examples": [example(x=x)]}} for x in (1, 2)], [2, 4]),
        (
            [
                {"example_list_with_context": {"examples": [{}], "context": example(x=1, bias=1)}},
                {"example_list_with_context": {"examples": [{}], "context": example(bias=5)}},
            ],
            [7, 7],
        ),
        (
            [
                {"example_list": {"examples": [example(x=1)]}},
                {"example_list_with_context": {"context": example(bias=5)}},
                {"example_list": {"examples": [example(x=3)]}},
            ],
            [6],
        ),
    ],
)
def test_examples_in_parts_are_merged(scorer, parts, values):
    message = spec_part(name="default", signature_name="regress") + b"".join(
        regression_pb2.RegressionRequest(input=part).SerializeToString() for part in parts
    )
    reply = regression_pb2.RegressionResponse.FromString(outcome(scorer, "Regress", message)[1])
    assert [row.value for row in reply.result.regressions] == values


def test_a_request_cannot_have_inputs_without_end(server):
    scalar = field(2, b"\x08\x01")
    inputs = b"".join(field(2, field(1, b"%d" % i), scalar) for i in range(70_000))
    assert "may have 65536 inputs" in outcome(server, "Predict", ECHO + inputs)[1]


@pytest.mark.parametrize("how", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_compressed_requests(server, how):
    request = predict_request({"x": np.ones(10_000, "float32")}, signature="float32")
    reply = server.prediction.Predict(request, PATIENCE, compression=how)
    assert sum(reply.outputs["y"].float_val) == 10_000
