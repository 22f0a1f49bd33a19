"""Whole front ends, as tf.signal and Keras write them."""

import fuseline
import keras
import numpy as np
import tensorflow as tf
from oracle import Twin, assert_same

RNG = np.random.default_rng(0)


def test_features_and_resynthesis_with_tf_signal():
    def build(audio):
        signal = tf.signal
        spectrum = signal.stft(audio, 50, 20, pad_end=True)
        magnitude, phase = tf.abs(spectrum), tf.math.angle(spectrum)
        mel = magnitude @ signal.linear_to_mel_weight_matrix(10, 33, 8000, 80.0, 3800.0)
        masked = tf.cast(magnitude * tf.sigmoid(magnitude), "complex64")
        masked *= tf.exp(1j * tf.cast(phase, "complex64"))
        window = signal.inverse_stft_window_fn(20)
        return [
            signal.mfccs_from_log_mel_spectrograms(tf.math.log(mel + 0.1)),
            signal.inverse_stft(masked, 50, 20, window_fn=window),
            signal.inverse_mdct(signal.mdct(audio, 16, pad_end=True)),
            [signal.dct(mel, kind) for kind in (1, 2, 3, 4)],
            signal.idct(mel, norm="ortho"),
        ]

    with Twin(build, audio=("float32", [None, None])) as twin:
        for shape in ([1, 50], [3, 333]):
            assert twin.check(audio=RNG.uniform(-0.5, 0.5, shape).astype("float32"), atol=5e-5)


def test_a_keyword_spotter_in_keras(tmp_path):
    keras.utils.set_random_seed(0)
    layers = keras.layers
    audio = keras.Input([800])
    mel = layers.MelSpectrogram(128, 64, num_mel_bins=12)(audio)
    stft = layers.STFTSpectrogram("log", 64, 32, expand_dims=True)(audio[..., None])
    x = layers.Concatenate()([layers.Resizing(16, 16)(each) for each in (mel[..., None], stft)])
    for layer in [
        layers.BatchNormalization(),
        layers.Conv2D(4, (5, 3), (2, 1), padding="same", activation="relu"),
        layers.DepthwiseConv2D(3, padding="same", dilation_rate=2),
        layers.UpSampling2D(),
        layers.MaxPooling2D(),
        layers.SeparableConv2D(6, 3),
        layers.AveragePooling2D(2, padding="same"),
        layers.GlobalAveragePooling2D(),
        layers.Dense(3),
    ]:
        x = layer(x)
    network = keras.Model(audio, x)
    network.export(tmp_path, verbose=False)

    clips = RNG.uniform(-0.5, 0.5, [3, 800]).astype("float32")
    for fuse in (False, True):
        model = fuseline.load(tmp_path, fuse=fuse)
        (found,) = model.run(dict.fromkeys(model.inputs, clips)).values()
        assert_same(found, network(clips).numpy())
