"""Whatever happens to a Keras file, the result is an answer or a documented error."""

import io
import json
import random
import warnings
import zipfile

import h5py
import keras
import numpy as np
import pytest
import tf_keras
from mutation import trials
from mutation.confined import TrialError
from mutation.extremes import NUMBERS, damaged_bytes
from mutation.specimens import seeds_for_each_of

CONTAINERS = {"model.h5": tf_keras, "model.keras": keras}
FEED = {"ids": np.int32([[1, 2, 0], [3, 0, 0]]), "state": np.ones((2, 2), np.float32)}


def keras_specimen(lib):
    L = lib.layers
    ids, state = lib.Input((None,), dtype="int32", name="ids"), lib.Input((2,), name="state")
    x = L.Bidirectional(L.LSTM(2, return_sequences=True))(L.Embedding(5, 3, mask_zero=True)(ids))
    inner = lib.Sequential([lib.Input((4,)), L.Dense(3, activation="relu")])
    x = L.RNN([L.GRUCell(2)])(L.TimeDistributed(inner)(x), initial_state=[state])
    return lib.Model([ids, state], {"y": L.Dense(2, activation="softmax")(x)})


def places_in(value):
    """Each container and key, but for those that matter only to training."""
    for key in value if isinstance(value, dict) else range(len(value)):
        if not str(key).endswith(("initializer", "regularizer", "constraint")):
            yield value, key
            if isinstance(value[key], dict | list):
                yield from places_in(value[key])


def damaged_config(text, rng):
    config = json.loads(text)
    places = list(places_in(config))
    for _ in range(rng.choice([1, 1, 2])):
        (holder, key), (other, its_key) = rng.choice(places), rng.choice(places)
        extreme = rng.choice([*NUMBERS, None, True, False, "", [], {}, float("nan"), "float64"])
        holder[key] = rng.choice([extreme, json.loads(json.dumps(other[its_key]))])
    return json.dumps(config)


def damage_weight(file, rng):
    names = []
    file.visit(names.append)
    name = rng.choice([name for name in names if isinstance(file[name], h5py.Dataset)])
    old = file.pop(name)[...]
    file[name] = rng.choice([old.T, old[:0], old[None], old.flat[0], old > 0, old.astype("S4")])


def damaged_hdf5(whole, rng):
    if rng.random() < 0.6:
        return bytes(damaged_bytes(whole, rng))
    image = io.BytesIO(whole)
    with h5py.File(image, "r+") as file:
        if "model_config" in file.attrs and rng.random() < 0.85:
            file.attrs["model_config"] = damaged_config(file.attrs["model_config"], rng)
        else:
            damage_weight(file, rng)
    return image.getvalue()


def damaged_zip(whole, rng):
    if rng.random() < 0.15:
        return bytes(damaged_bytes(whole, rng))
    with zipfile.ZipFile(io.BytesIO(whole)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name, damage = rng.choice([("config.json", damaged_config), ("model.weights.h5", damaged_hdf5)])
    members[name] = damage(members[name], rng)
    with zipfile.ZipFile(image := io.BytesIO(), "w") as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return image.getvalue()


@pytest.mark.parametrize("name", CONTAINERS)
def test_damaged_keras_files(name, confined, tmp_path):
    path = tmp_path / name
    with warnings.catch_warnings(action="ignore"):
        keras_specimen(CONTAINERS[name]).save(path)
    whole, damage = path.read_bytes(), damaged_hdf5 if name.endswith("h5") else damaged_zip
    seeds, answers, faults = seeds_for_each_of(CONTAINERS, 200), 0, []
    for seed in seeds:
        path.write_bytes(damage(whole, random.Random(seed)))
        try:
            answers += confined.call(trials.load_and_run, path, {}, FEED)
        except TrialError as error:
            faults.append(f"seed {seed}: {error}")
    assert not faults, "\n".join(faults)
    assert len(seeds) / 20 < answers < len(seeds)
