"""`python -m fuseline.verify` on Keras files."""

import h5py
import keras
import numpy as np
from fuseline import verify
from keras_files.against_keras import each_keras, randomize, saved


def verified(path, capsys, status):
    assert verify._main([str(path), "--seconds", "0", "--batch-size", "3"]) == status
    return "".join(capsys.readouterr())


@each_keras
def test_the_generation_that_wrote_the_file_is_the_peer(lib, tmp_path, capsys):
    L = lib.layers
    text, size = lib.Input((1,), dtype="string", name="text"), lib.Input((2,), name="size")
    ids = L.Flatten()(L.Embedding(5, 2)(L.Hashing(5)(text)))
    model = lib.Model([text, size], [L.Dense(3, "hard_sigmoid")(L.Add()([ids, size])), ids])
    randomize(model, np.random.default_rng(0))
    report = verified(saved(model, tmp_path, "keras" if lib is keras else "h5"), capsys, 0)
    assert f"against Keras {lib.__version__}\n" in report
    assert "The answers agree" in report


def test_keras_is_never_given_a_lambda(tmp_path, capsys):
    x = keras.Input((2,))
    path = saved(keras.Model(x, keras.layers.Dense(2)(x)), tmp_path, "h5")
    with h5py.File(path, "r+") as file:  # Where Fuseline has no need to look.
        file.attrs["model_config"] = file.attrs["model_config"].replace(
            "GlorotUniform", "__lambda__"
        )
    assert "it holds a Lambda" in verified(path, capsys, 1)
