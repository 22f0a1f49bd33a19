"""Times one frame of a stateful streaming model, beside TensorFlow, each on one thread.

The default model has the shape of the DTLN speech denoiser, and random weights. All engines get the
same frames and must give the same answers. They take turns, and each figure is a median.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
sys.path.insert(0, str(Path(__file__).parent / "models"))

import engines
import fuseline
import numpy as np
import tensorflow as tf
import tf_keras as keras
from workload import Arrays, Workloads

FRAME = 512
UNITS = 128
FEATURES = 256
FRAMES_EACH_TURN = 100


def mask_for(x: tf.Tensor) -> tf.Tensor:
    width = x.shape[-1]
    for _ in range(2):
        x = keras.layers.LSTM(UNITS, return_sequences=True, stateful=True)(x)
    return keras.layers.Dense(width, "sigmoid")(x)


def save_denoiser(folder: str) -> None:
    """Masks a frame's spectrum, and then a learnt transform of the result."""
    keras.utils.set_random_seed(0)
    frame = keras.Input([FRAME], batch_size=1, name="frame")
    spectrum = keras.layers.Lambda(tf.signal.rfft)(frame[:, None])
    masked = spectrum * tf.cast(mask_for(tf.abs(spectrum)), tf.complex64)
    samples = keras.layers.Lambda(tf.signal.irfft)(masked)
    features = keras.layers.Conv1D(FEATURES, 1, use_bias=False)(samples)
    features *= mask_for(keras.layers.LayerNormalization()(features))
    model = keras.Model(frame, keras.layers.Conv1D(FRAME, 1, use_bias=False)(features))

    module = tf.Module()
    states = [state for layer in model.layers for state in getattr(layer, "states", [])]
    module.kept = [*model.weights, *states]
    serve = tf.function(
        lambda frame: {"clean": model(frame)}, input_signature=[tf.TensorSpec([1, FRAME])]
    )
    tf.saved_model.save(module, folder, serve)


def tensorflow_function(path: str) -> engines.Binder:
    module = tf.saved_model.load(path)

    def bind(inputs: Arrays) -> Callable[[], Arrays]:
        tensors = {key: tf.constant(array) for key, array in inputs.items()}
        return lambda: module.signatures["serving_default"](**tensors)

    return bind


def compare(files: Workloads, turns: int) -> None:
    model = fuseline.load(files.saved_model, threads=1)
    ((key, spec),) = model.inputs.items()
    session = model.session()
    binders: dict[str, engines.Binder] = {
        "Fuseline": lambda inputs: partial(session.run, inputs),
        "TensorFlow, as it serves": engines.tensorflow(files, 1, inline=True),
        "TensorFlow, as a function": tensorflow_function(files.saved_model),
    }
    shape = [FRAMES_EACH_TURN, *(size or 1 for size in spec.shape)]
    rng = np.random.default_rng(0)
    seconds: dict[str, list[float]] = {name: [] for name in binders}
    for _ in range(turns):
        frames = rng.normal(0, 0.1, shape).astype(np.float32)
        last = []
        for name, bind in binders.items():
            for call in [bind({key: frame}) for frame in frames]:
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
    parser.add_argument("--turns", type=int, default=20)
    args = parser.parse_args()
    tf.get_logger().setLevel("ERROR")
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        files = Workloads(Path(folder))
        if args.model is None:
            save_denoiser(files.saved_model)
        else:
            os.symlink(os.path.abspath(args.model), files.saved_model)
        compare(files, args.turns)


if __name__ == "__main__":
    main()
