"""Each op that writes a variable or a table, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from fuseline import errors
from state.streams import read_after, stream, variable

tf1 = tf.compat.v1
both_kinds = pytest.mark.parametrize("resource", [True, False], ids=["resource", "ref"])
SCATTERS = ["update", "add", "sub", "mul", "div", "min", "max"]


def scatter(v, name, indices, updates):
    return getattr(v, f"scatter_{name}")(tf.IndexedSlices(updates, indices))


@both_kinds
def test_every_form_of_write(resource):
    def build(x, rows):
        at = tf.stack([rows, rows % 2], 1)
        writes = [
            lambda v, x: v.assign(tf.tile(x[:1], [4, 1])),
            lambda v, x: v.assign_add(tf.tile(x[:1], [4, 1])),
            lambda v, x: v.assign_sub(tf.tile(x[:1], [4, 1])),
            lambda v, x: v[1::2, ::-1].assign(x[:2]),
            lambda v, x: v.scatter_nd_update(at, x[:, 0]),
            lambda v, x: v.scatter_nd_add(at, x[:, 0]),
            lambda v, x: v.scatter_nd_sub(rows[:, None], x),
            lambda v, x: scatter(v, "add", rows[None], x[0, 0]),
            *(lambda v, x, name=name: scatter(v, name, rows, x) for name in SCATTERS),
        ]
        if resource:
            writes.append(lambda v, x: v.scatter_nd_max(at, x[:, 1]))
            writes.append(lambda v, x: v.scatter_nd_min(at, x[:, 1]))
        reads = []
        for dtype in (tf.float32, tf.int64):
            for write in writes:
                v = variable(np.arange(-40, 80, 15).reshape(4, 2), dtype, resource)
                reads.append(read_after(write(v, tf.cast(x, dtype)), v))
        return reads

    with stream(build, x=("float32", [None, 2]), rows=("int32", [None])) as twin:
        assert twin.check(x=[[1.5, -2], [3, 7]], rows=[3, 0])
        assert twin.check(x=[[-1, 2], [4, -3], [5, 9.5]], rows=[1, 1, 2])
        assert twin.check(x=[[2, 2], [-6, 1]], rows=[0, 3])


@both_kinds
def test_strings_and_shapes_that_change(resource):
    def build(words):
        shape = {"shape": tf.TensorShape(None)} if resource else {"validate_shape": False}
        log = variable(["start"], resource=resource, **shape)
        longer = tf.concat([log, words], 0)
        grown = log.assign(longer) if resource else tf1.assign(log, longer, validate_shape=False)
        last = variable(["a", "b"], resource=resource)
        changed = scatter(last, "update", [1], words[:1] + "!")
        return read_after(grown, log), read_after(changed, last)

    with stream(build, words=("string", [None])) as twin:
        for words in (["x"], ["", "a long word, which lies in the input"], ["z"]):
            assert twin.check(words=words)


@both_kinds
def test_counting_up_to_a_limit(resource):
    with stream(lambda: variable(1, resource=resource).count_up_to(3)) as twin:
        assert [twin.check() for _ in range(3)] == [[1], [2], None]


def test_bad_writes_are_refused_and_change_nothing():
    def build(rows, divisors, change):
        calls, v = variable(0), variable([[-(2**31), 9], [8, 7]])
        with tf.control_dependencies([calls.assign_add(1)]):
            divided = scatter(v, "div", rows, divisors)
        with tf.control_dependencies([divided]):
            return read_after(v.assign_add(change), v), calls.read_value()

    ones = np.ones((2, 2), np.int32)
    good = {"rows": [1], "divisors": [[2, -2]], "change": ones}
    with stream(build, **dict.fromkeys(good, ("int32", None))) as twin:
        assert twin.check(**good)
        for bad, reason in [
            ({"rows": [2]}, "outside"),
            ({"rows": [-1]}, "outside"),
            ({"divisors": [[1, 0]]}, "division by zero"),
            ({"divisors": [1, 1, 1]}, "updates"),
            ({"change": ones[:1]}, "updates"),
        ]:
            for session in (twin.fused, twin.unfused):
                with pytest.raises(errors.InvalidArgumentError, match=reason):
                    twin.run(session, **good | bad)
        assert twin.check(**good | {"rows": np.int32([]), "divisors": ones[:0]})
        # The least integer over -1 would end TensorFlow's process.
        values, calls = twin.run(twin.fused, rows=[0], divisors=[[1, 1]], change=-2 * ones)
        values, calls = twin.run(twin.fused, rows=[0], divisors=[[-1, -1]], change=0 * ones)
        assert (values[0].tolist(), calls) == ([-(2**31), -9], 4)


def test_a_value_that_does_not_fit_its_variable_is_refused():
    def build(x):
        v = variable([1, 2], name="pair")
        before = v.read_value()
        with tf.control_dependencies([before]), tf.control_dependencies([v.assign(x)]):
            return before + 0

    with stream(build, x=("int32", None)) as twin:
        with pytest.raises(errors.InvalidArgumentError, match=r"'pair': expected int32\[2\]"):
            twin.run(twin.fused, x=[1, 2, 3])
        assert twin.check(x=[3, 4])
        assert twin.check(x=[5, 6])


@pytest.mark.parametrize("kind", ["words", "vectors", "dense"])
def test_tables(kind):
    tables = tf.lookup.experimental

    def build(added, removed, asked, clears):
        variable(0)  # So that there is a checkpoint.
        if kind == "dense":
            table = tables.DenseHashTable(tf.int64, tf.int64, -1, -7, -8)
        else:
            missing = "none" if kind == "words" else ["no", "ne"]
            table = tables.MutableHashTable(tf.int64, tf.string, missing)

        def value_of(keys):
            values = keys * 100 + table.size()
            if kind == "vectors":
                values = tf.stack([values, -values], -1)
            return values if kind == "dense" else tf.strings.as_string(values)

        @tf.function(autograph=False)
        def call():
            def insert(i):
                table.insert(added[i : i + 1], value_of(added[i : i + 1]))
                return [i + 1]

            def clear():
                tf.raw_ops.LookupTableImportV2(
                    table_handle=table.resource_handle, keys=asked[:1], values=value_of(asked[:1])
                )
                return 0

            before = table.lookup(asked)
            tf.while_loop(lambda i: i < tf.size(added), insert, [0])
            between = table.lookup(asked)
            table.remove(removed)
            if kind != "dense":
                tf.cond(clears, clear, lambda: 0)
            return before, between, table.lookup(asked), table.size()

        return call()

    keys = dict.fromkeys(["added", "removed", "asked"], ("int64", [None]))
    with stream(build, clears=("bool", []), **keys) as twin:
        none = np.int64([])
        for added, removed, clears in [
            ([1, 2, 3, 2], [3, 9], False),
            (none, none, False),
            (np.arange(4, 40), [1, 1, 20], False),
            ([3], [2], True),
            ([5], none, False),
        ]:
            assert twin.check(added=added, removed=removed, asked=np.arange(6), clears=clears)
