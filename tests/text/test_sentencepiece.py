"""SentencePiece, with models that its own trainer makes."""

import fuseline
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_text as text
from oracle import Twin, assert_same, both_refuse
from sentencepiece import sentencepiece_model_pb2
from sentencepiece_models import PROSE, trained
from texts import every_character, hard_texts

TEXTS = np.concatenate([hard_texts(800), np.array([line.encode() for line in PROSE], object)])


@pytest.mark.parametrize(
    "settings",
    [
        {"user_defined_symbols": ["[UNK]", "##", "ab", "\t"], "control_symbols": ["[CLS]"]},
        {"model_type": "bpe", "user_defined_symbols": ["##"], "add_dummy_prefix": False},
        {
            "model_type": "bpe",
            "byte_fallback": True,
            "normalization_rule_name": "identity",
            "remove_extra_whitespaces": False,
        },
        {"treat_whitespace_as_suffix": True, "normalization_rule_name": "nmt_nfkc_cf"},
        {"model_type": "char", "unk_surface": "?", "normalization_rule_name": "identity"},
        {"model_type": "word", "normalization_rule_name": "identity"},
    ],
    ids=["unigram", "bpe", "bytes", "suffix", "char", "word"],
)
def test_tokens_and_back(settings):
    model = trained(**settings)

    def build(x, noise):
        # In TensorFlow, tokenizers that share a model's handle race to set its options.
        plain, framed = (
            text.SentencepieceTokenizer(model),
            text.SentencepieceTokenizer(model, tf.string, add_bos=True, add_eos=True, reverse=True),
        )
        ids, pieces = plain.tokenize(x), framed.tokenize_with_offsets(x)
        return [
            *(ids, plain.tokenize_with_offsets(x), plain.detokenize(ids)),
            *(pieces, framed.detokenize(pieces[0]), plain.string_to_id(pieces[0])),
            *(plain.id_to_string(ids), plain.detokenize(noise % plain.vocab_size())),
        ]

    noise = np.random.default_rng(0).integers(0, 600, (300, 5), np.int32)
    with Twin(build, x=("string", [None]), noise=("int32", [None, 5])) as twin:
        assert twin.check(x=TEXTS, noise=noise)
        assert twin.check(x=every_character()[:260:4], noise=noise % 9)


def test_a_control_symbol_cannot_come_from_text():
    model = trained(model_type="char", control_symbols=["¿"], normalization_rule_name="identity")
    texts = np.array(["a ¿b".encode()], object)
    both_refuse(lambda x: text.SentencepieceTokenizer(model).tokenize(tf.reshape(x, [-1])), texts)


def tokenized_by(model, texts):
    """Ids and back, in Fuseline alone."""

    def build(x):
        tokenizer = text.SentencepieceTokenizer(model)
        ids = tokenizer.tokenize(x)
        return ids.values, tokenizer.detokenize(ids)

    with Twin(build, x=("string", [None])) as twin:
        return twin.run(twin.fused, x=texts)


def test_models_that_crash_the_library_are_answered():
    model = sentencepiece_model_pb2.ModelProto()
    model.normalizer_spec.add_dummy_prefix = False
    model.normalizer_spec.precompiled_charsmap = b"\4\0\0\0\xff\xff\xff\x7fab\0"
    model.pieces.add(piece="<unk>", type="UNKNOWN")
    model.pieces.add(piece="\0a")
    model.pieces.add(piece="b" * 300_000)
    for size in range(1, 200):
        model.pieces.add(piece="a" * size, type="USER_DEFINED")
    texts = np.array([b"a" * 199, b"\0a"], object)
    ids, back = tokenized_by(model.SerializeToString(), texts)
    assert ids.tolist() == [len(model.pieces) - 1, 1]
    assert back.tolist() == texts.tolist()


def test_a_damaged_model_is_answered_or_refused():
    model = sentencepiece_model_pb2.ModelProto.FromString(
        trained(normalization_rule_name="identity")
    )
    del model.pieces[20:]
    sound = np.frombuffer(model.SerializeToString(), np.uint8)
    rng = np.random.default_rng(0)
    refusals = 0
    for _ in range(30):
        damaged = sound.copy()
        damaged[rng.integers(len(sound), size=2)] = rng.integers(256)
        try:
            tokenized_by(damaged.tobytes(), TEXTS[:40])
        except fuseline.errors.OpError as refusal:
            assert not isinstance(refusal, fuseline.errors.InternalError)
            refusals += 1
    assert 0 < refusals < 30


def test_a_saved_model_holds_its_tokenizer(tmp_path):
    module = tf.Module()
    module.tokenizer = text.SentencepieceTokenizer(trained(normalization_rule_name="identity"))
    sampler = text.SentencepieceTokenizer(
        trained(normalization_rule_name="identity"), nbest_size=-1
    )
    module.sampler = sampler

    def signature(tokenizer):
        function = tf.function(
            lambda x: {"ids": tokenizer.tokenize(x).to_tensor()}, autograph=False
        )
        return function.get_concrete_function(tf.TensorSpec([None], tf.string))

    best = signature(module.tokenizer)
    tf.saved_model.save(module, tmp_path, {"best": best, "sampled": signature(sampler)})
    model = fuseline.load(tmp_path, signature="best")
    assert_same(model.run({"x": TEXTS})["ids"], best(tf.constant(TEXTS))["ids"].numpy())
    with pytest.raises(fuseline.errors.UnimplementedError, match="nbest_size=0"):
        model.with_signature("sampled")
