"""Each layer against Keras. A test builds one wide model, with an output for each case."""

import fuseline
import keras
import numpy as np
import pytest
import tf_keras
from keras_files.against_keras import CONTAINERS, check, each_keras, padded_steps, randomize, saved
from oracle import assert_same


def check_cases(lib, folder, shapes, build, **options):
    """`shapes` has those of a batch's rows. A negative size is left open in the model."""
    rng = np.random.default_rng(0)
    inputs = {
        key: lib.Input([None if size < 0 else size for size in shape], name=key)
        for key, shape in shapes.items()
    }
    model = lib.Model(inputs, build(lib.layers, **inputs))
    randomize(model, rng)
    draw = lambda shape: (  # noqa: E731
        padded_steps(rng, *shape) if len(shape) == 3 else np.float32(rng.normal(size=shape))
    )
    batch = {key: draw((3, *map(abs, shape))) for key, shape in shapes.items()}
    return check(model, [batch], folder, **options)


@each_keras
def test_convolution_and_pooling(lib, tmp_path):
    def build(L, steps, image, volume):
        cases = {
            "causal": L.Conv1D(3, 3, padding="causal", dilation_rate=2, activation="relu")(steps),
            "strided": L.Conv1D(3, 4, strides=2, padding="same", use_bias=False)(steps),
            "dilated": L.Conv2D(2, (2, 3), dilation_rate=(2, 1), padding="same")(image),
            "volume": L.Conv3D(2, (2, 1, 3), strides=(1, 2, 1))(volume),
            "separable": L.SeparableConv1D(3, 3, strides=2, depth_multiplier=2)(steps),
            "separable_2d": L.SeparableConv2D(3, (3, 2), padding="same")(image),
            "depthwise": L.DepthwiseConv1D(3, depth_multiplier=2, padding="same")(steps),
            "depthwise_2d": L.DepthwiseConv2D((2, 3), dilation_rate=2)(image),
            "transposed": L.Conv1DTranspose(3, 3, strides=2, padding="same")(steps),
            "transposed_far": L.Conv1DTranspose(3, 2, strides=3)(steps),
            "transposed_2d": L.Conv2DTranspose(2, (3, 2), strides=(2, 1))(image),
            "max": L.MaxPooling1D(3, 2, padding="same")(steps),
            "average": L.AveragePooling1D(2)(steps),
            "average_2d": L.AveragePooling2D((3, 2), (2, 1), padding="same")(image),
            "max_3d": L.MaxPooling3D((2, 1, 2))(volume),
            "global_max": L.GlobalMaxPooling1D(keepdims=True)(steps),
            "global_masked": L.GlobalAveragePooling1D()(L.Masking()(steps)),
            "global_first": L.GlobalAveragePooling2D(data_format="channels_first")(image),
            "global_3d": L.GlobalMaxPooling3D()(volume),
        }
        if lib is tf_keras:
            fixed = L.Reshape((30, 3))(image)
            cases["local"] = L.LocallyConnected1D(2, 3, strides=2)(fixed)
            cases["grown"] = L.Conv2DTranspose(2, 3, 2, "same", output_padding=(0, 1))(image)
            return cases
        first = {"data_format": "channels_first"}  # Keras 2 runs this only on a GPU.
        return cases | {
            "groups": L.Conv1D(6, 2, groups=2)(steps),
            "first": L.Conv2D(2, (2, 1), activation="softmax", **first)(image),
            "first_pooled": L.MaxPooling2D((3, 1), **first)(image),
            "first_pooled_1d": L.AveragePooling1D(3, 1, **first)(steps),
        }

    shapes = {"steps": [-9, 4], "image": [6, 5, 3], "volume": [3, 4, 4, 2]}
    check_cases(lib, tmp_path, shapes, build)


@each_keras
def test_normalization_activations_and_reshaping(lib, tmp_path):
    names = "elu exponential gelu hard_sigmoid linear mish relu selu sigmoid softmax softplus"
    names += " softsign swish tanh"
    if lib is keras:
        names += " celu glu hard_shrink hard_silu hard_tanh leaky_relu log_sigmoid log_softmax"
        names += " relu6 soft_shrink sparse_plus sparse_sigmoid squareplus tanh_shrink"

    def build(L, steps, image):
        wide = L.Rescaling(4, 0.1)(steps)
        cases = {name: L.Activation(name)(wide) for name in names.split()} | {
            "layer_as_function": L.Dense(3, activation=L.LeakyReLU(0.1))(steps),
            "leaky": L.LeakyReLU()(wide),
            "capped": L.ReLU(3, 0.1, 0.5)(wide),
            "scaled_elu": L.ELU(0.3)(wide),
            "prelu": L.PReLU(shared_axes=[1])(steps),
            "prelu_2d": L.PReLU(shared_axes=[2])(image),
            "softmax_inner": L.Softmax(1)(image),
            "softmax_many": L.Softmax([1, 3])(image),
            "batch": L.BatchNormalization()(steps),
            "batch_inner": L.BatchNormalization(1, scale=False)(image),
            "layer": L.LayerNormalization(center=False)(steps),
            "layer_many": L.LayerNormalization([1, 3])(image),
            "group": L.GroupNormalization(2)(steps),
            "instance": L.GroupNormalization(-1, axis=1)(image),
            "unit": L.UnitNormalization()(steps),
            "einsum": L.EinsumDense("...c,cde->...de", (2, 3), "tanh", "d")(steps),
            "flatten": L.Flatten()(steps),
            "flatten_first": L.Flatten("channels_first")(image),
            "reshape": L.Reshape((-1, 2))(steps),
            "permute": L.Permute((3, 1, 2))(image),
            "repeat": L.RepeatVector(2)(L.Flatten()(image)),
            "crop": L.Cropping1D((2, 0))(steps),
            "crop_2d": L.Cropping2D(((0, 1), (2, 1)), "channels_first")(image),
            "pad": L.ZeroPadding1D((1, 2))(steps),
            "pad_2d": L.ZeroPadding2D((1, 2))(image),
            "upsample": L.UpSampling1D(3)(steps),
            "upsample_2d": L.UpSampling2D((2, 3))(image),
            "noise": L.GaussianNoise(0.5)(L.GaussianDropout(0.5)(L.AlphaDropout(0.5)(steps))),
            "dropout": L.SpatialDropout1D(0.5)(L.ActivityRegularization(0.1)(steps)),
        }
        if lib is tf_keras:
            return cases | {
                "thresholded": L.ThresholdedReLU(0.5)(wide),
                "batch_many": L.BatchNormalization([1, 3])(image),
            }
        return cases | {"rms": L.RMSNormalization()(steps)}

    model = check_cases(lib, tmp_path, {"steps": [-7, 4], "image": [3, 4, 5]}, build)
    assert model.op_counts()["LayerNorm"] >= 1


@each_keras
def test_merging_and_its_masks(lib, tmp_path):
    def build(L, a, b, row, image):
        one, other = L.Masking()(a), L.Masking()(b)
        merged = {
            f"{kind}_{name}": getattr(L, kind)()(inputs)
            for kind in ("Add", "Average", "Concatenate", "Maximum", "Minimum", "Multiply")
            for name, inputs in {"both": [one, other], "some": [one, b, other]}.items()
        }
        merged["Subtract"] = L.Subtract()([one, other])
        merged["in_time"] = L.Concatenate(1)([one, other])
        merged["broadcast"] = L.Multiply()([one, row])
        pooled = {f"{key}_pooled": L.GlobalAveragePooling1D()(x) for key, x in merged.items()}
        return (
            merged
            | pooled
            | {
                "dot": L.Dot(1)([row, L.Dense(4)(row)]),
                "cosine": L.Dot(-1, normalize=True)([a, b]),
                "dot_time": L.Dot(1)([a, b]),
                "dot_row": L.Dot((2, 1))([a, row]),
                "row_dot": L.Dot((1, 2))([row, a]),
                "dot_image": L.Dot((2, 2))([image, a]),
            }
        )

    check_cases(lib, tmp_path, {"a": [6, 4], "b": [6, 4], "row": [4], "image": [2, 4, 3]}, build)


@each_keras
def test_attention(lib, tmp_path):
    def build(L, a, b, image):
        def masked():
            return L.Masking()(a), L.Masking()(b)

        def heads(**options):
            return L.MultiHeadAttention(2, 3, **options)

        x = L.Masking()(a)
        fused = {
            "self": heads()(a, a, use_causal_mask=True),
            "masked": heads(value_dim=2, use_bias=False)(*masked()),
            "with_dropout": heads(dropout=0.1, output_shape=(2, 3))(*masked()),
            "by_keyword": heads()(query=a, value=b, key=L.Dense(5)(b)),
            "given_mask": heads()(a, b, attention_mask=L.Dot(2)([a, b]) > 0),
            "residual": L.GlobalAveragePooling1D()(L.Add()([x, heads()(x, x)])),
            "luong": L.Attention(use_scale=True)(list(masked()), use_causal_mask=True),
        }
        if lib is keras:
            fused["grouped"] = L.GroupQueryAttention(3, 4, 2)(*masked())
            fused["window"] = heads(sliding_window=2, use_gate=True)(a, a)
        fused_counts.append(len(fused))
        return fused | {
            "scores": heads()(*masked(), return_attention_scores=True)[1],
            "two_axes": heads()(image, image),
            "one_of_two_axes": heads(attention_axes=2)(image, image),
            "concat": L.Attention(use_scale=True, score_mode="concat")([a, b]),
            "additive": L.AdditiveAttention()([*masked(), L.Dense(4)(b)]),
        }

    fused_counts = []
    model = check_cases(lib, tmp_path, {"a": [-5, 4], "b": [-7, 4], "image": [3, 2, 4]}, build)
    assert model.op_counts()["Attention"] >= fused_counts[0]


@each_keras
def test_dropout_that_the_model_switches_on(lib, tmp_path):
    L, x = lib.layers, lib.Input((50, 40), name="x")
    layers = {"each": L.Dropout(0.25), "spatial": L.SpatialDropout1D(0.25)}
    layers["noise"] = L.GaussianNoise(0.5)
    model = lib.Model(x, {key: layer(x, training=True) for key, layer in layers.items()})
    found = fuseline.load(saved(model, tmp_path)).run({"x": np.ones((100, 50, 40), np.float32)})
    for key in ("each", "spatial"):
        np.testing.assert_allclose(np.unique(found[key]), [0, 4 / 3], rtol=1e-6)
        assert abs((found[key] == 0).mean() - 0.25) < 0.05
    assert (found["spatial"] == found["spatial"][:, :1]).all()
    assert abs(found["noise"].std() - 0.5) < 0.02


def own_function(x):
    return x * x


@pytest.mark.parametrize(
    ("apply", "words"),
    [
        (lambda L, x: L.Dense(2, activation=own_function)(x), "own_function"),
        (lambda L, x: L.UpSampling2D(interpolation="bilinear")(x), "interpolation"),
        (lambda L, x: L.BatchNormalization()(x, training=True), "training=True"),
        (lambda L, x: L.AlphaDropout(0.1)(x, training=True), "training=True"),
    ],
)
def test_what_would_change_the_answer_is_refused(tmp_path, apply, words):
    x = keras.Input((3, 3, 2))
    path = saved(keras.Model(x, apply(keras.layers, x)), tmp_path)
    with pytest.raises(fuseline.errors.UnimplementedError, match=words):
        fuseline.load(path)


@each_keras
def test_image_augmentation_is_off(lib, tmp_path):
    L = lib.layers
    images = lib.Input((4, 4, 3), dtype="uint8", name="images")
    nested = lib.Sequential([L.RandomFlip(), L.RandomRotation(0.1), L.RandomZoom(0.1, 0.2)])
    x = L.RandomTranslation(0.1, 0.1)(nested(L.RandomFlip("horizontal")(images)))
    model = lib.Model(images, L.Dense(2)(L.RandomBrightness(0.2)(L.RandomContrast(0.2)(x))))
    batch = np.arange(96, dtype="uint8").reshape(2, 4, 4, 3)
    for container in CONTAINERS if lib is tf_keras else ["keras"]:  # Keras 3 fails to write .h5.
        found = fuseline.load(saved(model, tmp_path, container)).run({"images": batch})
        assert_same(found["output_0"], model.predict_on_batch(batch))
