"""Trains a stateful LSTM to spot the word "stop" in a stream of text, and saves it in model/.

Needs TensorFlow and tf-keras. Nothing here is particular to Fuseline.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
import tf_keras as keras

KEYWORD = b"stop"
PIECES = [KEYWORD, b"sto", b"top", b"st", b"op", b"step", b"shop", b"stoop", b"spot", b" ", b" "]
LENGTH = 32


def network(batch_size: int | None, stateful: bool) -> keras.Model:
    return keras.Sequential(
        [
            keras.Input([None], batch_size, dtype=tf.int32),
            keras.layers.Embedding(256, 8),
            keras.layers.LSTM(16, return_sequences=True, stateful=stateful, name="memory"),
            keras.layers.Dense(1, "sigmoid"),
        ]
    )


def examples(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Texts as bytes, and for each byte whether the keyword ends there."""
    rng = np.random.default_rng(0)
    pieces = 3 * PIECES + [bytes([code]) for code in range(ord("a"), ord("z") + 1)]
    picks = rng.integers(len(pieces), size=(count, LENGTH))
    texts = [b"".join(pieces[i] for i in row)[:LENGTH] for row in picks]
    ends = [[text[: i + 1].endswith(KEYWORD) for i in range(LENGTH)] for text in texts]
    return np.int32([list(text) for text in texts]), np.float32(ends)[..., None]


def main() -> None:
    keras.utils.set_random_seed(0)
    trained = network(None, stateful=False)
    trained.compile(keras.optimizers.Adam(0.02), "binary_crossentropy")
    trained.fit(*examples(12_000), batch_size=32, verbose=2)

    streaming = network(1, stateful=True)
    streaming.set_weights(trained.get_weights())
    position = tf.Variable(0, dtype=tf.int64, name="position")

    @tf.function(input_signature=[tf.TensorSpec([], tf.string)])
    def listen(text: tf.Tensor) -> dict[str, tf.Tensor]:
        codes = tf.cast(tf.io.decode_raw(text, tf.uint8), tf.int32)
        heard = streaming(codes[None])[0, :, 0] > 0.5
        ends = position + tf.where(heard)[:, 0] + 1
        position.assign_add(tf.size(codes, tf.int64))
        return {"ends": ends}

    @tf.function(input_signature=[])
    def progress() -> dict[str, tf.Tensor]:
        return {"position": position.read_value()}

    module = tf.Module()
    module.kept = [*streaming.weights, *streaming.get_layer("memory").states, position]
    signatures = {"serving_default": listen, "progress": progress}
    tf.saved_model.save(module, str(Path(__file__).parent / "model"), signatures)


if __name__ == "__main__":
    main()
