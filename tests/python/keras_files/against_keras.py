"""Saves a Keras model, and checks that Fuseline answers as the model does, fused and unfused."""

import warnings

import fuseline
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from oracle import assert_same

CONTAINERS = ("keras", "h5")
each_keras = pytest.mark.parametrize("lib", [keras, tf_keras], ids=["keras3", "keras2"])


def randomize(model, rng):
    """Biases start at 0 and scales at 1, which would hide a weight that is read for another."""
    for weight in model.weights:
        if "float" in str(getattr(weight, "dtype", "")) and weight.name.rstrip(":0") != "summary":
            values = rng.normal(0, 0.5, weight.shape)
            weight.assign(np.abs(values) + 0.5 if "variance" in weight.name else values)


def saved(model, folder, container="keras"):
    path = folder / f"model.{container}"
    with warnings.catch_warnings(action="ignore"):
        model.save(path)
    return path


def check(model, batches, folder, containers=CONTAINERS, atol=2e-5):
    """The model has dicts of inputs and outputs. Returns it as Fuseline fused it."""
    with warnings.catch_warnings(action="ignore"):
        answers = [model({key: tf.constant(x) for key, x in batch.items()}) for batch in batches]
    for container in containers:
        path = saved(model, folder, container)
        for fuse in (False, True):
            loaded = fuseline.load(path, fuse=fuse)
            faults = {}
            for batch, wanted in zip(batches, answers, strict=True):
                found = loaded.run(batch)
                for key, want in wanted.items():
                    try:
                        assert_same(found[key], want.numpy(), atol=atol)
                    except AssertionError as error:
                        faults[key] = str(error)
            assert not faults, f"{container}, fuse={fuse}: {faults}"
    return loaded


def padded_steps(rng, *shape):
    """Floats of [batch, steps, features] with zero steps anywhere, but not at the first."""
    kept = rng.random(shape[:2]) < 0.6
    kept[:, 0] = True
    return np.float32(rng.normal(size=shape) * kept[..., None])
