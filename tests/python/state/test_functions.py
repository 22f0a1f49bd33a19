"""Saved functions that share state, and those that return nothing."""

import fuseline
import pytest
import tensorflow as tf
from commands import command
from fuseline import errors, verify

NUMBER = tf.TensorSpec([], tf.int32)


class Counter(tf.Module):
    def __init__(self):
        self.total, self.is_negated = tf.Variable(1, name="total"), tf.Variable(False, name="sign")
        self.unread = tf.Variable(0)

    @tf.function(input_signature=[NUMBER], autograph=False)
    def add(self, x):
        self.total.assign_add(x)
        return tf.cond(self.is_negated, lambda: -self.total, self.total.read_value)

    @tf.function(input_signature=[], autograph=False)
    def reset_states(self):
        self.total.assign(0)

    @tf.function(input_signature=[NUMBER], autograph=False)
    def negate(self, x):
        self.is_negated.assign(True)
        tf.debugging.assert_positive(x)

    @tf.function(input_signature=[], autograph=False)
    def tally(self):
        self.unread.assign_add(1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, counter = tmp_path_factory.mktemp("functions"), Counter()

    def signature(name, **specs):
        """It must return a dict, if only an empty one."""
        function = getattr(counter, name)
        return tf.function(
            lambda **inputs: function(**inputs) or {}, autograph=False
        ).get_concrete_function(**specs)

    writers = {
        "reset_states": signature("reset_states"),
        "negate": signature("negate", x=NUMBER),
        "tally": signature("tally"),
    }
    for name, signatures in {
        "functions": {},
        "beside": {"serving_default": counter.add, "negate": writers["negate"]},
        "signatures": {"add": counter.add} | writers,
    }.items():
        tf.saved_model.save(counter, str(folder / name / "1"), signatures)
    return folder


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize(
    ("name", "signature"), [("functions", None), ("beside", "add"), ("signatures", None)]
)
def test_functions_run_over_one_state(folder, name, signature, fuse):
    session = fuseline.load(folder / name, signature=signature, fuse=fuse).session()
    counter = Counter()
    with pytest.raises(errors.InvalidArgumentError, match="assertion failed"):
        session.run({"x": 0}, signature="negate")
    for function, inputs in [
        ("add", {"x": 4}),
        ("reset_states", {}),
        ("add", {"x": 2}),
        ("negate", {"x": 1}),
        ("tally", {}),
        ("add", {"x": 3}),
    ]:
        wanted = getattr(counter, function)(**inputs)
        found = session.run(inputs, signature=function)
        assert found == ({} if wanted is None else {"output_0": wanted.numpy()})
    assert session.state == {"total": 5, "sign": True}


def test_a_function_beside_signatures_is_named_at_load(folder):
    with pytest.raises(errors.NotFoundError, match="saved function, name it at load"):
        fuseline.load(folder / "beside").session().run({}, signature="reset_states")


def test_the_commands_take_a_function_that_returns_nothing(folder, capsys):
    assert "total" in command("inspect", folder / "functions", "--signature", "reset_states")
    (folder / "rows.csv").write_text("x\n1\n2\n")
    flags = ["--signature", "negate", "--input", folder / "rows.csv"]
    assert command("run", folder / "functions", *flags).split() == ["{}", "{}"]
    assert verify._main([str(folder / "functions"), "--signature", "tally"]) == 1
    assert "no output to compare" in capsys.readouterr().err


@pytest.mark.parametrize("key", ["total/.ATTRIBUTES/VARIABLE_VALUE", "not in the model's own"])
def test_a_function_that_restores_a_checkpoint_is_refused(tmp_path, key):
    counter = Counter()

    @tf.function(input_signature=[tf.TensorSpec([], tf.string)], autograph=False)
    def restore(path):
        (value,) = tf.raw_ops.RestoreV2(
            prefix=path, tensor_names=[key], shape_and_slices=[""], dtypes=[tf.int32]
        )
        counter.total.assign(value)

    counter.restore = restore
    tf.saved_model.save(counter, str(tmp_path), signatures={})
    with pytest.raises(errors.UnimplementedError, match="set the session's state"):
        fuseline.load(tmp_path).session().run({"path": "other"}, signature="restore")
