"""Trimming, joining and padding segments for BERT, and batching such models in the server."""

import fuseline
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_text as text
from oracle import Twin, assert_same
from sentencepiece_models import trained
from serving.harness import PROGRAM, Server
from serving.test_batching import batches, batching_flags, send_together
from texts import PIECES, hard_texts

HARD = hard_texts(300)


def test_trimmers():
    def build(a, b, c, budget):
        segments = [
            tf.RaggedTensor.from_row_lengths(tf.range(tf.reduce_sum(n)), n) for n in (a, b, c)
        ]
        in_turns = text.RoundRobinTrimmer(budget)
        return [
            in_turns.trim(segments),
            in_turns.generate_mask(segments),
            in_turns.trim([tf.strings.as_string(segments[0])]),
            text.WaterfallTrimmer(budget).trim(segments),
        ]

    lengths = ("int64", [None])
    a, b, c = np.random.default_rng(0).integers(0, 7, (3, 200))
    with Twin(build, a=lengths, b=lengths, c=lengths, budget=("int32", [])) as twin:
        for budget in (0, 1, 2, 7, 11, 100):
            assert twin.check(a=a, b=b, c=c, budget=np.int32(budget))


def test_slices_and_joins_of_rows():
    def build(x):
        words, more = (text.WhitespaceTokenizer().tokenize(each) for each in (x, x + " a"))
        none, two = (tf.fill([tf.size(x), width], "-") for width in (0, 2))
        bounds = [(1, None), (None, -1), (-2, None), (2, 1), (-1, -3), (1, -1), (None, 2**40)]
        parts = [[words, none], [words[:, :2], more, words, two], [x[:, None], more[::-1]]]
        return [words[:, a:b] for a, b in bounds], [tf.concat(each, 1) for each in parts]

    with Twin(build, x=("string", [None])) as twin:
        assert {"RowSlices", "RaggedConcat"} <= set(twin.fused.op_counts())
        for x in (HARD, HARD[:0], HARD[:2]):
            assert twin.check(x=x)


def packed(segments):
    ids, kinds = text.combine_segments(text.RoundRobinTrimmer(9).trim(segments), 2, 3)
    ids, mask = text.pad_model_inputs(ids, 12)
    return {"ids": ids, "mask": mask, "kinds": text.pad_model_inputs(kinds, 12)[0]}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    module = tf.Module()
    entries = tf.lookup.KeyValueTensorInitializer(PIECES, np.arange(len(PIECES)))
    module.table = tf.lookup.StaticVocabularyTable(entries, 1)
    bert = text.BertTokenizer(module.table, lower_case=True)
    fast = text.FastWordpieceTokenizer(PIECES)
    module.unigrams = text.SentencepieceTokenizer(
        trained(normalization_rule_name="identity"), add_eos=True
    )
    vectors = np.random.default_rng(0).normal(size=(len(PIECES) + 1, 3)).astype(np.float32)

    def pairs(a, b):
        return packed([bert.tokenize(x).merge_dims(1, 2) for x in (a, b)])

    def cut(a, b):
        ids = fast.tokenize(text.case_fold_utf8(a + b))
        return {"ids": ids[:, :5].to_tensor(shape=[None, 5]), "lengths": ids[:, -3:2].row_lengths()}

    def bag(a, b):
        words = text.WhitespaceTokenizer().tokenize(a + b)
        grams = text.ngrams(words, 3, reduction_type=text.Reduction.STRING_JOIN)
        ids = tf.strings.to_hash_bucket_fast(tf.concat([words, grams], 1), len(vectors))
        return {"sum": tf.reduce_sum(tf.nn.embedding_lookup(vectors, ids), 1)}

    def pieces(a, b):
        ids = tf.concat([module.unigrams.tokenize(x)[:, -7:] for x in (a, b)], 1)
        return dict(zip(("ids", "mask"), text.pad_model_inputs(ids, 12), strict=True))

    specs = [tf.TensorSpec([None], tf.string, name) for name in "ab"]
    signatures = {
        f.__name__: tf.function(f, autograph=False).get_concrete_function(*specs)
        for f in (pairs, cut, bag, pieces)
    }
    folder = tmp_path_factory.mktemp("preprocessing") / "1"
    tf.saved_model.save(module, folder, signatures)
    yield folder, signatures


@pytest.mark.parametrize("signature", ["pairs", "cut", "bag", "pieces"])
def test_answers(saved, signature):
    folder, signatures = saved
    fused = fuseline.load(folder, signature=signature)
    assert not {"StridedSlice", "RaggedGather", "RaggedRange"} & set(fused.op_counts())
    unfused = fuseline.load(folder, signature=signature, fuse=False)
    same = HARD[[40] * len(HARD)]
    for a, b in [(HARD, HARD[::-1]), (same, HARD), (same, same), (HARD[:1], HARD[:1])]:
        wanted = signatures[signature](tf.constant(a), tf.constant(b))
        for model in (fused, unfused):
            for key, got in model.run({"a": a, "b": b}).items():
                assert_same(got, wanted[key].numpy())


@pytest.mark.skipif(PROGRAM is None, reason="fuseline-server was not built")
def test_rows_sent_apart_run_as_one_batch(saved, tmp_path):
    folder, signatures = saved
    rows = [{"a": HARD[i : i + 1], "b": HARD[i + 50 : i + 51]} for i in range(0, 36, 6)]
    parameters = "max_batch_size { value: 6 } batch_timeout_micros { value: 600000000 }"
    with Server(model_base_path=folder.parent, **batching_flags(tmp_path, parameters)) as server:
        for name, function in signatures.items():
            for row, call in zip(rows, send_together(server, rows, signature=name), strict=True):
                for key, alone in function(*map(tf.constant, row.values())).items():
                    assert_same(tf.make_ndarray(call.result().outputs[key]), alone.numpy())
        assert batches(server).tolist() == [len(signatures), len(signatures) * len(rows)]
