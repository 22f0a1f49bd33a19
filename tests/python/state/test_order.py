"""Reads and writes keep the graph's order, also in functions, branches and loops."""

import random

import pytest
import tensorflow as tf
from fuseline import errors
from oracle import Twin
from state.streams import read_after, stream, variable

MODULUS = 10007


class Program:
    """Random statements over a few variables. Each hands on a digest of all that was read."""

    def __init__(self, seed, resource, in_function):
        self.rng = random.Random(seed)
        self.variables = [variable([i, 2 * i + 1], resource=resource) for i in range(3)]
        self.in_function = in_function
        self.may_call = resource

    def after(self, earlier):
        """A function orders its reads and writes by itself."""
        return tf.control_dependencies([] if self.in_function else [earlier])

    def block(self, x, seed, depth):
        rng = random.Random(seed)  # A function may be traced twice.
        for _ in range(rng.randint(2, 3)):
            with self.after(x):
                x = self.statement(x, rng, depth)
        return x

    def statement(self, x, rng, depth):
        v = rng.choice(self.variables)
        kinds = ["read", "assign", "add", "scatter"] + ["cond", "loop", "call"] * (depth > 0)
        kind, first, second = rng.choice(kinds), rng.random(), rng.random()

        def inner(x, seed):
            return self.block(x, seed, depth - 1)

        if kind == "cond":
            one, other = tf.cond(
                tf.equal(x % 2, 0),
                lambda: (inner(x + 1, first), x),
                lambda: (x, inner(x + 2, second)),
            )
            return (other + 3 * one) % MODULUS
        if kind == "loop":
            count = x % 3
            step = lambda i, x: (i + 1, inner(x + i, first))  # noqa: E731
            return tf.while_loop(lambda i, x: i < count, step, (0, x))[1]
        if kind == "call" and self.may_call:
            return tf.function(lambda x: inner(x, first), autograph=False)(x)
        if kind in ("read", "call"):
            return (7 * x + tf.reduce_sum(v.read_value() * [1, 5])) % MODULUS
        update = {
            "assign": lambda: v.assign([x, x + 1]),
            "add": lambda: v.assign_add([x, 1]),
            "scatter": lambda: v.scatter_sub(tf.IndexedSlices([x], [x % 2])),
        }[kind]()
        with self.after(update):
            return tf.identity(x)


@pytest.mark.parametrize(
    ("control_flow", "resource", "in_function"),
    [(1, False, False), (1, True, False), (2, True, False), (2, True, True)],
)
def test_random_programs(control_flow, resource, in_function):
    def build(x):
        results = []
        for seed in range(5):
            program = Program(seed, resource, in_function)
            program.may_call = resource and control_flow == 2
            run = lambda x, p=program, seed=seed: p.block(x, seed, 2)  # noqa: E731
            last = tf.function(run, autograph=False)(x) if in_function else run(x)
            results += [last, *(read_after(last, v) for v in program.variables)]
        return results

    with stream(build, control_flow=control_flow, x=("int32", [])) as twin:
        for x in (4, 7, 11, 2, 5):
            assert twin.check(x=x)


@pytest.mark.parametrize("resource", [True, False])
def test_a_write_that_several_results_of_a_branch_wait_for_happens_once(resource):
    def build(x, training):
        total = variable(0, resource=resource)
        doubled = 2 * x

        def with_update():
            with tf.control_dependencies([total.assign_add(x)]):
                return tf.identity(x), tf.identity(doubled), tf.constant(1)

        results = tf.cond(training, with_update, lambda: (x, doubled, 0))
        return results, read_after(tf.add_n(results), total)

    with stream(build, control_flow=1, x=("int32", []), training=("bool", [])) as twin:
        for training in (True, False, True):
            assert twin.check(x=3, training=training)


def test_a_loop_of_the_first_version_writes_in_the_order_of_one_turn():
    def build(count):
        v = variable(1)

        def step(i, a, b):
            with tf.control_dependencies([i, a, b]):
                first = read_after(v.assign(v * 2 + b), v)
            second = read_after(v.assign(first + 3), v)
            return i + 1, first, second

        return tf.while_loop(lambda i, a, b: i < count, step, (0, 0, 0))[1:]

    with stream(build, control_flow=1, count=("int32", [])) as twin:
        for count in (2, 0, 3):
            assert twin.check(count=count)


def test_a_flag_that_the_call_writes_decides_nothing_at_load():
    def build(x):
        is_first = variable(True)
        y = tf.cond(is_first, lambda: x, lambda: -x)
        with tf.control_dependencies([y]), tf.control_dependencies([is_first.assign(False)]):
            return y + 0

    with stream(build, x=("int32", [])) as twin:
        assert [twin.check(x=2) for _ in range(2)] == [[2], [-2]]


def test_a_variable_that_is_assigned_before_it_is_read_is_no_state():
    def build(x):
        scratch = variable([0, 0])
        return read_after(scratch.assign([x, x]), scratch)

    with Twin(build, x=("int32", [])) as twin:
        assert not twin.fused.stateful
        assert twin.check(x=2)


def test_a_write_in_the_condition_of_a_loop_is_refused():
    def build(x):
        turns = variable(0, name="turns")
        return tf.while_loop(lambda x: turns.assign_add(1) < 3, lambda x: [x + 1], [x])

    with pytest.raises(errors.UnimplementedError, match="condition changes turns; move"):
        Twin(build, x=("int32", []))
