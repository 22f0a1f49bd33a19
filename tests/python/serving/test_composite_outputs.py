"""Ragged and sparse outputs over REST."""

import typing

import pytest
import tensorflow as tf
from serving.harness import Server


def unchecked(x):
    return tf.RaggedTensor.from_row_splits(tf.range(3), x, validate=False)


def pairs(x):
    words = tf.strings.split(x)
    return words.with_flat_values(tf.stack([words.flat_values] * 2, 1))


class Holder(tf.experimental.ExtensionType):
    __name__ = "serving.Holder"
    held: typing.Union[tf.RaggedTensor, tf.Tensor]  # noqa: UP007 (TensorFlow reads only this)


FUNCTIONS = {
    "held_words": lambda x: {"y": Holder(tf.strings.split(x))},
    "held_values": lambda x: {"y": Holder(tf.strings.split(x).values)},
    "values": lambda x: {"y": tf.strings.split(x).values},
    "letters_of_words": lambda x: {"y": tf.strings.bytes_split(tf.strings.split(x).values)},
    "held_lines": lambda x: {"y": Holder(x)},
    "words": lambda x: {"y": tf.strings.split(x)},
    "letters": lambda x: {"y": tf.strings.bytes_split(tf.strings.split(x))},
    "narrow": lambda x: {"y": tf.strings.split(x).with_row_splits_dtype("int32")},
    "pairs": lambda x: {"y": pairs(x)},
    "mixed": lambda x: {"size": tf.strings.length(x), "text_bytes": tf.strings.split(x)},
    "sparse": lambda x: {"y": tf.strings.split(x).to_sparse()},
}


@pytest.fixture(scope="module")
def predict(tmp_path_factory):
    def traced(function, dtype="string"):
        spec = tf.TensorSpec([None], dtype, "x")
        return tf.function(function, autograph=False).get_concrete_function(spec)

    signatures = {name: traced(function) for name, function in FUNCTIONS.items()}
    signatures["unchecked"] = traced(lambda x: {"y": unchecked(x)}, "int64")
    base = tmp_path_factory.mktemp("composites")
    tf.saved_model.save(tf.Module(), str(base / "1"), signatures=signatures)
    with Server(model_base_path=base) as server:
        yield lambda name, **body: server.rest(
            "/v1/models/default:predict", body | {"signature_name": name}
        )


def decoded(value):
    return value.decode() if isinstance(value, bytes) else list(map(decoded, value))


# In the first two, the values and the row splits are equally many.
@pytest.mark.parametrize("lines", [["a b"], ["ab c d", "", "e"], ["a b c d", "e"], ["", ""]])
@pytest.mark.parametrize("name", ["words", "letters", "narrow", "pairs"])
def test_each_instance_gets_its_nested_list(predict, name, lines):
    wanted = decoded(FUNCTIONS[name](tf.constant(lines))["y"].to_list())
    assert predict(name, instances=lines) == (200, {"predictions": wanted})


def test_a_ragged_output_goes_by_its_own_name_among_others(predict):
    rows = [{"size": 1, "text_bytes": [{"b64": "YQ=="}]}, {"size": 0, "text_bytes": []}]
    assert predict("mixed", instances=["a", ""]) == (200, {"predictions": rows})


def test_columns_give_the_dense_parts(predict):
    parts = {"y/row_splits": [0, 2], "y/values": ["a", "b"]}
    assert predict("words", inputs=["a b"]) == (200, {"outputs": parts})
    parts = {"y/dense_shape": [1, 2], "y/indices": [[0, 0], [0, 1]], "y/values": ["a", "b"]}
    assert predict("sparse", inputs=["a b"]) == (200, {"outputs": parts})


# Two values in a matrix make all three parts equally long.
@pytest.mark.parametrize("lines", [["a b"], ["a", "b"], ["a b c"]])
def test_a_sparse_output_is_not_dealt_out_as_rows(predict, lines):
    status, reply = predict("sparse", instances=lines)
    assert status == 400
    assert 'is sparse, and its parts have no rows; send "inputs"' in reply["error"]


def test_an_extension_types_parts_are_dealt_out_only_if_they_are_rows(predict):
    assert predict("held_lines", instances=["a b", "c"]) == (200, {"predictions": ["a b", "c"]})
    for lines in (["a b"], ["a b", "c"], ["a", "b c d"]):
        wanted = [line.split() for line in lines]
        assert predict("held_words", instances=lines) == (200, {"predictions": wanted})


@pytest.mark.parametrize("name", ["held_values", "letters_of_words"])
def test_a_composite_output_needs_a_row_for_each_instance(predict, name):
    status, reply = predict(name, instances=["a b", "c"])
    assert (status, "3 rows for 2 instances" in reply["error"]) == (400, True)


def test_a_plain_output_need_not_as_in_tensorflow_serving(predict):
    assert predict("values", instances=["a b", "c"]) == (200, {"predictions": ["a", "b", "c"]})


@pytest.mark.parametrize("splits", [[1, 3], [0, 2], [0, 9], [0, 9, 3], [0, -1, 3]])
def test_bad_row_splits_are_refused(predict, splits):
    status, reply = predict("unchecked", instances=splits)
    assert (status, "row splits that rise from 0 to 3" in reply["error"]) == (400, True)
