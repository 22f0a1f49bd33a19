"""Resizing images and spectrograms, by each of TensorFlow's methods."""

import numpy as np
import pytest
import tensorflow as tf
from arrays.single_op import Fed, answers, refuses
from oracle import Twin

RNG = np.random.default_rng(0)
METHODS = [method for name, method in vars(tf.image.ResizeMethod).items() if name.isupper()]
OPS = ["ResizeArea", "ResizeBicubic", "ResizeBilinear", "ResizeNearestNeighbor"]


def test_every_method_at_random_sizes():
    def build(x, size):
        resized = [
            tf.image.resize(x, size, method, antialias=antialias)
            for method in METHODS
            for antialias in (False, True)
        ]
        return resized + [
            getattr(tf.raw_ops, op)(images=x, size=size, align_corners=align)
            for op in OPS
            for align in (False, True)
        ]

    with Twin(build, x=("float32", [None] * 4), size=("int32", [2])) as twin:
        for _ in range(60):
            old, new = RNG.choice([1, 2, 3, 4, 6, 7, 12, 31, 49], [2, 2])
            x = RNG.normal(size=[2, *old, RNG.integers(1, 4)])
            assert twin.check(x=x.astype("float32"), size=new.astype("int32"))


@pytest.mark.parametrize("kernel", ["box", "lanczos1", "triangle"])
def test_a_translation_leaves_zeros_behind(kernel):
    answers(
        "ScaleAndTranslate",
        images=Fed(RNG.integers(0, 9, [1, 5, 6, 2]).astype("uint8")),
        size=np.int32([9, 4]),
        scale=np.float32([2, 0.5]),
        translation=np.float32([2.5, -1]),
        kernel_type=kernel,
    )


@pytest.mark.parametrize("size", [[3, 4], [5, 9]])
def test_the_logarithm_of_silence(size):
    x = RNG.normal(size=[1, 3, 4, 1]).astype("float32")
    x[0, 1, 1:3] = -np.inf
    answers("ResizeBilinear", images=Fed(x), size=np.int32(size), half_pixel_centers=True)


@pytest.mark.parametrize("op", OPS)
def test_empty_batches_pass_and_empty_images_do_not(op):
    x = np.ones([2, 3, 3, 1], "float32")
    answers(op, images=Fed(x[:0]), size=np.int32([2, 5]))
    refuses(op, images=Fed(x[:, :0]), size=np.int32([2, 5]))
    refuses(op, images=Fed(x[0]), size=np.int32([2, 5]))
    refuses(op, images=Fed(x), size=np.int32([2, 0]))
    refuses(op, images=Fed(x), size=np.int32([2, 2, 2]))
