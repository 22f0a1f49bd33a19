"""A compiled file gives what the model that it was saved from gives."""

import os
import pickle
import shutil
import threading

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from commands import DEMO, command
from compiled.layout import Layout
from compiled.models import CALLS, answers
from fuseline import errors
from keras_files.by_hand import write_dense
from oracle import Twin, assert_same, tf1


def assert_same_answers(got, want):
    for got_one, want_one in zip(got, want, strict=True):
        assert got_one.keys() == want_one.keys()
        for key, value in want_one.items():
            assert_same(got_one[key], value)


def description(model):
    features = [repr(feature) for feature in model.features]
    reports = model.fusions, model.declined, model.op_counts(), model.saved_node_count
    return model.signature, model.signatures, model.stateful, features, reports


@pytest.fixture(scope="module")
def tensorflows_answers(source):
    loaded = tf.saved_model.load(str(source))
    calls = [loaded.signatures[name](**inputs) for name, inputs in CALLS]
    return [{key: value.numpy() for key, value in each.items()} for each in calls]


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"fuse": False}, {"disable_passes": ["DenseFusionPass"]}], ids=str
)
def test_every_signature_is_as_it_was(source, compiled, tensorflows_answers, options, mmap):
    original = fuseline.load(source, **options)
    model = fuseline.load(compiled, mmap=mmap, **options)
    assert_same_answers(answers(model, CALLS), tensorflows_answers)
    for name in set(original.signatures) - {"unsupported"}:
        assert description(model.with_signature(name)) == description(original.with_signature(name))
    np.testing.assert_equal(model.session().state, original.session().state)
    with pytest.raises(
        errors.UnimplementedError, match=r"model\.fuseline: the .*MatrixDeterminant"
    ):
        model.with_signature("unsupported")
    with pytest.raises(errors.NotFoundError, match="named absent, but found constants"):
        model.with_signature("absent")


def test_the_cache_serves_only_its_own_build_and_options(compiled, tmp_path, monkeypatch, capfd):
    def runs_passes(path, **options):
        model = fuseline.load(path, **options)
        for name in set(model.signatures) - {"unsupported"}:
            model.with_signature(name)
        return "after end" in capfd.readouterr().err

    monkeypatch.setenv("FUSELINE_PRINT_IR", "end")
    assert not runs_passes(compiled) and not runs_passes(compiled, mmap=True)
    assert runs_passes(compiled, disable_passes=["RowBlocksPass"])
    layout = Layout.read(compiled)
    layout.directory.cache.key = b"0" + layout.directory.cache.key
    stale = layout.write(tmp_path / "stale.fuseline")
    assert runs_passes(stale)
    command("compile", stale, "--output", stale)
    assert stale.read_bytes() == compiled.read_bytes()


def test_the_same_model_gives_the_same_bytes_after_its_files_are_gone(source, compiled, tmp_path):
    shutil.copytree(source, tmp_path / "copy")
    command("compile", tmp_path / "copy", "--output", tmp_path / "a")
    models = [fuseline.load(tmp_path / "copy", fuse=fuse) for fuse in (True, False)]
    shutil.rmtree(tmp_path / "copy")
    models += [fuseline.load(tmp_path / "a", mmap=mmap) for mmap in (False, True)]
    assert (tmp_path / "a").read_bytes() == compiled.read_bytes()
    for model in models:
        model.save(tmp_path / "b")
        assert (tmp_path / "b").read_bytes() == compiled.read_bytes()


def test_each_array_is_stored_once(compiled):
    layout = Layout.read(compiled)
    large = [blob for blob in layout.blobs if len(blob) > 1024]
    assert not any(a in b for i, a in enumerate(large) for b in large[:i] + large[i + 1 :])
    served = layout.directory.entries[layout.directory.default_entry]
    assert served.signature.name == b"serving_default"
    assert [graph.any_shapes for graph in served.graphs] == [False, True]


def test_the_loaded_signature_is_the_default(source, tmp_path):
    fuseline.load(source).with_signature("names").save(tmp_path / "names.fuseline")
    assert fuseline.load(tmp_path).signature.name == "names"
    assert "Signature names" in command("inspect", tmp_path / "names.fuseline", "--mmap")

    original = fuseline.load(source, signature="ragged")
    original.save(tmp_path / "ragged.fuseline")
    model = fuseline.load(tmp_path / "ragged.fuseline")
    assert description(model) == description(original)
    outputs = model.run({"rows": fuseline.RaggedTensor.from_row_splits([1.0, 2.0], [0, 0, 2])})
    assert outputs["y"].to_list() == [[], [2, 4]]
    assert isinstance(outputs["z"], fuseline.SparseTensor)
    with pytest.raises(errors.InvalidArgumentError, match="expected one compiled file"):
        fuseline.load(tmp_path)


@pytest.mark.parametrize("scramble", [True, False], ids=["graph", "saved_model"])
def test_named_tensors_become_a_signature(scramble, tmp_path):
    def build(x):
        y = x @ tf1.get_variable("kernel", [40, 30])
        return y, tf.tanh(y)

    x = np.ones((2, 40), "f")
    with Twin(build, scramble=scramble, x=("float32", [None, 40])) as twin:
        want = twin.check(x=x)
    twin.fused.save(tmp_path / "model.fuseline")
    model = fuseline.load(tmp_path / "model.fuseline")
    assert list(model.signatures) == ["serving_default"]
    assert_same(twin.run(model, x=x), want)

    (given,), (_, second) = model.inputs, model.outputs
    part = fuseline.load(tmp_path / "model.fuseline", inputs=[given[:-2]], outputs=[second])
    assert_same_answers([part.run({given[:-2]: x})], [{second: want[1]}])
    with pytest.raises(errors.NotFoundError, match="name them when you compile"):
        fuseline.load(tmp_path / "model.fuseline", outputs=["MatMul:0"])


def test_a_keras_file(tmp_path):
    write_dense(tmp_path / "model.h5", scale=2)
    original = fuseline.load(tmp_path / "model.h5")
    (tmp_path / "model.h5").unlink()
    original.save(tmp_path / "model")  # The first bytes tell what it is.
    model = fuseline.load(tmp_path / "model")
    assert description(model) == description(original)
    assert model.run({key: [[1, 1]] for key in model.inputs})["output_0"].tolist() == [[12, 14, 16]]


def test_a_file_is_replaced_whole_or_not_at_all(compiled, tmp_path):
    path = tmp_path / "model.fuseline"
    shutil.copyfile(compiled, path)
    read, mapped = fuseline.load(path), fuseline.load(path, mmap=True)
    want, pickled = answers(fuseline.load(path), CALLS), pickle.dumps(mapped)
    assert_same_answers(answers(pickle.loads(pickled), CALLS), want)

    demo = fuseline.load(DEMO)
    savers = [threading.Thread(target=model.save, args=[path]) for model in (mapped, demo) * 2]
    for step in threading.Thread.start, threading.Thread.join:
        list(map(step, savers))
    assert fuseline.load(path).signature in (mapped.signature, demo.signature)
    demo.save(path)
    assert_same_answers(answers(mapped, CALLS), want)
    with pytest.raises(errors.FailedPreconditionError, match="has changed since"):
        pickle.loads(pickled)

    before = path.read_bytes()
    frugal = fuseline.load(compiled, mmap=True, signature="names", limits=fuseline.Limits(nodes=5))
    with pytest.raises(errors.ResourceExhaustedError, match="nodes=5"):
        frugal.save(path)
    with pytest.raises(errors.NotFoundError, match="cannot be written"):
        read.save(tmp_path / "absent/model.fuseline")
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_only_a_compiled_file_is_replaced_and_its_access_stays(tmp_path):
    write_dense(tmp_path / "model.h5", scale=2)
    model, before = fuseline.load(tmp_path / "model.h5"), (tmp_path / "model.h5").read_bytes()
    with pytest.raises(errors.FailedPreconditionError, match=r"model\.h5: it is not a compiled"):
        model.save(tmp_path / "model.h5")
    assert (tmp_path / "model.h5").read_bytes() == before

    path, owner = tmp_path / "empty", os.getuid() or 1
    path.touch(0o600)
    os.chown(path, owner, -1)
    for _ in range(2):
        model.save(path)
        assert (path.stat().st_mode & 0o777, path.stat().st_uid) == (0o600, owner)


def test_writing_into_the_file_cannot_touch_a_model_that_was_read(compiled, tmp_path):
    path = shutil.copyfile(compiled, tmp_path / "model.fuseline")
    model = fuseline.load(path)
    path.write_bytes(b"")
    assert_same_answers(answers(model, CALLS), answers(fuseline.load(compiled), CALLS))


def test_the_commands_take_the_file(tmp_path):
    path = tmp_path / "demo.fuseline"
    command("compile", DEMO, "--output", path)
    assert command("inspect", path) == command("inspect", DEMO)
    rows = "--input", "-", "--input-format", "jsonl"
    line = '{"words": ["from", "Oslo"]}\n'
    assert command("run", path, "--mmap", *rows, stdin=line) == command(
        "run", DEMO, *rows, stdin=line
    )
    assert command("verify", path) == command("verify", DEMO)
    assert "calls" in command("bench", path, "--seconds", 0)
    refusal = command("compile", DEMO, "--output", DEMO / "saved_model.pb", status=2)
    assert "it would overwrite the model" in refusal


def test_the_file_remembers_its_precision(tmp_path):
    rng = np.random.default_rng(0)
    table, kernel = rng.normal(size=(4000, 64)).astype("f"), rng.normal(size=(64, 256)).astype("f")
    specs = [fuseline.TensorSpec([None], fuseline.int64)]
    exact, narrow, inputs = tmp_path / "exact", tmp_path / "narrow", {"ids": [7, 3999]}
    fuseline.function(lambda ids: fuseline.gather(table, ids) @ kernel, specs).model.save(exact)
    fuseline.load(exact, precision="int8").save(narrow)
    assert narrow.stat().st_size < 0.3 * table.nbytes + 2.1 * kernel.nbytes

    for options in {}, {"precision": "exact", "table_precision": "int8"}:
        want = fuseline.load(exact, **options or {"precision": "int8"})
        for model in (fuseline.load(narrow, mmap=mmap, **options) for mmap in (False, True)):
            assert model.weights == want.weights
            np.testing.assert_equal(model.run(inputs), want.run(inputs))
    assert "Fused, with" in command("verify", narrow)
    for options in {"precision": "exact"}, {"table_precision": "float16"}:
        with pytest.raises(errors.FailedPreconditionError, match="holds its tables in int8"):
            fuseline.load(narrow, **options)

    inlined = fuseline.load(narrow)
    fuseline.function(lambda ids: inlined.run({"ids": ids}), specs).model.save(exact)
    for precision in "int8", "float16":
        got = fuseline.load(exact, precision=precision).run(inputs)["output_0"]
        assert_same(got, inlined.run(inputs)["output_0"], atol=0.5)
