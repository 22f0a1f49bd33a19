"""A Model beyond the process that loaded it: pickles, and the end of the interpreter."""

import copy
import os
import pickle
import shutil
import subprocess
import sys

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from commands import DEMO
from fuseline import errors
from oracle import tf1


def save(folder, weight=2.0, words="a\nb\n", shift=0.0):
    """y = weight * (the line of a word in an asset) + shift"""
    source = folder.parent / "words.txt"
    source.parent.mkdir(exist_ok=True)
    source.write_text(words)
    with tf.Graph().as_default(), tf1.Session() as session:
        x = tf1.placeholder(tf.string, [None], "x")
        lines = tf.lookup.TextFileInitializer(str(source), tf.string, -2, tf.int64, -1)
        line = tf.cast(tf.lookup.StaticHashTable(lines, -1).lookup(x), tf.float32)
        variable = tf1.Variable(0.0)
        session.run(tf1.variables_initializer([variable]))
        variable.load(weight, session)
        describe = tf1.saved_model.predict_signature_def
        signatures = {
            "serving_default": describe({"x": x}, {"y": tf.add(variable * line, shift, "y")}),
            "line": describe({"x": x}, {"y": line}),
        }
        builder = tf1.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            signatures,
            tf1.get_collection(tf1.GraphKeys.ASSET_FILEPATHS),
            main_op=tf1.tables_initializer(),
        )
        builder.save()
    return folder


def answer(model):
    (y,) = model.run({"x": ["b"]}).values()
    return y.item()


def output_of(program, stdin=b""):
    done = subprocess.run([sys.executable, "-c", program], input=stdin, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode()


def test_a_pickle_works_in_another_process_and_folder(tmp_path, monkeypatch):
    save(tmp_path / "model")
    (tmp_path / "model/assets").rename(tmp_path / "elsewhere")
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path)
        model = fuseline.load("model", asset_dirs=["elsewhere"])
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).run({'x': ['b']})['y'])"
    assert output_of(program, pickle.dumps(model)) == "[2.]\n"
    assert copy.copy(model) is model and copy.deepcopy(model) is model


def test_a_pickle_keeps_the_options(tmp_path):
    path = save(tmp_path / "model")
    for model in [
        fuseline.load(path, signature="line"),
        fuseline.load(path).with_signature("line"),
        fuseline.load(path, inputs=iter(["x"]), outputs=["y"], tags="serve", fuse=False, threads=1),
        fuseline.load(path, disable_passes=["ElementwiseFusionPass"]),
    ]:
        again = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model))))
        assert (again.signature, again.op_counts()) == (model.signature, model.op_counts())
        assert answer(again) == answer(model)
    limited = fuseline.load(path, limits=fuseline.Limits(call_memory=1 << 16))
    with pytest.raises(errors.ResourceExhaustedError, match="limit of 65536"):
        pickle.loads(pickle.dumps(limited)).run({"x": np.full(1 << 16, "b")})


@pytest.mark.parametrize(
    ("change", "file"),
    [
        ({"weight": 3.0}, "variables.index"),
        ({"words": "b\na\n"}, "words.txt"),
        ({"shift": 1.0}, "saved_model.pb"),
    ],
)
def test_a_pickle_refuses_files_that_have_changed(tmp_path, change, file):
    path = save(tmp_path / "model")
    model = fuseline.load(path)
    (changed,) = save(tmp_path / "other", **change).rglob(file)
    (own,) = path.rglob(file)
    for new in changed.parent.glob(f"{changed.stem}.*"):
        old = own.with_name(new.name)
        times = old.stat()
        old.write_bytes(new.read_bytes())
        os.utime(old, ns=(times.st_atime_ns, times.st_mtime_ns))
    with pytest.raises(errors.FailedPreconditionError, match=f"{file}: this file has changed"):
        pickle.loads(pickle.dumps(model))


def test_a_pickle_takes_a_copy_of_the_same_files(tmp_path):
    path = save(tmp_path / "model")
    stored = pickle.dumps(fuseline.load(path))
    path.rename(tmp_path / "moved")
    with pytest.raises(errors.NotFoundError):
        pickle.loads(stored)
    shutil.copytree(tmp_path / "moved", path, copy_function=shutil.copy)
    (path / "notes.txt").write_text("No part of the model.")
    assert answer(pickle.loads(stored)) == 2


def test_a_pickle_keeps_its_version_when_a_newer_one_comes(tmp_path):
    base, link = tmp_path / "versions", tmp_path / "current"
    link.symlink_to(save(base / "1"))
    stored = [pickle.dumps(fuseline.load(path)) for path in (base, link)]
    link.unlink()
    link.symlink_to(save(base / "2", weight=5.0))
    assert answer(fuseline.load(base)) == 5
    assert [answer(pickle.loads(model)) for model in stored] == [2, 2]


def test_a_pickle_of_the_first_layout_opens(tmp_path):
    """What a pickle holds is a stored format: these names must stay."""
    model = fuseline.load(save(tmp_path / "model"))
    names = "path signature tags inputs outputs threads fuse disable_passes asset_dirs limits"
    state = model.__getstate__()
    again = fuseline.Model.__new__(fuseline.Model)
    again.__setstate__(
        {name: state[name] for name in [*names.split(), "real_folder", "files", "later_signature"]}
    )
    assert answer(again) == 2


def test_a_daemon_thread_that_holds_a_model_prints_nothing_at_exit():
    program = f"""
import threading, fuseline
model = fuseline.load({str(DEMO)!r})
threading.Thread(target=lambda held: threading.Event().wait(), args=[model], daemon=True).start()
"""
    assert output_of(program) == ""
