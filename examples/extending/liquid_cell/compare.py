"""Exports a Keras model with a liquid time-constant cell, and times it with and without the pass.

python compare.py FOLDER
"""

import subprocess
import sys
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import fuseline
import keras
import numpy as np
from keras import ops


class Synapses(keras.layers.Layer):
    def __init__(self, sources: int, units: int) -> None:
        super().__init__()
        self.mu, self.sigma, self.w, self.reversal = (
            self.add_weight((sources, units), keras.initializers.RandomUniform(*bounds))
            for bounds in [(0.3, 0.8), (3, 8), (0.001, 1), (-1, 1)]
        )

    def call(self, v: Any) -> tuple[Any, Any]:
        conductances = ops.sigmoid((ops.expand_dims(v, -1) - self.mu) * self.sigma) * self.w
        return ops.sum(self.reversal * conductances, axis=-2), ops.sum(conductances, axis=-2)


class LiquidCell(keras.layers.Layer):
    """Each step solves the cell's differential equation in six smaller ones."""

    def __init__(self, features: int, units: int) -> None:
        super().__init__()
        self.state_size = units
        self.sensory, self.recurrent = Synapses(features, units), Synapses(units, units)
        self.built = True

    def call(self, x: Any, states: list[Any]) -> tuple[Any, list[Any]]:
        (v,) = states
        sensed_current, sensed_conductance = self.sensory(x)
        for _ in range(6):
            current, conductance = self.recurrent(v)
            v = (3 * v + current + sensed_current) / (3.5 + conductance + sensed_conductance)
        return v, [v]


def export_model(folder: Path, features: int = 16, units: int = 64) -> keras.Model:
    steps = keras.Input([None, features], name="steps")
    model = keras.Model(steps, keras.layers.RNN(LiquidCell(features, units))(steps))
    model.export(folder, verbose=False)
    return model


def build_kernel(library: Path) -> Path:
    flags = subprocess.check_output([sys.executable, "-m", "fuseline.sysconfig"], text=True).split()
    compiler = ["cc", "-O3", "-march=native", "-fno-trapping-math", "-shared", "-fPIC"]
    source = Path(__file__).with_name("synapses.c")
    subprocess.run([*compiler, source, "-o", library, *flags], check=True)
    return library


def main(folder: Path) -> None:
    from fusion import liquid_extension

    export_model(folder / "model")
    extension = liquid_extension(build_kernel(folder / "libsynapses.so"))
    for batch in (1, 32):
        inputs = {"steps": np.random.default_rng(0).normal(size=(batch, 50, 16)).astype("float32")}
        for extensions in ([], [extension]):
            model = fuseline.load(folder / "model", threads=1, extensions=extensions)
            seconds = min(timeit.repeat(partial(model.run, inputs), number=1, repeat=20))
            print(f"batch {batch}, {len(model.fusions)} fusions: {1000 * seconds:.2f} ms")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
