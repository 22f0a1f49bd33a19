"""The files of a Keras model: where they lie, how they are packed, and what they may name."""

import concurrent.futures
import io
import json
import pickle
import signal
import zipfile

import fuseline
import h5py
import numpy as np
import pytest
from commands import command
from fuseline import errors
from keras_files.by_hand import BIAS, DENSE, KERNEL, answer_of, layer, write_dense, write_h5

ANSWER = [6, 7, 8]


def members(group="layers/dense/vars"):
    with h5py.File(weights := io.BytesIO(), "w") as file:
        file[f"{group}/0"], file[f"{group}/1"] = KERNEL, BIAS
        file["optimizer/vars/0"] = h5py.SoftLink("/unread")
    config = {"class_name": "Sequential", "config": {"layers": [DENSE]}}
    return {
        "config.json": json.dumps(config).encode(),
        "metadata.json": b'{"keras_version": "2.15.0"}',
        "model.weights.h5": weights.getvalue(),
    }


def zipped(path, files, prefix=""):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in files.items():
            archive.writestr(prefix + name, contents)
    return path


def unzipped(folder):
    folder.mkdir(parents=True)
    for name, contents in members().items():
        (folder / name).write_bytes(contents)
    return folder


@pytest.mark.parametrize("name", ["model.h5", "model.keras", "weights.best.hdf5", "model"])
def test_the_contents_tell_the_container(name, tmp_path):
    assert answer_of(fuseline.load(write_dense(tmp_path / name))) == ANSWER
    assert answer_of(fuseline.load(zipped(tmp_path / name, members()))) == ANSWER


@pytest.mark.parametrize(
    "options",
    [{"compression": "gzip", "shuffle": True, "fletcher32": True}, {"chunks": True}]
    + [{"dtype": dtype} for dtype in (">f4", "f2", "f8")],
    ids=str,
)
def test_datasets_of_any_layout(options, tmp_path):
    assert answer_of(fuseline.load(write_dense(tmp_path / "model.h5", **options))) == ANSWER


@pytest.mark.parametrize("group", ["layers\\dense", "_layer_checkpoint_dependencies\\dense"])
def test_windows_paths_in_a_folder_that_was_zipped_again(group, tmp_path):
    path = zipped(tmp_path / "model.zip", members(f"{group}/vars"), "model.keras\\")
    assert answer_of(fuseline.load(path)) == ANSWER


def test_keras_2_13_counts_a_layer_with_weights_twice(tmp_path):
    def dense(name):
        return layer("Dense", name, units=1, use_bias=False, batch_input_shape=[None, 1])

    def each(name, inner):
        return layer("TimeDistributed", name, layer=inner)

    inner = layer("Sequential", "inner", layers=[dense("c"), dense("a"), dense("d")])
    steps = [each("e", layer("Dropout", "f")), each("g", dense("h")), each("i", dense("j"))]
    layers = [dense("a"), dense("b"), inner, layer("RepeatVector", "repeat", n=1), *steps]
    kernels = {"dense": 2, "dense_2": 3, "sequential/*/dense": 5, "sequential/*/dense_4": 7}
    kernels |= {"time_distributed_1/layer": 11, "time_distributed_3/layer": 13}
    with h5py.File(weights := io.BytesIO(), "w") as file:
        file.create_group("_layer_checkpoint_dependencies/time_distributed/vars")
        for group, kernel in kernels.items():
            name = f"*/{group}/vars/0".replace("*", "_layer_checkpoint_dependencies")
            file[name] = np.float32([[kernel]])
    files = {
        "config.json": json.dumps(layer("Sequential", "model", layers=layers)),
        "metadata.json": '{"keras_version": "2.13.1"}',
        "model.weights.h5": weights.getvalue(),
    }
    model = fuseline.load(zipped(tmp_path / "model.keras", files))
    assert model.run({"a_input": [[1]]})["output_0"].item() == 2 * 3 * 5 * 2 * 7 * 11 * 13


def test_a_table_of_many_pages(tmp_path):
    table = np.arange(3_000_000, dtype="f4").reshape(-1, 3)
    embedding = layer("Embedding", "rows", input_dim=len(table), output_dim=3)
    model = fuseline.load(write_h5(tmp_path / "model.h5", [embedding], {"rows": [table]}))
    found = model.run({"rows_input": np.arange(len(table), dtype="f4")[None]})["output_0"]
    np.testing.assert_array_equal(found[0], table)


def test_a_list_of_weights_in_parts(tmp_path):
    with h5py.File(path := write_dense(tmp_path / "model.h5"), "r+") as file:
        attributes = file["model_weights/dense"].attrs
        for i, name in enumerate(attributes.pop("weight_names")):
            attributes[f"weight_names{i}"] = [name.decode()]
    assert answer_of(fuseline.load(path)) == ANSWER


def test_folders(tmp_path):
    assert answer_of(fuseline.load(unzipped(tmp_path / "1/model.keras"))) == ANSWER
    assert answer_of(fuseline.load(tmp_path)) == ANSWER
    (tmp_path / "2").mkdir()
    write_dense(tmp_path / "2/model.h5", 2)
    (tmp_path / "2/last.weights.h5").touch()
    assert answer_of(fuseline.load(tmp_path)) == [12, 14, 16]
    write_dense(tmp_path / "2/other.h5")
    with pytest.raises(errors.InvalidArgumentError, match=r"but found model\.h5, other\.h5"):
        fuseline.load(tmp_path / "2")


def test_a_folder_may_not_link_out_of_itself(tmp_path):
    folder = unzipped(tmp_path / "model")
    (folder / "assets").mkdir()
    (tmp_path / "private").write_text("words")
    (folder / "assets/vocabulary.txt").symlink_to(tmp_path / "private")
    with pytest.raises(errors.FailedPreconditionError, match="outside the model's folder"):
        fuseline.load(folder)
    assert answer_of(fuseline.load(folder, asset_dirs=[tmp_path])) == ANSWER


def test_a_pickle_knows_its_file(tmp_path):
    for path in write_dense(tmp_path / "model.h5"), unzipped(tmp_path / "folder"):
        assert answer_of(pickle.loads(pickle.dumps(fuseline.load(path)))) == ANSWER


def test_threads_load_at_once(tmp_path):
    paths = [write_dense(tmp_path / f"{scale}.h5", scale) for scale in range(8)] * 4
    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(lambda path: answer_of(fuseline.load(path)), paths))
    assert answers == [[scale * y for y in ANSWER] for scale in range(8)] * 4


def test_a_process_that_ignores_its_children(tmp_path):
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        assert answer_of(fuseline.load(write_dense(tmp_path / "model.h5"))) == ANSWER
    finally:
        signal.signal(signal.SIGCHLD, before)


def test_commands(tmp_path):
    path = write_dense(tmp_path / "model.h5")
    assert "dense_input" in command("inspect", path)
    command("verify", path)
    (tmp_path / "rows.jsonl").write_text('{"dense_input": [1, 1]}\n')
    answer = json.loads(command("run", path, "--input", tmp_path / "rows.jsonl"))
    assert answer == {"output_0": ANSWER}


def link_out(group, other):
    group["w0:0"] = h5py.ExternalLink(other, "model_weights/dense/w0:0")


def store_outside(group, other):
    group.create_dataset("w0:0", (2, 3), "f4", external=[(other, 0, 24)])


def map_from_outside(group, other):
    layout = h5py.VirtualLayout((2, 3), "f4")
    layout[:] = h5py.VirtualSource(other, "model_weights/dense/w0:0", (2, 3))
    group.create_virtual_dataset("w0:0", layout)


def need_a_plug_in(group, _other):
    group.create_dataset("w0:0", data=KERNEL, compression="lzf")


def claim_terabytes(group, _other):
    group.create_dataset("w0:0", (2**20, 2**20), "f4", chunks=(1, 1024))


def hold_itself(group, _other):
    group["w0:0"] = group


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        (link_out, errors.FailedPreconditionError, "external link"),
        (store_outside, errors.FailedPreconditionError, "external or virtual"),
        (map_from_outside, errors.FailedPreconditionError, "external or virtual"),
        (need_a_plug_in, errors.UnimplementedError, "no plug-in"),
        (claim_terabytes, errors.ResourceExhaustedError, "load_memory"),
        (hold_itself, errors.DataLossError, "hold each other"),
    ],
)
def test_a_file_is_data(change, error, words, tmp_path):
    other = str(write_dense(tmp_path / "other.h5"))
    with h5py.File(path := write_dense(tmp_path / "model.h5"), "r+") as file:
        del file["model_weights/dense/w0:0"]
        change(file["model_weights/dense"], other)
    with pytest.raises(error, match=f"model.h5: model_weights/dense/w0:0.*{words}"):
        fuseline.load(path)


def test_what_is_unpacked_counts_against_the_limit(tmp_path):
    zeros, limits = np.zeros((2, 2**20), "f4"), fuseline.Limits(load_memory=2**20)
    for path in (
        write_h5(tmp_path / "model.h5", [DENSE], {"dense": [zeros]}, compression="gzip"),
        zipped(tmp_path / "model.keras", members() | {"assets/zeros": zeros.tobytes()}),
    ):
        with pytest.raises(errors.ResourceExhaustedError, match="load_memory"):
            fuseline.load(path, limits=limits)


def test_files_that_are_no_whole_model(tmp_path):
    path = tmp_path / "model.h5"
    path.write_bytes(members()["model.weights.h5"])
    with pytest.raises(errors.FailedPreconditionError, match=r"weights alone.*load_weights"):
        fuseline.load(path)
    for contents, words in [
        (write_dense(path).read_bytes()[:-100], "damaged one: truncated"),
        (zipped(path, members()).read_bytes()[:-100], "zip archive, but found a damaged"),
        (zipped(path, {"notes.txt": b""}).read_bytes(), "without the config.json"),
        (zipped(path, members() | {"config.json": b"{"}).read_bytes(), "expected JSON"),
        (write_h5(path, [DENSE], {"dense": [KERNEL]}).read_bytes(), "'dense'.*the weight bias"),
        (write_h5(path, [DENSE], {"dense": [KERNEL.T, BIAS]}).read_bytes(), r"shape \[2,3\]"),
        (b"", "an empty file"),
    ]:
        path.write_bytes(contents)
        with pytest.raises(errors.DataLossError, match=f"model.h5: .*{words}"):
            fuseline.load(path)
