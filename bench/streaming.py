"""Times one frame of a stateful streaming model, beside TensorFlow, each on one thread.

The default model has the shape of the DTLN speech denoiser, and random weights. All engines get the
same frames and must give the same answers. They take turns, and each figure is a median.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import fuseline
import numpy as np
import tensorflow as tf
import tf_keras as keras
from tensorflow.core.protobuf import config_pb2

FRAME = 512
UNITS = 128
FEATURES = 256
FRAMES_EACH_TURN = 100

# Takes a frame, and gives a call that runs it. So TensorFlow converts its input outside the timing.
Engine = Callable[[np.ndarray], Callable[[], dict[str, Any]]]


def mask_for(x: tf.Tensor) -> tf.Tensor:
    width = x.shape[-1]
    for _ in range(2):
        x = keras.layers.LSTM(UNITS, return_sequences=True, stateful=True)(x)
    return keras.layers.Dense(width, "sigmoid")(x)


def save_denoiser(folder: str) -> None:
    """Masks a frame's spectrum, and then a learnt transform of the result."""
    keras.utils.set_random_seed(0)
    frame = keras.Input([FRAME], batch_size=1, name="frame")
    spectrum = tf.signal.rfft(frame[:, None])
    masked = spectrum * tf.cast(mask_for(tf.abs(spectrum)), tf.complex64)
    features = keras.layers.Conv1D(FEATURES, 1, use_bias=False)(tf.signal.irfft(masked))
    features *= mask_for(keras.layers.LayerNormalization()(features))
    model = keras.Model(frame, keras.layers.Conv1D(FRAME, 1, use_bias=False)(features))

    module = tf.Module()
    states = [state for layer in model.layers if layer.stateful for state in layer.states]
    module.kept = [*model.weights, *states]
    serve = tf.function(
        lambda frame: {"clean": model(frame)}, input_signature=[tf.TensorSpec([1, FRAME])]
    )
    tf.saved_model.save(module, folder, serve)


def tensorflow_function(path: str, key: str) -> Engine:
    module = tf.saved_model.load(path)

    def prepare(frame: np.ndarray) -> Callable[[], dict[str, Any]]:
        inputs = {key: tf.constant(frame)}
        return lambda: module.signatures["serving_default"](**inputs)

    return prepare


def tensorflow_session(path: str, model: fuseline.Model) -> Engine:
    """As TensorFlow Serving runs it, with as little Python around it as TensorFlow allows."""
    v1 = tf.compat.v1
    config = v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=-1)
    session = v1.Session(graph=tf.Graph(), config=config)
    with session.graph.as_default():
        v1.saved_model.load(session, ["serve"], path)
    options = config_pb2.CallableOptions(
        feed=[spec.name for spec in model.inputs.values()],
        fetch=[spec.name for spec in model.outputs.values()],
    )
    call, keys = session._make_callable_from_options(options), list(model.outputs)
    return lambda frame: lambda: dict(zip(keys, call(frame), strict=True))


def compare(path: str, turns: int) -> None:
    model = fuseline.load(path, threads=1)
    ((key, spec),) = model.inputs.items()
    session = model.session()
    engines: dict[str, Engine] = {
        "Fuseline": lambda frame: lambda: session.run({key: frame}),
        "TensorFlow, session": tensorflow_session(path, model),
        "TensorFlow, function": tensorflow_function(path, key),
    }
    shape = [FRAMES_EACH_TURN, *(size or 1 for size in spec.shape)]
    rng = np.random.default_rng(0)
    seconds: dict[str, list[float]] = {name: [] for name in engines}
    for _ in range(turns):
        frames = rng.normal(0, 0.1, shape).astype(np.float32)
        last = []
        for name, engine in engines.items():
            for call in list(map(engine, frames)):
                start = time.perf_counter()
                outputs = call()
                seconds[name].append(time.perf_counter() - start)
            last.append(outputs)
        for theirs in last[1:]:
            for output, ours in last[0].items():
                np.testing.assert_allclose(ours, theirs[output], rtol=1e-4, atol=1e-5)

    medians = {name: statistics.median(times) for name, times in seconds.items()}
    print("| engine | µs a frame | times Fuseline's |\n| --- | --: | --: |")
    for name, median in medians.items():
        print(f"| {name} | {median * 1e6:.0f} | {median / medians['Fuseline']:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a SavedModel with one float32 input")
    parser.add_argument("--turns", type=int, default=10)
    args = parser.parse_args()
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        if args.model is None:
            save_denoiser(folder)
        compare(args.model or folder, args.turns)


if __name__ == "__main__":
    main()
