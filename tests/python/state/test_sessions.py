"""What a session promises, and what a model does without one."""

import copy
import json
import pickle
import runpy
import shutil

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from commands import ROOT, command
from fuseline import errors, verify
from oracle import Twin, assert_same
from state.streams import read_after, stream, variable
from tensorflow.core.protobuf import saved_model_pb2

EXAMPLE = ROOT / "examples/streaming"
WORDS = {"words": ["b", "new"]}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    module = tf.Module()
    module.total = tf.Variable([1.0, 2.0], name="total")
    module.is_doubled = tf.Variable(False, name="is_doubled")
    module.factor = tf.Variable(2.0, name="factor")
    module.metric = tf.Variable(0, name="metric")
    module.large = tf.Variable(tf.zeros([50_000]), name="large")
    module.seen = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0, name="seen")
    module.seen.insert(["a", "b"], tf.constant([1, 2], tf.int64))
    pair, words = tf.TensorSpec([2], name="x"), tf.TensorSpec([None], tf.string, "words")

    def add(x):
        module.total.assign_add(x)
        tf.debugging.assert_non_negative(module.total)
        return module.total.read_value()

    def read(x):
        module.metric.assign_add(1)
        total = tf.cond(module.is_doubled, lambda: module.factor * module.total, module.total.value)
        return total + x + module.large[0]

    def count(words):
        module.seen.insert(words, module.seen.lookup(words) + 1)
        return module.seen.lookup(words)

    functions = {
        "add": (add, pair),
        "read": (read, pair),
        "put": (lambda x: (module.total.assign(x), x)[1], pair),
        "double": (lambda x: (module.is_doubled.assign(True), x)[1], pair),
        "fill": (lambda x: (module.large[:2].assign(x), x)[1], pair),
        "count": (count, words),
        "find": (module.seen.lookup, words),
    }
    signatures = {
        name: tf.function(lambda x, f=f: {"y": f(x)}, input_signature=[spec], autograph=False)
        for name, (f, spec) in functions.items()
    }
    signatures["clear"] = tf.function(
        lambda x: (module.total.assign(x), {})[1], input_signature=[pair], autograph=False
    )
    signatures["swap"] = tf.function(
        lambda x: {"old": module.large.read_value(), "new": module.large.assign(x)},
        input_signature=[tf.TensorSpec([50_000])],
        autograph=False,
    )
    folder = tmp_path_factory.mktemp("state")
    tf.saved_model.save(module, str(folder), signatures)
    return folder


@pytest.fixture(scope="module")
def model(saved, tmp_path_factory):
    """Its files are gone."""
    folder = shutil.copytree(saved, tmp_path_factory.mktemp("copy") / "model")
    loaded = fuseline.load(folder, signature="add")
    shutil.rmtree(folder)
    return loaded


def answer(session, signature=None, x=(0, 0)):
    inputs = WORDS if signature in ("count", "find") else {"x": x}
    return session.run(inputs, signature=signature)["y"].tolist()


def test_a_model_refuses_a_call_that_would_write(model):
    for name, inputs in [("add", {"x": [0, 0]}), ("put", {"x": [1, 2]}), ("count", WORDS)]:
        writer = model.with_signature(name)
        assert writer.stateful
        with pytest.raises(errors.FailedPreconditionError, match=r"state '\w+'.*session\(\)"):
            writer.run(inputs)
    reader = model.with_signature("read")
    assert not reader.stateful
    assert reader.run({"x": [0, 0]})["y"].tolist() == [1, 2]


def test_signatures_share_a_sessions_state_and_sessions_share_none(model):
    first, second = model.session(), model.session()
    assert answer(first, x=[1, 1]) == [2, 3]
    assert answer(first, "read") == [2, 3]
    assert answer(second, "read") == [1, 2]
    answer(first, "put", [5, 6])
    answer(first, "double")
    assert answer(first, "read") == [10, 12]
    assert answer(first, "count") == answer(first, "find") == [3, 1]
    assert answer(second, "find") == [2, 0]
    first.reset()
    assert (answer(first, "read"), answer(first, "find")) == ([1, 2], [2, 0])


def test_a_signature_without_outputs_writes(model):
    session = model.session()
    assert session.run({"x": [7, 8]}, signature="clear") == {}
    assert answer(session) == [7, 8]
    with pytest.raises(errors.FailedPreconditionError, match=r"session\(\)"):
        model.with_signature("clear").run({"x": [7, 8]})


def test_a_signature_that_names_nothing_to_run_is_refused(saved, tmp_path):
    file = shutil.copytree(saved, tmp_path / "model") / "saved_model.pb"
    message = saved_model_pb2.SavedModel.FromString(file.read_bytes())
    message.meta_graphs[0].ClearField("object_graph_def")
    file.write_bytes(message.SerializeToString())
    session = fuseline.load(file, signature="add").session()
    with pytest.raises(errors.UnimplementedError, match=r"clear has no output.*save it with one"):
        answer(session, "clear")


def test_a_session_holds_only_what_it_has_written(model):
    session = model.session()
    answer(session, "read")
    session.state = session.state
    assert session.state_bytes == 0
    answer(session, x=[1, 1])
    assert session.state_bytes == 8
    answer(session, "fill", [1, 1])
    assert session.state_bytes == 200_008


def test_a_call_that_fails_leaves_the_state(model):
    session = model.session()
    answer(session, x=[1, 1])
    with pytest.raises(errors.InvalidArgumentError, match="assertion failed"):
        answer(session, x=[-9, 1])
    with pytest.raises(errors.DeadlineExceededError):
        session.run({"x": [1, 1]}, timeout=0)
    assert answer(session) == [2, 3]


def test_state_shares_no_memory_with_inputs_or_outputs(model):
    session, x = model.session(), np.float32([5, 6])
    session.run({"x": x}, signature="put")
    x[:] = 0
    session.run({"x": x})["y"][:] = 0
    session.state["total"][:] = 0
    assert answer(session, "read") == [5, 6]

    # A large value is kept without a copy, if nothing else holds it.
    x = np.ones(50_000, np.float32)
    for array in (*session.run({"x": x}, signature="swap").values(), x):
        array[:] = 9
    assert np.unique(session.state["large"]).tolist() == [1]
    assert not model.session().state["large"].any()


def test_state_is_written_whichever_outputs_are_wanted(model):
    session = model.session()
    assert session.run({"x": [1, 1]}, outputs=[]) == {}
    assert answer(session) == [2, 3]


def test_state_can_be_stored_and_set_in_another_load(saved):
    session = fuseline.load(saved, signature="add").session()
    answer(session, x=[1, 1])
    answer(session, "count")
    assert set(session.state) == {"total", "is_doubled", "large", "seen/keys", "seen/values"}
    restored = fuseline.load(saved, signature="read", fuse=False).session()
    restored.state = pickle.loads(pickle.dumps(session.state))
    for other in (restored, pickle.loads(pickle.dumps(session)), copy.copy(session)):
        assert (answer(other, "add", [1, 1]), answer(other, "count")) == ([3, 4], [4, 2])
    assert answer(session, "read") == [2, 3]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"total": None}, "lacks total"),
        ({"factor": 1.0}, "no state 'factor'; it has is_doubled, "),
        ({"total": [1, 2, 3]}, r"'total': expected float32\[2\], found float32\[3\]"),
        ({"total": ["a", "b"]}, "state 'total'"),
        ({"seen/values": [1]}, "state 'seen'.*values"),
        ({"seen/keys": "a", "seen/values": 1}, "a list of keys"),
        ({"seen/keys": ["a", "a"]}, "repeated"),
        ({1: 1}, "keyed by str"),
    ],
)
def test_state_that_does_not_fit_changes_nothing(model, change, reason):
    session = model.session()
    state = session.state | {"is_doubled": True} | change
    with pytest.raises(errors.InvalidArgumentError, match=reason):
        session.state = {name: value for name, value in state.items() if value is not None}
    assert session.state_bytes == 0


@pytest.mark.parametrize("control_flow", [1, 2])
@pytest.mark.parametrize("in_branch", [True, False])
def test_a_write_behind_a_flag_that_is_fed_false_is_no_write(control_flow, in_branch):
    def build(x, training):
        mean = variable(1.0)
        if in_branch:
            update = tf.cond(training, lambda: mean.assign_sub(x) + 0, lambda: 0.0)
        else:
            update = mean.assign_sub(tf.cond(training, lambda: x, lambda: 0.0))
        return read_after(update, mean)

    with Twin(build, control_flow=control_flow, x=("float32", []), training=("bool", [])) as twin:
        assert twin.fused.stateful
        assert twin.check(x=2, training=False)
        with pytest.raises(errors.FailedPreconditionError, match=r"session\(\)"):
            twin.run(twin.fused, x=2, training=True)


def test_a_random_seeds_counter_is_not_state():
    def build():
        seed, generator = (
            variable([7, 0]),
            tf.random.Generator(state=variable([1, 0, 5], tf.int64), alg="philox"),
        )

        def draw():
            value = seed.read_value()
            seed.assign(tf.add(value, [0, 1]))
            return tf.random.stateless_uniform([8], value)

        def draws():
            return draw(), draw(), tf.map_fn(lambda _: draw(), tf.zeros(2)), generator.normal([8])

        return tf.function(draws, autograph=False)()

    with Twin(build) as twin:
        assert not twin.fused.stateful
        assert twin.fused.session().state == {}
        calls = [twin.run(model) for model in (twin.fused, twin.fused, twin.unfused)]
        rows = np.concatenate([np.reshape(drawn, (-1, 8)) for call in calls for drawn in call])
        assert len(np.unique(rows, axis=0)) == len(rows) == 15


def test_a_seed_that_shows_is_state():
    def build():
        generator = tf.random.Generator(state=variable([1, 0, 5], tf.int64), alg="philox")
        drawn = generator.uniform([3])
        return drawn, read_after(drawn, generator.state)

    with stream(build) as twin:
        assert twin.fused.model.stateful
        assert twin.check()
        assert twin.check()


def test_an_input_that_only_a_write_needs_is_found(tmp_path):
    def build(x):
        total = variable(0)
        return read_after(total.assign_add(x), total)

    with Twin(build, x=("int32", [])) as twin:
        assert list(fuseline.load(twin.path, outputs=["output_0:0"]).inputs) == ["x:0"]


def test_a_stream_in_pieces_fuses_and_equals_the_whole():
    model = fuseline.load(EXAMPLE / "model")
    assert model.op_counts()["DynamicLSTM"] == 1
    whole, pieces = model.session(), model.session()
    text = "stop, stoop and stop"
    assert whole.run({"text": text})["ends"].tolist() == [4, 20]
    assert [end for byte in text for end in pieces.run({"text": byte})["ends"]] == [4, 20]
    for name, value in whole.state.items():
        assert_same(pieces.state[name], value)


def test_the_example(capsys):
    runpy.run_path(str(EXAMPLE / "listen.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert printed == "left: heard it, up to byte 11\nright: heard it, up to byte 29\n"


def test_the_tools_follow_the_state(capsys):
    path = EXAMPLE / "model"
    report = json.loads(command("inspect", path, "--json"))
    assert report["stateful"]
    assert report["state"]["position"] == {"dtype": "int64", "shape": []}
    assert "State, which calls write in a session" in command("inspect", path)
    assert "Throughput" in command("bench", path, "--seconds", 0.01)
    assert "random" not in command("verify", path)
    assert verify._main([str(path), "--seconds", "0"]) == 0
    assert "random" not in capsys.readouterr().out
