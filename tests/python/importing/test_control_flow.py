"""Loops, branches and calls in every form that TensorFlow saves them in."""

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from oracle import Twin, assert_same
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

tf1 = tf.compat.v1
SPECS = {"x": ("float32", [None]), "n": ("int32", [])}
X = np.float32([1, -2, 3, 0.5])


def count_to(n, step, *state):
    return tf.while_loop(lambda i, *_: i < n, lambda i, *s: (i + 1, *step(i, *s)), (0, *state))[1:]


def loop_in_loop(x, n):
    def outer(i, total):
        return count_to(i, lambda j, t: [t + x * tf.cast(j, tf.float32)], total * 0.5)

    return count_to(n, outer, x)


def cond_in_loop(x, n):
    return count_to(n, lambda i, t: [tf.cond(tf.equal(i % 2, 0), lambda: t + x, lambda: -t)], x)


def loop_in_cond(x, n):
    def repeat():
        return list(count_to(n, lambda i, a, b: [a + b, b * 0.5], x, x))

    return tf.cond(n > 1, repeat, lambda: [x, tf.zeros_like(x)])


def cond_in_cond(x, n):
    return tf.cond(
        n > 0,
        lambda: tf.cond(n > 2, lambda: x * 2, lambda: tf.constant([7.0])),
        lambda: tf.cond(n > 2, lambda: x, lambda: x - 1),
    )


def conds_in_series_on_one_predicate(x, n):
    wanted = n > 1
    for _ in range(3):
        x = tf.cond(wanted, lambda x=x: x * 2 + 1, lambda x=x: x - 3)
    return x


def variables_that_swap_or_stay(x, n):
    return count_to(n, lambda i, a, b, same, reset: [b, a + same, same, x], x, x * 2, x + 1, -x)


def condition_that_does_work(x, n):
    return tf.while_loop(
        lambda t: tf.reduce_sum(t * t) < tf.cast(n, "float32") * 50, lambda t: [t * 2], [x]
    )


def untaken_branch_that_would_fail(x, n):
    return tf.cond(n < 4, lambda: tf.gather(x, n), lambda: tf.constant(-1.0))


def indexed_branches(x, n):
    return tf.switch_case(n - 1, [lambda: x + 1, lambda: x * x, lambda: -x])


def many_indexed_branches(x, n):
    branches = [lambda k=k: x * k for k in range(9)]
    return [tf.switch_case(index, branches) for index in (n - 1, n + 4, 2 * n)]


def arrays_in_a_scan_and_a_map(x, n):
    rows = tf.map_fn(lambda v: v * x, tf.scan(lambda a, v: a + v, x))
    return rows * tf.cast(n, tf.float32)


def growing_array(x, n):
    start = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False).write(0, x)
    (array,) = count_to(n, lambda i, array: [array.write(i + 1, x[:i])], start)
    return array.concat(), array.size()


def split_array(x, n):
    array = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [1, 3])
    return array.read(n % 2)


def checked_before_use(x, n):
    with tf.control_dependencies([tf.debugging.Assert(n < 4, ["too many:", n])]):
        return tf.identity(x)


def checked_in_a_loop_that_gives_nothing(x, n):
    def step(i):
        with tf.control_dependencies([tf.debugging.Assert(i < 3, [i])]):
            return [i + 1]

    with tf.control_dependencies(tf.nest.flatten(tf.while_loop(lambda i: i < n, step, [0]))):
        return tf.identity(x)


def checked_in_a_branch_in_a_call(x, n):
    @tf.function
    def checked(x, n):
        if n > 2:
            tf.debugging.assert_less(n, 4)
        return x + 1

    return checked(x, n)


def outputs_picked_by_name_in_calls(x, n):
    @tf.function
    def inner(x):
        unique = tf.unique_with_counts(tf.abs(tf.round(x)))
        return unique.count, tf.math.top_k(x, 2).indices, tf.split(x, 2)[1]

    return tf.function(lambda x: inner(x)[::-1])(x * tf.cast(n, tf.float32))


PROGRAMS = [
    loop_in_loop,
    cond_in_loop,
    loop_in_cond,
    cond_in_cond,
    conds_in_series_on_one_predicate,
    variables_that_swap_or_stay,
    condition_that_does_work,
    untaken_branch_that_would_fail,
    indexed_branches,
    many_indexed_branches,
    arrays_in_a_scan_and_a_map,
    growing_array,
    split_array,
    checked_before_use,
    checked_in_a_loop_that_gives_nothing,
    checked_in_a_branch_in_a_call,
    outputs_picked_by_name_in_calls,
]
COUNTS = [0, 1, 2, 3, 5]


@pytest.mark.parametrize("control_flow", [1, 2])
@pytest.mark.parametrize("program", PROGRAMS)
def test_answers_and_refuses_as_tensorflow_does(program, control_flow):
    with Twin(program, control_flow=control_flow, scramble=control_flow == 1, **SPECS) as twin:
        answers = [twin.check(x=X, n=n) for n in COUNTS]
    assert answers[0] is not None
    assert (answers[-1] is None) == program.__name__.startswith("checked")


@pytest.mark.parametrize("program", PROGRAMS)
def test_functions_that_were_frozen_into_switch_and_merge(program, tmp_path):
    specs = [tf.TensorSpec(shape, dtype, name) for name, (dtype, shape) in SPECS.items()]
    function = tf.function(program, autograph=False).get_concrete_function(*specs)
    frozen = convert_variables_to_constants_v2(function, aggressive_inlining=True)
    (tmp_path / "model.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
    names = [tensor.name for tensor in frozen.outputs]
    model = fuseline.load(tmp_path / "model.pb", inputs=["x", "n"], outputs=names, fuse=False)
    for n in COUNTS:
        try:
            wanted = frozen(tf.constant(X), tf.constant(n))
        except tf.errors.InvalidArgumentError:
            with pytest.raises(fuseline.errors.InvalidArgumentError, match="assertion failed"):
                model.run({"x": X, "n": n})
            continue
        got = model.run({"x": X, "n": n})
        for name, want in zip(names, wanted, strict=True):
            assert_same(got[name], want.numpy())


@pytest.mark.parametrize("control_flow", [1, 2])
def test_a_loop_carries_only_what_is_needed(control_flow):
    def build(x, n):
        def step(i, total, unread):
            return [total + x, tf.linalg.cholesky(unread)]

        total, _ = count_to(n, step, x, tf.eye(2))
        tf.gradients(total, x)
        return total

    with Twin(build, control_flow=control_flow, **SPECS) as twin:
        twin.check(x=X, n=3)
        assert set(twin.unfused.op_counts()) <= {"While", "Less", "AddV2", "LogicalAnd"}


@pytest.mark.parametrize("control_flow", [1, 2])
def test_results_of_one_branch_share_its_random_draw(control_flow):
    def build(x, n):
        def draw():
            noise = tf.random.uniform([4])
            return [noise + 0.0, count_to(n, lambda i, t: [t * 1.0], noise)[0]]

        return tf.cond(n > 0, draw, lambda: [x, x])

    with Twin(build, control_flow=control_flow, **SPECS) as twin:
        assert_same(*twin.run(twin.unfused, x=X, n=2))
        assert twin.unfused.op_counts()["If"] == 1


FLAGS = {
    "default": lambda: tf1.placeholder_with_default(False, []),
    "negated": lambda: ~tf1.placeholder_with_default(True, []),
    "number": lambda: tf.cast(tf1.placeholder_with_default(0, []), tf.bool),
    "keep_prob": lambda: tf1.placeholder_with_default(1.0, []) < 1,
    "variable": lambda: tf.identity(tf1.Variable(False)),
}


@pytest.mark.parametrize("control_flow", [1, 2])
@pytest.mark.parametrize("flag", FLAGS)
def test_a_branch_that_a_fixed_flag_turns_off_may_hold_anything(flag, control_flow):
    def build(x, n):
        mean = tf1.get_variable("mean", [4])

        def train():
            with tf.control_dependencies([mean.assign(x)]):
                return tf.linalg.cholesky(x[None, :1])[0]

        return tf.cond(FLAGS[flag](), train, lambda: x - mean)

    with Twin(build, control_flow=control_flow, **SPECS) as twin:
        assert twin.check(x=X, n=0) is not None


def test_a_flag_is_not_fixed_if_it_is_fed_or_changed():
    def fed(x, n):
        mean = tf1.get_variable("mean", [4])
        return tf.cond(FLAGS["default"]() | (n > 0), lambda: mean.assign(x) + 0, lambda: x)

    def changed(x, n):
        seen = tf1.Variable(False, name="seen")
        with tf.control_dependencies([seen.assign(n > 0)]):
            return tf.cond(seen.read_value(), lambda: x, lambda: -x)

    for build in (fed, changed):
        with Twin(build, **SPECS) as twin:
            assert twin.check(x=X, n=1) is not None
            assert twin.check(x=X, n=0) is not None


def test_a_merge_says_which_input_it_took():
    def build(x, n):
        off, on = tf.raw_ops.Switch(data=x, pred=n > 0)
        return [tf.raw_ops.Merge(inputs=inputs) for inputs in ([-on, off], [off, -on])]

    with Twin(build, control_flow=1, **SPECS) as twin:
        assert [twin.check(x=X, n=n)[1] for n in (0, 1)] == [1, 0]


def test_a_gradient_goes_back_into_its_branch():
    def build(x, n):
        y = tf.cond(n > 1, lambda: tf.exp(x), lambda: -x)
        return y, tf.gradients(tf.exp(-y), x)[0]

    with Twin(build, control_flow=1, x=("float32", [4]), n=SPECS["n"]) as twin:
        assert all(twin.check(x=X, n=n) is not None for n in (0, 2))


def test_a_reference_variable_is_read_through_switch_and_enter():
    def build(x, n):
        table = tf1.get_variable("table", [6, 4], use_resource=False)

        def step(i, total):
            return [tf.cond(i > 0, lambda: total + tf.gather(table._ref(), i), lambda: total)]

        return count_to(n, step, tf.reshape(x, [4]))

    with Twin(build, control_flow=1, **SPECS) as twin:
        assert twin.check(x=X, n=4) is not None


def test_the_second_version_of_tensor_array(tmp_path):
    def build(x, n):
        return tf.scan(lambda a, v: a + v, x)

    with Twin(build, control_flow=1, **SPECS) as twin:
        graph_def, (wanted,) = twin.session.graph_def, twin.check(x=X, n=0)
    arrays = [node.name for node in graph_def.node if node.op == "TensorArrayV3"]
    for node in graph_def.node:
        node.op = node.op.replace("V3", "V2")
        node.input[:] = [
            f"{name[:-2]}/flow" if name.endswith(":1") and name[:-2] in arrays else name
            for name in node.input
        ]
    for name in arrays:
        flow = graph_def.node.add(name=f"{name}/flow", op="Const")
        flow.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(0.0))
    (tmp_path / "old.pb").write_bytes(graph_def.SerializeToString())
    model = fuseline.load(tmp_path / "old.pb", outputs=["output_0"])
    assert_same(model.run({"x": X})["output_0"], wanted)
