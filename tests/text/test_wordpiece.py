"""WordPiece in both forms, and the BERT tokenizers over them."""

import fuseline
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_text as text
from oracle import Twin
from tensorflow_text.core.pybinds import pywrap_fast_wordpiece_tokenizer_model_builder as builder
from tensorflow_text.python.ops.fast_wordpiece_tokenizer import gen_fast_wordpiece_tokenizer
from tensorflow_text.python.ops.wordpiece_tokenizer import gen_wordpiece_tokenizer
from texts import PIECES, every_character, hard_texts

STRINGS = ("string", [None])
HARD = hard_texts(1500)


def table():
    ids = np.where(np.array(PIECES) == "un", -1, np.arange(len(PIECES)))
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(PIECES, ids), 1)


def fast_model(indicator="##", most_bytes=100, whole_words=False, vocabulary=True):
    pieces = list(dict.fromkeys(piece.replace("##", indicator) for piece in PIECES))
    model = builder.build_fast_wordpiece_model(
        pieces, most_bytes, indicator, "[UNK]", whole_words, vocabulary
    )
    return np.frombuffer(model, np.uint8)


def test_wordpiece():
    def build(x):
        words = table()
        settings = [
            {},
            {"max_bytes_per_word": 4, "max_chars_per_token": 2},
            {"unknown_token": None, "max_bytes_per_word": 9},
            {"split_unknown_characters": True},
            {"split_unknown_characters": True, "unknown_token": None, "suffix_indicator": ""},
        ]
        tokenizers = [
            text.WordpieceTokenizer(words, token_out_type=tf.string, **s) for s in settings
        ]
        in_lengths = gen_wordpiece_tokenizer.wordpiece_tokenize_with_offsets(
            x, words.resource_handle, "##", 100, True, "[UNK]"
        )
        return [each.tokenize_with_offsets(x) for each in tokenizers], in_lengths

    with Twin(build, x=STRINGS) as twin:
        assert twin.check(x=HARD)
        assert twin.check(x=HARD[:0])


def test_words_far_longer_than_any_piece():
    def build(x):
        return [
            text.WordpieceTokenizer(
                table(), max_bytes_per_word=10**6, split_unknown_characters=splits
            ).tokenize_with_offsets(x)
            for splits in (False, True)
        ]

    words = [b"".join(HARD[i : i + 9]) for i in range(8, 200, 9)]
    words += [("unable" + "a" * i + "🙂able" * 20).encode() for i in range(9)]
    with Twin(build, x=STRINGS) as twin:
        assert twin.check(x=np.array(words, object))
        # To try every end for every piece would take days.
        ids = twin.run(twin.fused, x=np.array([b"ab" * 100_000], object))[0]
        assert ids.tolist() == [PIECES.index("ab")] + [PIECES.index("##ab")] * 99_999


def test_bert_tokenizer():
    def build(x):
        pieces = tf.lookup.KeyValueTensorInitializer(PIECES, np.arange(len(PIECES)))
        words = tf.lookup.StaticVocabularyTable(pieces, 1)
        uncased = text.BertTokenizer(words, lower_case=True)
        cased = text.BertTokenizer(words, keep_whitespace=True, preserve_unused_token=True)
        ids, starts, ends = uncased.tokenize_with_offsets(x)
        return ids, starts, ends, cased.tokenize(x), uncased.detokenize(ids.merge_dims(1, 2))

    with Twin(build, x=STRINGS) as twin:
        for x in (HARD, HARD[:1], HARD[[30] * 5], every_character()[::4]):
            assert twin.check(x=x)


@pytest.fixture(scope="module")
def fast():
    def build(x, model):
        return gen_fast_wordpiece_tokenizer.fast_wordpiece_tokenize_with_offsets(x, model)

    with Twin(build, x=STRINGS, model=("uint8", [None])) as twin:
        yield twin


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"most_bytes": 2},
        {"indicator": ""},
        {"indicator": "@@"},
        {"whole_words": True},
        {"whole_words": True, "indicator": "ab", "most_bytes": 7},
    ],
    ids=str,
)
def test_fast_wordpiece(fast, settings):
    model = fast_model(**settings)
    assert fast.check(x=HARD, model=model)
    assert settings or fast.check(x=every_character(between="a"), model=model)


def test_a_damaged_model_is_answered_or_refused(fast):
    rng = np.random.default_rng(0)
    sound = fast_model(whole_words=True)
    refusals = 0
    for trial in range(1500):
        model = sound[: rng.integers(len(sound))].copy() if trial % 10 == 0 else sound.copy()
        reach = min(len(model), 100) if trial % 2 else len(model)
        model[rng.integers(max(reach, 1), size=min(reach, 3))] = rng.integers(256)
        try:
            fast.run(fast.fused, x=HARD[:40], model=model)
        except fuseline.errors.InvalidArgumentError as refusal:
            assert "is damaged" in str(refusal)
            refusals += 1
    assert 100 < refusals < 1400


def test_fast_bert_tokenizer():
    def build(x):
        model = tf.constant(fast_model())
        uncased = text.FastBertTokenizer(
            fast_wordpiece_model_buffer=model, lower_case_nfd_strip_accents=True
        )
        ids, starts, ends = uncased.tokenize_with_offsets(x)
        cased = text.FastBertNormalizer().normalize_with_offsets(x)
        return ids, starts, ends, uncased.detokenize(ids), cased

    with Twin(build, x=STRINGS) as twin:
        assert twin.check(x=HARD)
        assert twin.check(x=every_character()[::4])


def test_detokenizing_checks_the_ids_and_the_model():
    def build(ids, model):
        return gen_fast_wordpiece_tokenizer.tf_text_fast_wordpiece_detokenize(ids, [0, 2], model)

    with Twin(build, ids=("int32", [2]), model=("uint8", [None])) as twin:
        model = fast_model(whole_words=True)
        assert twin.check(ids=np.int32([PIECES.index("##a"), 4]), model=model)
        without = fast_model(whole_words=True, vocabulary=False)
        assert twin.check(ids=np.int32([4, 4]), model=without) is None
        with pytest.raises(fuseline.errors.InvalidArgumentError, match="id 99 is outside"):
            twin.run(twin.fused, ids=np.int32([4, 99]), model=model)
