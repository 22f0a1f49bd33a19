"""Random sequence models from Keras 3 and Keras 2, in both containers, against Keras itself."""

import os
import random

import numpy as np
import pytest
from keras_files.against_keras import check, each_keras, padded_steps, randomize

# More for a longer search: KERAS_SEEDS=200 pytest -k random_keras
SEEDS = int(os.environ.get("KERAS_SEEDS", "4"))
WIDTH = 4


class RandomModel:
    """Each step adds a sequence of the same length and width, made from earlier ones."""

    def __init__(self, lib, seed):
        self.lib, self.L, self.random = lib, lib.layers, random.Random(seed)
        self.inputs = {
            "words": lib.Input((None,), dtype="int32", name="words"),
            "frames": lib.Input((None, WIDTH), name="frames"),
        }
        embedding = self.L.Embedding(11, WIDTH, mask_zero=self.coin(0.8))
        masking = self.L.Masking() if self.coin(0.7) else self.L.Dense(WIDTH)
        self.sequences = [embedding(self.inputs["words"]), masking(self.inputs["frames"])]

    def coin(self, chance=0.5):
        return self.random.random() < chance

    def one_of(self, *choices):
        return self.random.choice(choices)

    def activation(self):
        return self.one_of(None, "relu", "tanh", "gelu", "swish", "hard_sigmoid", "softmax")

    def recurrent(self, **options):
        kind = self.one_of(self.L.LSTM, self.L.GRU, self.L.SimpleRNN)
        if kind is self.L.GRU:
            options["reset_after"] = self.coin()
        if kind is not self.L.SimpleRNN:
            options["recurrent_activation"] = self.one_of("sigmoid", "hard_sigmoid")
        options["use_bias"] = self.coin(0.8)
        if self.coin(0.3):
            merge_mode = self.one_of("sum", "mul", "ave")
            return self.L.Bidirectional(kind(WIDTH, **options), merge_mode=merge_mode)
        return kind(WIDTH, go_backwards=self.coin(0.2), **options)

    def step_layer(self):
        L, padding = self.L, self.one_of("same", "causal")
        makers = [
            lambda: L.Dense(WIDTH, self.activation(), trainable=self.coin()),
            lambda: L.TimeDistributed(L.Dense(WIDTH, self.activation())),
            lambda: L.Conv1D(WIDTH, 3, padding=padding, dilation_rate=self.one_of(1, 2)),
            lambda: L.SeparableConv1D(WIDTH, 2, padding="same", activation=self.activation()),
            lambda: L.MaxPooling1D(3, 1, padding="same"),
            lambda: L.SpatialDropout1D(0.5),
            lambda: L.PReLU(shared_axes=[1]),
            L.BatchNormalization,
            L.LayerNormalization,
            *[lambda: self.recurrent(return_sequences=True)] * 3,
        ]
        return self.one_of(*makers)()

    def step(self):
        L, x, other = self.L, self.sequences[-1], self.one_of(*self.sequences[:-1])
        kind = self.one_of("layer", "layer", "shared", "nested", "merge", "merge", "attend")
        if kind == "layer":
            return self.step_layer()(x)
        if kind == "shared":
            layer = self.step_layer()
            return L.Add()([layer(x), layer(other)])
        if kind == "nested":
            layers = [self.lib.Input((None, WIDTH)), self.step_layer(), self.step_layer()]
            return self.lib.Sequential(layers)(x)
        if kind == "merge":
            merge = self.one_of(L.Add, L.Subtract, L.Multiply, L.Maximum, L.Average, L.Concatenate)
            return L.Dense(WIDTH)(merge()([x, other]))
        if self.coin(0.3):
            return L.Attention()([x, other], use_causal_mask=self.coin())
        attention = L.MultiHeadAttention(2, 3, dropout=self.one_of(0.0, 0.1))
        return L.Add()([x, attention(x, other, use_causal_mask=self.coin())])

    def build(self):
        for _ in range(self.random.randint(4, 7)):
            self.sequences.append(self.step())
        last = self.sequences[-1]
        pooling = self.one_of(self.L.GlobalAveragePooling1D, self.recurrent)()
        return self.lib.Model(self.inputs, {"steps": last, "summary": pooling(last)})


@each_keras
@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_model(lib, seed, tmp_path):
    rng = np.random.default_rng(seed)
    model = RandomModel(lib, f"{lib.__name__} {seed}").build()
    randomize(model, rng)
    is_word = padded_steps(rng, 3, 6, 1)[..., 0] != 0
    batch = {
        "words": np.int32(rng.integers(1, 11, (3, 6)) * is_word),
        "frames": padded_steps(rng, 3, 6, WIDTH),
    }
    check(model, [batch], tmp_path, atol=1e-4)
