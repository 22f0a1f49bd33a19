"""A convolutional text classifier."""

import numpy as np
from authoring import Definition, Tensors, graph_saver, mlp, rng, tf, tf1
from workload import Arrays

WORDS, WIDTH, FILTERS, LONGEST, CLASSES = 20_000, 128, 128, 200, 20
TAPS = (3, 4, 5)


def text_cnn() -> Definition:
    """Filters over 3, 4 and 5 embedded words, and the maximum of each over 20 to 200 words.

    Words follow Zipf's law, as in real text, and rows are padded to the longest possible.
    """

    def model(x: Tensors) -> Tensors:
        words = tf.nn.embedding_lookup(tf1.get_variable("words", [WORDS, WIDTH]), x["ids"])
        maps = [tf1.layers.conv1d(words, FILTERS, taps, activation=tf.nn.relu) for taps in TAPS]
        # The sums are scaled back to where float32's rounding is within the tolerance.
        pooled = tf.concat([tf.reduce_max(each, 1) for each in maps], 1) / WIDTH**0.5
        return {"classes": tf.nn.softmax(mlp(pooled, "head", [CLASSES]))}

    def feed(n: int) -> Arrays:
        frequencies = 1 / np.arange(1, WORDS)
        ids = 1 + rng.choice(WORDS - 1, (n, LONGEST), p=frequencies / frequencies.sum())
        lengths = np.append(LONGEST // 2, rng.integers(20, LONGEST + 1, n - 1))
        return {"ids": (ids * (np.arange(LONGEST) < lengths[:, None])).astype(np.int32)}

    def multiply_adds(x: Arrays) -> int:
        return len(np.unique(x["ids"])) * sum(TAPS) * WIDTH * FILTERS

    feeds = {f"b{n}": [feed(n)] for n in (1, 32)}
    return Definition(
        graph_saver({"ids": (tf.int32, [None, LONGEST])}, model), feeds, multiply_adds
    )
