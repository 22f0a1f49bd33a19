"""Preprocessing layers against Keras, with vocabularies that were given and that were adapted."""

import zipfile

import fuseline
import keras
import numpy as np
import pytest
import tensorflow as tf
from keras_files.against_keras import check, each_keras, saved

WORDS = ["the", "cat", "naïve", "東京", "it's"]
TEXTS = ["The cat, the CAT!", "", "naïve  東京 it's\tdog", "a-b [c]\\ ^_`{|}~ \"#$%&'()*+./:;<=>?@"]
BATCH = {
    "text": np.array(TEXTS, object)[:, None],
    "tags": np.array(
        [["cat", "", "dog"], ["東京", "cat", "cat"], ["", "", ""], list("xyz")], object
    ),
    "word": np.array([["cat"], ["emu"], [""], ["naïve"]], object),
    "number": np.int64([[7], [-3], [2**40], [0]]),
    "ids": np.int32([[0, 1, 1], [4, 3, 2], [2, 2, 2], [0, 4, 0]]),
    "size": np.float32([[-1, 0, 2], [0.5, 1, 3], [9, -0.5, 0], [0.1, 0.2, 0.3]]),
}


def inputs_like(lib, *keys):
    dtype = lambda x: "string" if x.dtype == object else x.dtype.name  # noqa: E731
    return {key: lib.Input(BATCH[key].shape[1:], dtype=dtype(BATCH[key]), name=key) for key in keys}


def adapted(layer, data):
    layer.adapt(tf.constant(data))
    return layer


@each_keras
def test_given_vocabularies_and_settings(lib, tmp_path):
    L, inputs = lib.layers, inputs_like(lib, *BATCH)
    text, tags, word, number, ids, size = inputs.values()
    words, numbers = {"vocabulary": WORDS}, {"vocabulary": [7, 2**40, 5]}
    idf = {"output_mode": "tf_idf", "idf_weights": [0.5, 1, 2, 3, 4]}
    cases = {
        "text": L.TextVectorization(**words)(text),
        "cut": L.TextVectorization(standardize="lower", output_sequence_length=3, **words)(text),
        "unsplit": L.TextVectorization(split=None, output_sequence_length=4, **words)(tags),
        "bag": L.TextVectorization(standardize=None, output_mode="multi_hot", **words)(text),
        "weighted_bag": L.TextVectorization(**idf, **words)(text),
        "pairs": L.TextVectorization(ngrams=(2,), vocabulary=["the cat", "cat the"])(text),
        "buckets": L.StringLookup(num_oov_indices=3, mask_token="", **words)(tags),
        "specials": L.StringLookup(mask_token="", vocabulary=["", "[UNK]", *WORDS])(tags),
        "counts": L.StringLookup(9, 2, "", output_mode="count", pad_to_max_tokens=True, **words)(
            tags
        ),
        "one_hot": L.StringLookup(mask_token="", output_mode="one_hot", **words)(word),
        "inverse": L.StringLookup(mask_token="", invert=True, **words)(ids),
        "integers": L.IntegerLookup(num_oov_indices=2, mask_token=0, **numbers)(number),
        "inverse_integers": L.IntegerLookup(invert=True, **numbers)(ids),
        "hashed": L.Hashing(5, mask_value="")(tags),
        "salted": L.Hashing(5, salt=3, output_mode="one_hot")(number),
        "hashed_counts": L.Hashing(5, mask_value=2, output_mode="count")(ids),
        "crossed": L.HashedCrossing(7)([word, number]),
        "crossed_one_hot": L.HashedCrossing(7, output_mode="one_hot")([word, text]),
        "multi_hot": L.CategoryEncoding(5)(ids),
        "weighted": L.CategoryEncoding(5, "count")(ids, count_weights=size),
        "bins": L.Discretization([0, 0.5, 2])(size),
        "bin_counts": L.Discretization([0, 0.5, 2], output_mode="count")(size),
        "normalized": L.Normalization(mean=[1, 2, 3], variance=[4, 0, 1])(size),
        "restored": L.Normalization(None, mean=2, variance=3, invert=True)(size),
        "rescaled": L.Rescaling([1.0, 2.0, 3.0], -1)(ids),
    }
    if lib is keras:
        cases["one_hot_steps"] = L.CategoryEncoding(4, "one_hot")(ids)
        farm = {"num_oov_indices": 3, "oov_method": "farmhash", "salt": 5}
        cases["farmhash"] = L.IntegerLookup(**farm, **numbers)(number)
    check(lib.Model(inputs, cases), [BATCH], tmp_path)


@each_keras
def test_adapted_layers(lib, tmp_path):
    L, inputs = lib.layers, inputs_like(lib, "text", "number", "size")
    text, number, size = inputs.values()
    sample = np.float32(np.random.default_rng(0).normal(size=(200, 3)))
    letters = L.TextVectorization(split="character", standardize=None)
    cases = {
        "letters": adapted(letters, ["The cat\n\n", "東京 c"])(text),
        "grams": adapted(L.TextVectorization(12, ngrams=2, output_mode="tf_idf"), TEXTS)(text),
        "integers": adapted(L.IntegerLookup(mask_token=0), np.int64([7, 7, -3]))(number),
        "quantiles": adapted(L.Discretization(num_bins=7), sample)(size),
        "normalized": adapted(L.Normalization(), sample)(size),
    }
    batch = {key: BATCH[key] for key in inputs}
    lines = batch | {"text": np.array([["cat\nThe"]] * 4, object), "size": sample[:4]}
    check(lib.Model(inputs, cases), [batch, lines], tmp_path, ["keras"])


def test_the_layers_of_a_feature_space(tmp_path):
    kinds = {"word": "string_categorical", "text": "string_hashed", "x": "float"}
    batch = {"word": BATCH["word"], "text": BATCH["text"], "x": BATCH["size"][:, :1]}
    space = keras.utils.FeatureSpace(kinds, crosses=[("word", "text")])
    space.adapt(tf.data.Dataset.from_tensors(batch))
    model = keras.Model(space.get_inputs(), {"features": space.get_encoded_features()})
    check(model, [batch], tmp_path, ["keras"])


def test_vocabulary_files(tmp_path):
    inputs = inputs_like(keras, "word")
    lookup = adapted(keras.layers.StringLookup(num_oov_indices=0), ["naïve", "naïve", "cat"])
    model = keras.Model(inputs, lookup(inputs["word"]))

    def with_vocabulary(contents):
        with (
            zipfile.ZipFile(saved(model, tmp_path)) as old,
            zipfile.ZipFile(tmp_path / "edited.keras", "w") as new,
        ):
            for name in old.namelist():
                new.writestr(name, contents if name.endswith(".txt") else old.read(name))
        return fuseline.load(tmp_path / "edited.keras")

    from_windows = with_vocabulary("naïve\r\ncat".encode())
    assert from_windows.run({"word": [["cat"], ["naïve"]]})["output_0"].tolist() == [[1], [0]]
    with pytest.raises(fuseline.errors.InvalidArgumentError, match="must be in the vocabulary"):
        from_windows.run({"word": [["dog"]]})
    with pytest.raises(fuseline.errors.OpError, match="not UTF-8"):
        with_vocabulary("naïve\r\ncat".encode("cp1252"))
    with pytest.raises(fuseline.errors.OpError, match="vocabulary of 2 tokens, found 3"):
        with_vocabulary(b"two\nlines\ncat")
    with pytest.raises(fuseline.errors.OpError, match="vocabulary is not in the file"):
        fuseline.load(saved(model, tmp_path, "h5"))
