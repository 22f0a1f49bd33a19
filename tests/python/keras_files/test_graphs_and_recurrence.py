"""Recurrent layers, wrappers and the wiring of models, against Keras."""

import collections

import fuseline
import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from fuseline import errors
from keras_files.against_keras import check, each_keras, randomize, saved
from oracle import assert_same

RNG = np.random.default_rng(0)
IDS = np.int32([[1, 2, 3, 4], [0, 0, 5, 1], [2, 0, 3, 0], [0, 0, 0, 0]])


def floats(*shape):
    return np.float32(RNG.normal(size=shape))


def checked(lib, inputs, outputs, batch, folder):
    model = lib.Model(inputs, outputs)
    randomize(model, RNG)
    return check(model, [batch], folder)


def spread(**cases):
    """A key for each output of each case."""
    flat = {name: tf.nest.flatten(outputs) for name, outputs in cases.items()}
    return {f"{name}{i}": y for name, outputs in flat.items() for i, y in enumerate(outputs)}


@each_keras
def test_masks_states_and_directions(lib, tmp_path):
    L = lib.layers
    ids, h = lib.Input((None,), dtype="int32", name="ids"), lib.Input((3,), name="h")
    x = L.Embedding(6, 2, mask_zero=True)(ids)
    whole = {"return_sequences": True, "return_state": True}
    backward = L.GRU(2, go_backwards=True, return_sequences=True, name="other")
    both = L.Bidirectional(L.LSTM(3, return_sequences=True), backward_layer=backward, name="both")
    outputs = spread(
        started=L.LSTM(3, name="started", **whole)(x, initial_state=[h, h]),
        backward=L.GRU(3, go_backwards=True, reset_after=False, **whole)(x, initial_state=h),
        zeroed=L.SimpleRNN(2, zero_output_for_mask=True)(x),
        stacked=L.RNN([L.GRUCell(2), L.LSTMCell(3, use_bias=False)], **whole)(x),
        unlike=L.SimpleRNN(2)(L.TimeDistributed(L.Dense(2))(both(x))),
        apart=L.Bidirectional(L.GRU(3, return_state=True, reset_after=False), "ave")(
            x, initial_state=[h, h]
        ),
        unfusable=L.LSTM(2, activation="softsign")(x),
    )
    model = checked(lib, {"ids": ids, "h": h}, outputs, {"ids": IDS, "h": floats(4, 3)}, tmp_path)
    fused = collections.Counter(fusion.op for fusion in model.fusions)
    assert (fused["DynamicLSTM"], fused["DynamicGRU"], fused["DynamicRNN"]) == (3, 5, 2)
    assert model.op_counts()["While"] == 1
    assert {"started", "both/backward_other"} < {fusion.scope for fusion in model.fusions}


@each_keras
def test_conv_lstm_cells_and_time_distributed(lib, tmp_path):
    L = lib.layers
    video, h = lib.Input((None, 4, 3, 2), name="video"), lib.Input((2,), name="h")
    rows = L.TimeDistributed(L.TimeDistributed(L.GRU(2)))(video)
    whole = {"return_sequences": True, "return_state": True}
    outputs = spread(
        planes=L.ConvLSTM2D(2, (2, 3), strides=(2, 1), padding="same", **whole)(video),
        lines=L.ConvLSTM1D(3, 2, dilation_rate=2, go_backwards=True)(rows),
        volumes=L.ConvLSTM3D(1, 2)(L.Reshape((3, 2, 2, 3, 2))(video)),
        step=L.LSTMCell(2)(h, [h, h]),
    )
    batch = {"video": floats(2, 3, 4, 3, 2), "h": floats(2, 2)}
    checked(lib, {"video": video, "h": h}, outputs, batch, tmp_path)


@each_keras
def test_nested_shared_and_frozen_layers(lib, tmp_path):
    L = lib.layers
    shared = L.Dense(2)
    a, b, c = (lib.Input((2,)) for _ in range(3))
    frozen = lib.Sequential([L.Dense(2, trainable=False), L.BatchNormalization(), L.Dense(2)])
    left = lib.Model({"q": a, "p": b}, {"z": shared(frozen(a)), "y": L.Dense(2)(b)})
    right = lib.Model(c, L.Dense(2)(shared(c)))
    x, y = lib.Input((2,), name="first"), lib.Input((2,), name="second")
    once = left({"q": x, "p": y})
    twice = left({"p": right(once["z"]), "q": once["y"]})
    outputs = spread(once=once, twice=twice, again=right(x))
    checked(lib, {"x": x, "y": y}, outputs, {"x": floats(3, 2), "y": floats(3, 2)}, tmp_path)


@each_keras
def test_a_stateful_model_runs_in_a_session(lib, tmp_path):
    L = lib.layers
    layers = [L.Masking(), L.LSTM(3, stateful=True, return_sequences=True, name="lstm")]
    keras_model = lib.Sequential([lib.Input(batch_shape=(2, None, 2), name="x"), *layers])
    model = fuseline.load(saved(keras_model, tmp_path))
    session = model.session()
    for x in floats(2, 3, 2), floats(2, 2, 2) * np.float32([[0], [1]]):
        assert_same(session.run({"x": x})["output_0"], keras_model(x).numpy())
    assert sorted(session.state) == ["lstm/c", "lstm/h"]
    with pytest.raises(errors.FailedPreconditionError, match="session"):
        model.run({"x": x})


def test_a_stateful_layer_with_an_initial_state(tmp_path):
    x, h = (tf_keras.Input(shape, 2, name) for shape, name in [((2, 2), "x"), ((3,), "h")])
    keras_model = tf_keras.Model([x, h], tf_keras.layers.GRU(3, stateful=True)(x, initial_state=h))
    path, batch = saved(keras_model, tmp_path, "h5"), {"x": floats(2, 2, 2), "h": floats(2, 3)}
    first, second = keras_model(batch).numpy(), keras_model(batch).numpy()

    def second_answer(release):
        with h5py.File(path, "r+") as file:
            file.attrs["keras_version"] = release
        session = fuseline.load(path).session()
        assert_same(session.run(batch)["output_0"], first)
        return session.run(batch)["output_0"]

    assert_same(second_answer("2.15.0"), second)
    assert_same(second_answer("2.1.6-tf"), first)
    with pytest.raises(errors.UnimplementedError, match="stateful and is given an initial_state"):
        second_answer("2.2.4-tf")


def test_policies_decide_the_dtypes_of_outputs(tmp_path):
    x = keras.Input((2, 2), name="x")
    outputs = [keras.layers.GRU(2, dtype=policy)(x) for policy in ("float64", "mixed_float16")]
    model, batch = keras.Model(x, outputs), floats(3, 2, 2)
    found = fuseline.load(saved(model, tmp_path)).run({"x": batch})
    assert_same(found["output_0"], model(batch)[0].numpy(), rtol=1e-9, atol=1e-12)
    assert_same(found["output_1"], model(batch)[1].numpy(), atol=5e-3)


def test_a_cast_between_layers_makes_another_tensor(tmp_path):
    layers, half = keras.layers, "mixed_float16"
    ids = keras.Input((4,), dtype="int32", name="ids")

    def embedded(policy):
        layer = layers.Embedding(9, 4, mask_zero=True, dtype=policy)
        rows = layer(ids)
        layer.embeddings.assign(floats(9, 4))
        return rows

    def pooled_residual(x, policy, by_keyword=False):
        heads = layers.MultiHeadAttention(1, 2, dtype=policy)
        attended = heads(query=x, value=x) if by_keyword else heads(x, x)
        return layers.GlobalAveragePooling1D()(layers.Add()([x, attended]))

    narrow, plain = embedded(half), layers.Embedding(9, 4)(ids)
    outputs = {
        "same": pooled_residual(embedded(half), half),
        "narrowed": pooled_residual(embedded("float32"), half),
        "by_keyword": pooled_residual(embedded("float32"), half, by_keyword=True),
        "widened": pooled_residual(embedded(half), "float32"),
        "both_ways": layers.Bidirectional(layers.SimpleRNN(2, dtype=half), dtype=half)(plain),
        "distributed": layers.TimeDistributed(layers.Conv1D(2, 1, dtype=half), dtype=half)(
            layers.Reshape((4, 2, 2))(plain)
        ),
        "narrow": narrow,
        "passed_on": layers.Activation("linear", dtype="float32")(narrow),
    }
    batch = {"ids": np.int32([[3, 7, 1, 4], [5, 2, 0, 0], [8, 0, 0, 0]])}
    check(keras.Model({"ids": ids}, outputs), [batch], tmp_path, ["keras"], atol=2e-2)


def test_only_what_the_outputs_need_counts(tmp_path):
    x = tf_keras.Input((2,), name="x")
    hidden = tf_keras.layers.Dense(3, name="hidden")(x)
    model, batch = tf_keras.Model(x, tf_keras.layers.Dense(1)(hidden)), floats(2, 2)
    model.add_loss(tf_keras.layers.Lambda(lambda y: y[0, 0])(hidden))
    path = saved(model, tmp_path, "h5")
    found = fuseline.load(path, outputs=["hidden", "output_0"]).run({"x": batch})
    assert_same(found["output_0"], model(batch).numpy())
    assert_same(found["hidden"], model.get_layer("hidden")(batch).numpy())
    with pytest.raises(errors.NotFoundError, match="a layer named absent"):
        fuseline.load(path, outputs=["absent"])


def test_dropout_that_is_on_in_a_cell_is_refused(tmp_path):
    x = keras.Input((2, 2))
    model = keras.Model(x, keras.layers.GRU(2, dropout=0.5, name="noisy")(x, training=True))
    with pytest.raises(errors.UnimplementedError, match=r"'noisy' \(GRU\).*training=True"):
        fuseline.load(saved(model, tmp_path))
