"""Normalising and splitting, on every character and on hard text."""

import re
from pathlib import Path

import fuseline
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_text as text
from fuseline import _core
from oracle import Twin, both_refuse, compare
from tensorflow.python.framework import op_def_registry
from tensorflow_text.python.ops.regex_split_ops import gen_regex_split_ops
from tensorflow_text.python.ops.unicode_script_tokenizer import gen_unicode_script_tokenizer
from tensorflow_text.python.ops.whitespace_tokenizer import gen_whitespace_tokenizer
from texts import every_character, hard_texts

STRINGS = ("string", [None])
HARD = hard_texts(1500)


def test_operands_and_outputs_have_tensorflows_names():
    source = (Path(__file__).parents[2] / "src/import/saved/output_names.cc").read_text()
    rows = re.findall(r'\{"([^"]+)",\s+"([^"]+)"\}', re.sub(r'"\s+"', "", source))
    listed = {op: outputs.split() for ops, outputs in rows for op in ops.split()}
    ours = [op for op in _core.registered_ops() if op[0] == "text"]
    assert ours
    for _, name, aliases, operands, _ in ours:
        definition = op_def_registry.get([name, *aliases][-1])
        assert operands == [a.name + "..." * bool(a.number_attr) for a in definition.input_arg]
        outputs = [f"{a.name}*{a.number_attr}".rstrip("*") for a in definition.output_arg]
        assert len(outputs) == 1 or listed[definition.name][: len(outputs)] == outputs


def test_normal_forms():
    def build(x):
        forms = [text.normalize_utf8(x, form) for form in ("NFC", "nfd", "NFKC", "NFKD")]
        return [*forms, text.case_fold_utf8(x), text.normalize_utf8(forms[1], "NFC")]

    marks = np.array([("a" + "\u0301\u0323" * 300).encode()], object)
    with Twin(build, x=("string", None)) as twin:
        for x in (HARD, every_character(), every_character(between="\u0323"), marks, HARD[9]):
            assert twin.check(x=x)


def test_whitespace_and_regular_expressions():
    def build(x):
        return [
            text.WhitespaceTokenizer().tokenize_with_offsets(x),
            text.regex_split_with_offsets(x, r"\s+|\pP", r"\pP"),
            text.regex_split_with_offsets(x, r"^a|b$|\bc"),
            gen_regex_split_ops.regex_split_with_offsets(x, "a(b)c?", "b"),
            gen_regex_split_ops.regex_split_with_offsets(x, "(a)(b)", ""),
            gen_regex_split_ops.regex_split_with_offsets(x, "a", "a"),
        ]

    with Twin(build, x=STRINGS) as twin:
        for x in (HARD, HARD[:0], every_character()):
            assert twin.check(x=x)
    both_refuse(lambda x: text.regex_split(x, "("), HARD[:3])


def test_a_pattern_that_tensorflow_would_never_finish_is_refused():
    with (
        Twin(lambda x: text.regex_split(x, "a*"), x=STRINGS) as twin,
        pytest.raises(fuseline.errors.InvalidArgumentError, match="would never end"),
    ):
        twin.run(twin.fused, x=np.array([b"ab"], object))


def test_scripts():
    def of_codes(codes, splits):
        by_script = gen_unicode_script_tokenizer.unicode_script_tokenize_with_offsets
        return [
            tf.strings.unicode_script(codes),
            by_script(codes, splits, keep_whitespace=False),
            by_script(codes, splits, keep_whitespace=True),
            gen_whitespace_tokenizer.whitespace_tokenize_with_offsets(codes, splits),
        ]

    codes = np.int32([*range(-2, 0x32400), *range(0xE0000, 0xE0200), 0x10FFFF, 0x110000])
    compare(of_codes, codes, np.int32([0, 0, 35, len(codes)]))
    compare(
        lambda x: [
            text.UnicodeScriptTokenizer(keep).tokenize_with_offsets(x) for keep in (False, True)
        ],
        HARD[[len(each) > 0 for each in HARD]],
    )


def test_ngrams():
    def build(x, grid):
        words = text.WhitespaceTokenizer().tokenize(x)
        nested = tf.RaggedTensor.from_row_limits(words, [2, tf.size(x)])
        join = text.Reduction.STRING_JOIN
        return [
            text.ngrams(data, width, reduction_type=join, string_separator="+" * (3 - width))
            for data in (words, grid, nested)
            for width in (1, 2, 3)
        ]

    # TensorFlow reads past the end of a dense tensor that holds more text than this.
    letters = np.array([b"a", b"", b"bc", b"\xff", b"d", b" ", b"e", b"f"], object)
    with Twin(build, x=STRINGS, grid=("string", [None, None])) as twin:
        assert twin.check(x=HARD[:200], grid=letters.reshape(2, 4))
        assert twin.check(x=HARD[:2], grid=letters.reshape(4, 2))
