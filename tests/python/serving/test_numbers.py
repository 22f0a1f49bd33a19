"""Numbers over REST keep their value or are refused, as inputs and as features."""

import math

import pytest
import tensorflow as tf
from serving.harness import Server, save_model, tf1


def signatures():
    x, records = tf1.placeholder("float32", [None]), tf1.placeholder("string", [None])
    features = {"x": tf.io.FixedLenFeature([], "float32"), "id": tf.io.FixedLenFeature([], "int64")}
    parsed = tf.io.parse_example(records, features)
    return {
        "input": ({"x": x}, {"y": tf.identity(x)}),
        "feature": ({"examples": records}, {"y": parsed["x"]}),
        "id": ({"examples": records}, {"y": parsed["id"]}),
    }


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    def ask(signature, text):
        instance = {
            "input": text,
            "feature": f'{{"x": {text}, "id": 1}}',
            "id": f'{{"x": 1, "id": {text}}}',
        }[signature]
        body = f'{{"signature_name": "{signature}", "instances": [{instance}]}}'
        return server.rest("/v1/models/default:predict", body)[1]

    base = tmp_path_factory.mktemp("numbers")
    save_model(base / "1", signatures)
    with Server(model_base_path=base) as server:
        yield ask


@pytest.mark.parametrize("signature", ["input", "feature"])
def test_a_float_may_have_any_count_of_digits_but_must_fit(ask, signature):
    for text, value in [
        ("0.5" + "0" * 40, 0.5),
        ("3" + "0" * 30 + "e-30", 3),
        ("Inf", math.inf),
        ("-Infinity", -math.inf),
    ]:
        assert ask(signature, text) == {"predictions": [value]}
    assert math.isnan(ask(signature, "NaN")["predictions"][0])
    assert "fit" in ask(signature, "1e39")["error"]


def test_an_id_that_lost_digits_in_a_float_is_refused(ask):
    assert ask("id", "12345678901234567") == {"predictions": [12345678901234567]}
    assert ask("id", "17031368201.0") == {"predictions": [17031368201]}
    for text in ("1.2345678901234568e+16", "12345678901234568.0", "1.7031369e+10"):
        assert "lost its last digits" in ask("id", text)["error"]
