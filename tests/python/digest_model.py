"""A model whose every answer depends on all the calls before it, and on their order."""

import tensorflow as tf

MODULUS = 1_000_003
ENDLESS = 999  # A step that never ends.


def digests(values, factor=31):
    """What a new session answers to these steps."""
    digest = 1
    return [digest := (digest * factor + value) % MODULUS for value in values]


def stream_digests(keys, values):
    """The same for a session for each key."""
    steps = {}
    for key, value in zip(keys, values, strict=True):
        steps.setdefault(key, []).append(value)
    answers = {key: iter(digests(own)) for key, own in steps.items()}
    return [next(answers[key]) for key in keys]


def save_digest(folder, factor=31):
    root = tf.Module()
    root.digest = tf.Variable(1, dtype=tf.int64)
    root.ballast = tf.Variable(tf.zeros([0]), shape=[None])
    root.word = tf.Variable("")

    def step(x):
        total = tf.reduce_sum(tf.reshape(x, [-1]))
        digest = root.digest.assign((root.digest * factor + total) % MODULUS)
        tf.debugging.assert_non_negative(x, message="a negative step")
        (left,) = tf.while_loop(lambda y: tf.abs(y) == ENDLESS, lambda y: [-y], [total])
        return {"y": digest + x - left}

    def step_by_example(inputs):
        x = tf.io.parse_example(inputs, {"x": tf.io.FixedLenFeature([], tf.float32)})["x"]
        return tf.cast(step(tf.cast(x, tf.int64))["y"], tf.float32)

    def grow(x, word, floats):
        """Also holds the word and so many floats, and gives those of the call before."""
        before = {"before": root.word[None], "largest": tf.reduce_max(root.ballast)[None]}
        root.word.assign(word[0])
        root.ballast.assign(tf.fill(floats, tf.cast(x[0], tf.float32)))
        return step(x) | before

    integers = tf.TensorSpec([None], tf.int64)
    strings = tf.TensorSpec([None], tf.string)
    functions = {
        "serving_default": (step, integers),
        "peek": (lambda x: {"y": root.digest + 0 * x}, integers),
        "restart": (lambda: (root.digest.assign(1), {})[1],),
        "scalar": (lambda x: {"y": step(x)["y"][0]}, integers),
        "regress": (lambda inputs: {"outputs": step_by_example(inputs)}, strings),
        "classify": (lambda inputs: {"scores": step_by_example(inputs)[:, None]}, strings),
        "misshapen": (lambda inputs: {"scores": step_by_example(inputs)}, strings),
        "grow": (grow, integers, strings, tf.TensorSpec([1], tf.int64)),
    }
    signatures = {
        name: tf.function(function, autograph=False).get_concrete_function(*specs)
        for name, (function, *specs) in functions.items()
    }
    tf.saved_model.save(root, str(folder), signatures)
    return folder
