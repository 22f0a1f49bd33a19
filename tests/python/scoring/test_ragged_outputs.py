"""Which part of an output is a row's."""

import csv
import io
import json
import typing

import fuseline
import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from commands import command


class Parsed(tf.experimental.ExtensionType):
    __name__ = "scoring.Parsed"
    size: tf.Tensor
    language: str
    words: tf.RaggedTensor
    others: typing.Mapping[str, typing.Tuple[tf.RaggedTensor, ...]]  # noqa: UP006 (for TensorFlow)


def letters(x):
    return tf.strings.bytes_split(tf.strings.split(x))


def parsed(x):
    others = {"b": (letters(x),), "a": (tf.strings.split(x),)}
    return Parsed(tf.strings.length(x), "en", tf.strings.split(x), others)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    def traced(function, shape=(None,)):
        spec = tf.TensorSpec(shape, tf.string, "x")
        return tf.function(lambda x: {"y": function(x)}, autograph=False).get_concrete_function(
            spec
        )

    signatures = {
        "words": traced(tf.strings.split),
        "letters": traced(letters),
        "parsed": traced(parsed),
        "flat": traced(lambda x: tf.strings.split(x).values),
        "one_text": traced(tf.strings.split, ()),
        "one_text_letters": traced(letters, ()),
    }
    path = tmp_path_factory.mktemp("ragged")
    tf.saved_model.save(tf.Module(), str(path), signatures=signatures)
    return path


LINES = ["ab c", "", "d"]
WORDS = [line.split() for line in LINES]
LETTERS = [[list(word) for word in words] for words in WORDS]
ROWS = "".join(json.dumps({"x": line}) + "\n" for line in LINES)


def run(model, signature, text, *flags, **options):
    return command(
        "run", model, "--signature", signature, "--input", "-", *flags, stdin=text, **options
    )


def rows_of(*arguments):
    return [json.loads(line) for line in run(*arguments).splitlines()]


@pytest.mark.parametrize(
    ("signature", "want"),
    [("words", WORDS), ("letters", LETTERS), ("one_text", WORDS), ("one_text_letters", LETTERS)],
)
def test_each_row_gets_its_nested_list(model, signature, want):
    assert rows_of(model, signature, ROWS) == [{"y": cell} for cell in want]
    table = csv.DictReader(io.StringIO(run(model, signature, ROWS, "--output-format", "csv")))
    assert [json.loads(row["y"]) for row in table] == want
    answers = fuseline.load(model, signature=signature).predict(pa.table({"x": LINES}))
    assert answers.to_pydict() == {"y": want}


def test_ragged_fields_of_an_extension_type(model):
    want = {"y/0": [4, 0, 1], "y/others/a/0": WORDS, "y/others/b/0": LETTERS, "y/words": WORDS}
    table = pa.table({"x": LINES})
    assert fuseline.load(model, signature="parsed").predict(table).to_pydict() == want
    outputs = fuseline.load(model, signature="parsed").run({"x": LINES})
    assert outputs["y/words"].row_splits.numpy().tolist() == outputs["y/2"].tolist() == [0, 2, 2, 3]
    for text in (ROWS, json.dumps({"x": LINES})):
        assert rows_of(model, "parsed", text) == pa.table(want).to_pylist()


def test_named_tensors_are_split_only_into_the_rows_of_the_input(model):
    assert rows_of(model, "words", '{"x": ["a b", "c"]}') == [{"y": ["a", "b"]}, {"y": ["c"]}]
    assert rows_of(model, "flat", '{"x": ["a b", "c"]}') == [{"y": ["a", "b", "c"]}]
    assert rows_of(model, "one_text", '{"x": "a b"}') == [{"y": ["a", "b"]}]


def test_npz_takes_lists_of_one_length(model, tmp_path):
    path = tmp_path / "out.npz"
    run(model, "letters", "x\nab cd\nef gh\n", "--output", path)
    assert np.load(path)["y"].astype(str).tolist() == [
        [["a", "b"], ["c", "d"]],
        [["e", "f"], ["g", "h"]],
    ]
    assert "lists of one length" in run(model, "letters", ROWS, "--output", path, status=1)
