"""Times a model with a BERT tokenizer beside TensorFlow, in one run and on one thread each.

Without a path, it builds a classifier: BertTokenizer over 30,000 pieces, a mean of embeddings and a
dense layer. A model that is named must have one input, a vector of strings. It needs TensorFlow
Text, which `make test` installs:

    PYTHONPATH=.venv/text:build/python .venv/bin/python bench/bert_tokenizer.py [MODEL]
"""

import argparse
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import fuseline
import numpy as np
import tensorflow as tf
import tensorflow_text as text

SYLLABLES = [first + second for first in "bcdfghklmnprstvz" for second in "aeiou"]
WORDS = [
    "".join(word)
    for length in (1, 2, 3)
    for word in itertools.islice(itertools.product(SYLLABLES, repeat=length), 30_000)
][:30_000]
PIECES = ["[UNK]", *".,!?'", *WORDS, *(f"##{syllable}" for syllable in SYLLABLES)]
BATCHES, ROUNDS = 20, 10


def save(folder: Path) -> None:
    rng = np.random.default_rng(0)
    module = tf.Module()
    pieces = tf.lookup.KeyValueTensorInitializer(PIECES, np.arange(len(PIECES)))
    module.table = tf.lookup.StaticVocabularyTable(pieces, 1)
    module.vectors = tf.Variable(rng.standard_normal((len(PIECES) + 1, 128), np.float32))
    module.head = tf.Variable(rng.standard_normal((128, 20), np.float32) / 12)
    tokenizer = text.BertTokenizer(module.table, lower_case=True)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def classify(sentences: tf.Tensor) -> dict[str, tf.Tensor]:
        ids = tokenizer.tokenize(sentences).merge_dims(1, 2)
        mean = tf.reduce_mean(tf.nn.embedding_lookup(module.vectors, ids), 1)
        return {"classes": tf.nn.softmax(mean @ module.head), "ids": ids.to_tensor()}

    tf.saved_model.save(module, str(folder), classify)


def sentence(rng: np.random.Generator) -> bytes:
    """8 to 40 words by Zipf's law. Some take several pieces, a comma or an accent."""
    ranks = np.minimum(rng.zipf(1.2, rng.integers(8, 41)), len(WORDS)) - 1
    endings = rng.choice(["", "lo", "tanu", ",", "ré"], len(ranks), p=[0.8, 0.08, 0.04, 0.07, 0.01])
    words = [WORDS[rank] + ending for rank, ending in zip(ranks, endings, strict=True)]
    return (" ".join(words).capitalize() + ".").encode()


def seconds_per_call(calls: list[Callable[[], object]]) -> float:
    start = time.perf_counter()
    for call in calls:
        call()
    return (time.perf_counter() - start) / len(calls)


def compare(path: Path, rows: int) -> None:
    model = fuseline.load(path, threads=1)
    loaded = tf.saved_model.load(str(path))
    function = loaded.signatures["serving_default"]
    (key,) = function.structured_input_signature[1]
    rng = np.random.default_rng(1)
    batches = [np.array([sentence(rng) for _ in range(rows)], object) for _ in range(BATCHES)]
    ours = [lambda x=x: model.run({key: x}) for x in batches]
    # TensorFlow converts its input outside the timing.
    theirs = [lambda x=x: function(**{key: x}) for x in map(tf.constant, batches)]
    for own, other in zip(ours, theirs, strict=True):
        for name, wanted in other().items():
            np.testing.assert_allclose(own()[name], wanted, rtol=1e-5, atol=1e-5)

    rounds = [(seconds_per_call(ours), seconds_per_call(theirs)) for _ in range(ROUNDS)]
    own, other = map(statistics.median, zip(*rounds, strict=True))
    print("| sentences | Fuseline, µs | TensorFlow, µs | ratio |\n| --: | --: | --: | --: |")
    print(f"| {rows} | {own * 1e6:.0f} | {other * 1e6:.0f} | {other / own:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, nargs="?", help="a SavedModel")
    parser.add_argument("--sentences", type=int, default=32)
    args = parser.parse_args()
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        if args.model is None:
            save(Path(folder))
        compare(args.model or Path(folder), args.sentences)


if __name__ == "__main__":
    main()
