"""TensorFlow Serving's REST protocol: routes, both forms of predict, classify and regress."""

import base64
import json
import math
import re
import shlex
import urllib.request

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import json_format
from serving.harness import DEMO, ROOT, Server, model_config, save_adder, save_model, tf1, write
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef

DTYPES = ["float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint32", "uint64"]
DTYPES += ["uint16", "float16", "bfloat16", "bool", "string"]


def tensor_signatures():
    signatures = {}
    for dtype in DTYPES:
        x = tf1.placeholder(dtype)
        signatures[dtype] = {"x": x}, {"y": tf.identity(x)}
    a, b = tf1.placeholder("float32", [None, 2], "a"), tf1.placeholder("string", [None], "b")
    scale = tf1.placeholder_with_default(np.float32([10]), [None])
    column = tf1.placeholder("float32", [None, 1])
    return signatures | {
        "serving_default": ({"a": a, "b": b}, {"sum": tf.reduce_sum(a, 1), "text_bytes": b}),
        "bytes": ({"b": b}, {"only_bytes": b}),
        "total": ({"a": a}, {"total": tf.reduce_sum(a)}),
        "uneven": ({"a": a}, {"same": a, "flat": tf.reshape(a, [-1])}),
        "shape": ({"a": a}, {"shape": tf.shape(a)}),
        "scaled": ({"column": column, "scale": scale}, {"y": column[:, 0] * scale}),
        "half_plus_two": ({"x": column}, {"y": column * 0.5 + 2}),
    }


def example_signatures():
    def describe(serialized):
        features = tf.io.parse_example(
            tf.reshape(serialized, [-1]),
            {
                "age": tf.io.FixedLenFeature([], "float32"),
                "visits": tf.io.FixedLenFeature([], "int64", 0),
                "country": tf.io.FixedLenFeature([], "string", "?"),
                "tags": tf.io.VarLenFeature("string"),
            },
        )
        score = features["age"] + 100 * tf.cast(features["visits"], "float32")
        return score, features["country"], tf.sparse.to_dense(features["tags"])

    records = tf1.placeholder("string", [None])
    score, country, tags = describe(records)
    scores = tf.stack([score, -score], 1)
    classes = tf.stack([country, country + "!"], 1)
    one, column = tf1.placeholder("string", []), tf1.placeholder("string", [None, 1])
    weight = tf1.placeholder("float32", [None])
    return {
        "serving_default": ({"examples": records}, {"score": score, "tags": tags}),
        "regress": ({"inputs": records}, {"outputs": score[:, None]}, "regress"),
        "classify": ({"inputs": records}, {"classes": classes, "scores": scores}, "classify"),
        "scores": ({"inputs": records}, {"scores": scores}, "classify"),
        "classes": ({"inputs": records}, {"classes": classes}, "classify"),
        "scalar": ({"record": one}, {"score": describe(one)[0]}),
        "column": ({"records": column}, {"score": describe(column)[0]}),
        "weighted": ({"examples": records, "ages": weight}, {"score": score * weight}),
        "count": (
            {"inputs": records},
            {"outputs": tf.reduce_sum(tf.sign(tf.cast(tf.strings.length(tags), "float32")), 1)},
        ),
        "namesake": ({"country": records}, {"country": country}),
    }


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rest")
    save_model(folder / "tensors/1", tensor_signatures)
    save_model(folder / "examples/1", example_signatures)
    save_adder(folder / "adder/1", 1)
    save_adder(folder / "adder/2", 2)
    (folder / "demo").mkdir()
    (folder / "demo/1").symlink_to(DEMO)
    labels = 'model_version_policy { all {} } version_labels { key: "old one" value: 1 }'
    models = {name: folder / name for name in ("tensors", "examples", "demo")}
    config = model_config(**models, **{"an adder": (folder / "adder", labels)})
    metrics = 'prometheus_config { enable: true path: "/metrics" }'
    with Server(
        model_config_file=write(folder / "models", config),
        monitoring_config_file=write(folder / "monitoring", metrics),
        allow_version_labels_for_unavailable_models=True,
    ) as started:
        yield started


def call(server, path, signature="", **members):
    """The only member of a reply that must be a success."""
    status, reply = server.rest(f"/v1/models/{path}", members | {"signature_name": signature})
    assert status == 200, reply
    (answer,) = reply.values()
    return answer


def refusal(server, path, body, status=400):
    found, reply = server.rest(f"/v1/models/{path}", body)
    assert (found, list(reply)) == (status, ["error"]), reply
    return reply["error"]


def b64(data):
    return {"b64": base64.b64encode(data).decode()}


@pytest.mark.parametrize(
    ("path", "added"),
    [
        ("/v1/models/an%20adder:predict", 2),
        ("/v1/models/an%20adder/versions/001:predict", 1),
        ("/v1/models/%61n%20adder/labels/old%20one:predict", 1),
        ("/v1/Models/an%20adder/VERSIONS/2:predict", 2),
    ],
)
def test_a_path_chooses_the_version(server, path, added):
    assert server.rest(path, {"instances": [10]}) == (200, {"predictions": [10 + added]})


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("nobody:predict", "{}", 404),
        ("nobody", None, 404),
        ("nobody/metadata", None, 404),
        ("%ff%zz%:predict", "{}", 404),
        ("tensors/versions/2:predict", "{}", 404),
        ("tensors/versions/2", None, 404),
        ("tensors/labels/new:predict", "{}", 400),
        ("tensors/versions/-1:predict", "{}", 400),
        ("tensors/versions/99999999999999999999", None, 400),
        ("tensors/versions/1/labels/new", None, 400),
        ("tensors:predict", None, 400),
        ("tensors:train", "{}", 400),
        ("tensors/metadata", "{}", 400),
        ("tensors/", None, 400),
        ("", None, 400),
        ("tensors:predict", '{"signature_name": "none", "inputs": 1}', 400),
        ("tensors:classify", '{"examples": [{}]}', 400),
    ],
)
def test_what_is_not_served_is_refused(server, path, body, status):
    assert refusal(server, path, body, status)


def test_a_path_outside_the_api_is_not_json(server):
    assert server.rest("/<b>") == (404, "Not found. Models are under /v1/models/NAME.\n")


def test_status(server):
    def available(*versions):
        fine = {"state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
        return 200, {"model_version_status": [{"version": v, **fine} for v in versions]}

    assert server.rest("/v1/models/an%20adder") == available("2", "1")
    assert server.rest("/v1/models/an%20adder/labels/old%20one") == available("2", "1")
    assert server.rest("/v1/models/an%20adder/versions/1") == available("1")


def test_metadata(server):
    status, reply = server.rest("/v1/models/tensors/versions/1/metadata")
    assert status == 200
    assert reply["model_spec"] == {"name": "tensors", "signature_name": "", "version": "1"}
    signatures = reply["metadata"]["signature_def"]["signature_def"]
    assert signatures["serving_default"]["method_name"] == "tensorflow/serving/predict"
    assert signatures["serving_default"]["inputs"]["a"] == {
        "dtype": "DT_FLOAT",
        "tensor_shape": {
            "dim": [{"size": "-1", "name": ""}, {"size": "2", "name": ""}],
            "unknown_rank": False,
        },
        "name": "a:0",
    }
    for dtype in DTYPES:
        port = json_format.ParseDict(signatures[dtype], SignatureDef()).outputs["y"]
        assert tf.as_dtype(port.dtype) == dtype
        assert port.tensor_shape.unknown_rank


def test_requests_are_counted(server):
    call(server, "an%20adder:predict", instances=[1])
    refusal(server, "an%20adder:predict", "{")
    status, page = server.rest("/metrics")
    assert status == 200
    for code in ("OK", "INVALID_ARGUMENT"):
        assert f'request_count{{model_name="an adder",status="{code}"}}' in page


def test_rows_and_columns(server):
    rows = [{"a": [1, 2], "b": "x"}, {"b": b64(b"\xff"), "a": [3, 4.5]}]
    assert call(server, "tensors:predict", instances=rows) == [
        {"sum": 3, "text_bytes": b64(b"x")},
        {"sum": 7.5, "text_bytes": b64(b"\xff")},
    ]
    columns = {"a": [[1, 2]], "spare": [None, {}], "b": ["x"]}
    answer = call(server, "tensors:predict", inputs=columns)
    assert answer == {"sum": [3], "text_bytes": [b64(b"x")]}


def test_an_only_input_or_output_needs_no_name(server):
    for rows in ([[1, 2], [3, 4]], [{"x": [1, 2]}, {"x": [3, 4]}]):
        assert call(server, "tensors:predict", "int32", instances=rows) == [[1, 2], [3, 4]]
    for scalar in (7, {"x": 7}):
        assert call(server, "tensors:predict", "int32", inputs=scalar) == 7
    assert call(server, "tensors:predict", "string", inputs=b64(b"text")) == "text"
    assert call(server, "tensors:predict", "bytes", instances=["a", b64(b"b")]) == [
        b64(b"a"),
        b64(b"b"),
    ]


def test_an_input_with_a_default_may_be_left_out(server):
    rows = [{"column": [1]}, {"column": [2]}]
    assert call(server, "tensors:predict", "scaled", instances=rows) == [10, 20]
    for uneven in ([rows[0], rows[1] | {"scale": 1}], [rows[0] | {"scale": 1}, rows[1]]):
        body = {"signature_name": "scaled", "instances": uneven}
        assert "'scale' is missing" in refusal(server, "tensors:predict", body)


def test_declared_shapes_are_not_enforced(server):
    assert call(server, "tensors:predict", "half_plus_two", instances=[1, 2, 5]) == [2.5, 3, 4.5]
    assert call(server, "tensors:predict", "half_plus_two", instances=[[1]]) == [[2.5]]
    assert call(server, "tensors:predict", "shape", inputs=[[[1, 2, 3]]]) == [1, 1, 3]


def test_an_empty_tensor_has_the_declared_shape_or_says_its_own(server):
    assert call(server, "tensors:predict", "shape", inputs=[]) == [0, 2]
    shaped = {"a": {"shape": [0, 5], "data": []}}
    assert call(server, "tensors:predict", "shape", inputs=shaped) == [0, 5]


@pytest.mark.parametrize("dtype", DTYPES)
def test_values_come_back_exactly(server, dtype):
    if dtype == "string":
        values = ["", 'a"\\\n\0\x7f', "é𝄞", "]}\\", b64(b"\xc3")]
    elif dtype == "bool":
        values = [True, False]
    elif "int" in dtype:
        values = [int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)]
    else:
        bits = np.random.default_rng(0).bytes(8000)
        values = [
            *np.frombuffer(bits, tf.as_dtype(dtype).as_numpy_dtype).tolist(),
            math.nan,
            math.inf,
            -math.inf,
        ]
    answer = call(server, "tensors:predict", dtype, instances=values)
    if "float" in dtype:
        exact = "float64" if dtype == "float64" else "float32"
        np.testing.assert_array_equal(np.array(answer, exact), np.array(values, exact))
    else:
        assert json.dumps(answer) == json.dumps(values)


@pytest.mark.parametrize(
    ("dtype", "given", "printed"),
    [
        ("float32", "1, -0.0, 0.1, 100000, 1e6", "1.0,-0.0,0.1,100000.0,1e+06"),
        ("float32", "0.1234567, 1234567, 1e-5, 1e-99", "0.123456702,1234567.0,1e-05,0.0"),
        ("float32", "0.50000000000000000000, Inf, -Inf", "0.5,Infinity,-Infinity"),
        ("float64", "0.1, 0.1234567, NaN", "0.1,0.1234567,NaN"),
        (
            "float64",
            "1.1000001, -123456789012345678901",
            "1.1000000999999999,-1.2345678901234568e+20",
        ),
    ],
)
def test_floats_have_six_digits_or_all(server, dtype, given, printed):
    body = f'{{"signature_name": "{dtype}", "inputs": [{given}]}}'.encode()
    url = f"http://127.0.0.1:{server.rest_port}/v1/models/tensors:predict"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, body) as reply:
        assert reply.read().decode() == f'{{"outputs": [{printed}]}}'


@pytest.mark.parametrize(
    "body",
    [
        '\ufeff\n {"instances" : [ 1 ]}',
        '{"instances": [1]} and then "anything',
        '{"id": {"a": [1e3, null, "}"]}, "instances": [1], "signature_name": "serving_default"}',
        '{"inst\\u0061nces": [1], "deep": ' + "[" * 63 + "]" * 63 + "}",
    ],
)
def test_what_surrounds_the_tensors_is_ignored(server, body):
    assert server.rest("/v1/models/an%20adder:predict", body.encode()) == (
        200,
        {"predictions": [3]},
    )


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "found nothing"),
        (b"[1]", "a JSON object"),
        (b"{}", "neither"),
        (b'{"instances": [1], "inputs": [1]}', "both"),
        (b'{"inputs": [1], "inputs": [1]}', "twice"),
        (b'{"instances": [1]', "malformed JSON"),
        (b'{"instances": [1 2]}', "malformed JSON"),
        (b'{"instances": [1}]', "malformed JSON"),
        (b'{"instances": [1], "id": [1 2]}', "malformed JSON"),
        (b'{"instances": [1], "id": nil}', "found nil"),
        (b'{"instances": ["1]}', "no end"),
        (b'{"instances": ["\xff"]}', "UTF-8"),
        (b'{"instances": [1], "signature_name": 1}', "signature_name"),
        (b'{"instances": [1], "deep": ' + b"[" * 64 + b"]" * 64 + b"}", "limit of 64"),
        (b'{"instances": ' + b"[" * 1_000_000, "limit of 64"),
        (rb'{"instances":[\"],"x":' + b"[" * 1_000_000 + rb'"\""]}', "backslash"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_refused(server, body, words):
    assert words in refusal(server, "an%20adder:predict", body)


@pytest.mark.parametrize(
    ("signature", "members", "words"),
    [
        ("int32", {"instances": []}, "empty"),
        ("int32", {"instances": 1}, "a list"),
        ("int32", {"instances": [1, 1.0]}, "instances[1]: input 'x': expected an integer"),
        ("int32", {"instances": ["1"]}, "expected an integer"),
        ("int8", {"instances": [128]}, "128"),
        ("uint64", {"instances": [-1]}, "fits uint64"),
        ("bool", {"instances": [1]}, "true or false"),
        ("float32", {"instances": [None]}, "found null"),
        ("float32", {"instances": [[1], [2, 3]]}, "one length"),
        ("float32", {"instances": [[1], 2]}, "expected a list"),
        ("float32", {"inputs": [1, [2]]}, "one depth"),
        ("string", {"instances": [1]}, "a string"),
        ("string", {"instances": [{"b64": "*"}]}, "base64"),
        ("string", {"instances": [{"b64": 1}]}, "b64"),
        ("string", {"instances": [{"b64": "", "more": ""}]}, 'only the key "b64"'),
        ("", {"instances": [[1, 2]]}, "the inputs 'a', 'b'"),
        ("", {"inputs": [[1, 2]]}, "the inputs 'a', 'b'"),
        ("", {"instances": [{"a": [1, 2]}]}, "'b' is missing"),
        ("", {"inputs": {"a": [[1, 2]]}}, "'b' is missing"),
        ("", {"instances": [{"a": [1, 2], "b": "", "c": 1}]}, "found 'c'"),
        ("total", {"instances": [[1, 2]]}, "is a scalar"),
        ("uneven", {"instances": [[1, 2]]}, "rows"),
        ("float16", {"instances": [70000]}, "fits float16"),
        ("uint16", {"instances": [65536]}, "65536"),
    ],
)
def test_a_bad_tensor_is_refused(server, signature, members, words):
    assert words in refusal(server, "tensors:predict", members | {"signature_name": signature})


def test_mangled_bodies_are_answered_or_refused(server):
    rng = np.random.default_rng(0)
    features = {"age": 1.5, "tags": ["a\\", b64(b"b")], "visits": [2]}
    for path, members in [
        ("tensors:predict", {"instances": [{"a": [1, 2], "b": b64(b"x")}] * 2, "id": {"a": []}}),
        ("examples:predict", {"instances": [features, {"age": 1}]}),
        ("examples:regress", {"signature_name": "regress", "context": {}, "examples": [features]}),
    ]:
        for _ in range(200):
            body = list(json.dumps(members))
            for position in rng.integers(len(body), size=rng.integers(1, 4)):
                body[position] = rng.choice(["", *'{}[]",:\\1 '])
            assert server.rest(f"/v1/models/{path}", "".join(body))[0] in (200, 400), "".join(body)


def test_regress(server):
    examples = [{"age": 1.0}, {"age": [2e0], "visits": True, "tags": [], "unread": [1, 2]}]
    assert call(server, "examples:regress", "regress", examples=examples) == [1, 102]
    shared = {"context": {"visits": 3, "age": 0.5}, "examples": [{}, {"age": 2.0}]}
    assert call(server, "examples:regress", "regress", **shared) == [300.5, 302]


def test_bools_and_integers_are_one_kind(server):
    examples = [{"age": 1.0, "visits": [True], "unread": [False, 2, True]}]
    assert call(server, "examples:regress", "regress", examples=examples) == [101]


def test_an_empty_list_overrides_the_context(server):
    shared = {"context": {"age": 1.0, "tags": ["a", "b"]}, "examples": [{"tags": []}, {}]}
    assert call(server, "examples:regress", "count", **shared) == [0, 2]


@pytest.mark.parametrize(
    ("signature", "pairs"),
    [
        ("classify", [["NO", 1.5], ["NO!", -1.5]]),
        ("scores", [["", 1.5], ["", -1.5]]),
        ("classes", [["NO", 0], ["NO!", 0]]),
    ],
)
def test_classify(server, signature, pairs):
    examples = [{"age": 1.5, "country": "NO"}, {"age": 1.5, "country": [b64(b"NO")]}]
    assert call(server, "examples:classify", signature, examples=examples) == [pairs, pairs]


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({}, 'no "examples"'),
        ({"examples": []}, "empty"),
        ({"examples": {}}, "a list"),
        ({"examples": [1]}, "examples[0]: expected an object"),
        ({"examples": [{"age": 1}]}, "age"),
        ({"examples": [{"age": None}]}, "found null"),
        ({"examples": [{"age": [[1.0]]}]}, "flat list"),
        ({"examples": [{"age": [1.0, 2]}]}, "feature 'age': expected values of one kind"),
        ({"examples": [{"age": [1.0, True]}]}, "one kind"),
        ({"examples": [{"age": 1.0, "visits": 2**63}]}, "fits int64"),
        ({"examples": [{"age": 1.0}], "context": []}, "context: expected an object"),
    ],
)
def test_bad_examples_are_refused(server, members, words):
    assert words in refusal(server, "examples:regress", members | {"signature_name": "regress"})


def test_a_context_cannot_multiply_without_end(server):
    body = {"signature_name": "regress", "context": {"a": "a" * 100_000}, "examples": [{}] * 20_000}
    assert "over the limit" in refusal(server, "examples:regress", body, 429)


def test_an_empty_output_cannot_take_all_memory(server):
    body = {"signature_name": "int32", "inputs": {"x": {"shape": [10**15, 0], "data": []}}}
    assert "over the limit" in refusal(server, "tensors:predict", body, 429)


def serialized(age, country=b"?"):
    example = tf.train.Example()
    example.features.feature["age"].float_list.value.append(age)
    example.features.feature["country"].bytes_list.value.append(country)
    return b64(example.SerializeToString())


def test_features_serve_in_place_of_examples(server):
    rows = [
        {"age": 31, "visits": 2.0, "tags": ["a", b64(b"b")], "unread": {"x": 1}},
        {"age": [1.5], "tags": None},
        serialized(7),
        {"examples": serialized(8)},
    ]
    assert call(server, "examples:predict", instances=rows) == [
        {"score": 231, "tags": ["a", "b"]},
        *({"score": score, "tags": ["", ""]} for score in (1.5, 7, 8)),
    ]


@pytest.mark.parametrize(
    ("signature", "rows", "answer"),
    [
        ("scalar", [{"age": 3}], [3]),
        ("column", [{"age": 3}, {"age": 4}], [3, 4]),
        ("weighted", [{"ages": 2, "age": 3}, {"examples": serialized(4), "ages": 3}], [6, 12]),
        (
            "namesake",
            [{"age": 1, "country": "NO"}, {"country": serialized(1, b"SE")}],
            ["NO", "SE"],
        ),
    ],
)
def test_features_fit_any_signature_that_parses_them(server, signature, rows, answer):
    assert call(server, "examples:predict", signature, instances=rows) == answer


@pytest.mark.parametrize(
    "members",
    [
        {"instances": [[1, 2, 3]]},
        {"instances": [1.5]},
        {"instances": ["not an Example"]},
        {"instances": [{}]},
        {"instances": [{"years": 1}]},
        {"instances": [{"age": "old"}]},
        {"instances": [{"age": 1, "visits": 1.5}]},
        {"inputs": [[1, 2, 3]]},
        {"inputs": {"age": [1]}},
    ],
    ids=json.dumps,
)
def test_anything_else_gets_the_list_of_features(server, members):
    listed = "'age' (float32[]), 'country' (string[]), 'tags' (string[?]), 'visits' (int64[])"
    assert listed in refusal(server, "examples:predict", members)


def test_the_examples_in_the_docs(server):
    page = (ROOT / "docs/rest.md").read_text()
    ((command, printed),) = re.findall(r"^\$ (curl .*)\n(.*)", page, re.MULTILINE)
    _, url, _, body = shlex.split(command)
    status, reply = server.rest(url.removeprefix("localhost:8501"), body)
    (row,), (shown,) = reply["predictions"], json.loads(printed)["predictions"]
    assert (status, row) == (200, shown | {"confidence": pytest.approx(shown["confidence"], 1e-4)})
    (features,) = re.findall(r"```json\n(.*?)```", page, re.DOTALL)
    assert [row["score"] for row in call(server, "examples:predict", **json.loads(features))] == [
        31,
        58,
    ]
