"""`function`: signatures, structures, constants, misuse, and models inside it."""

import collections
import copy
import dataclasses
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fuseline as tf
import numpy as np
import pytest
from fuseline.errors import FailedPreconditionError, InvalidArgumentError, UnimplementedError

ROWS = tf.TensorSpec([None, 2])
X = np.float32([[1, 2], [3, -4]])
Pair = collections.namedtuple("Pair", "first second")


def listed(structure):
    return tf.nest.map_structure(lambda t: t if t is None else np.asarray(t).tolist(), structure)


def test_a_trace_for_each_signature():
    seen = []

    @tf.function
    def scaled(x, by=2, *, shift=0.0):
        """Scales."""
        seen.append((x.shape.as_list(), by, shift))
        return x * by + shift

    assert listed(scaled(X)) == listed(scaled(x=tf.constant(X), by=2)) == [[2, 4], [6, -8]]
    assert listed(scaled(X[0], shift=1.0)) == [3, 5]
    assert listed(scaled(X, 2.0)) == listed(scaled(X, np.float32(2)))
    assert np.isnan([scaled(X, float("nan")), scaled(X, float("nan"))]).all()
    assert seen[:3] == [([2, 2], 2, 0), ([2], 2, 1), ([2, 2], 2.0, 0)]
    assert len(seen) == scaled.experimental_get_tracing_count() == 5
    assert (scaled.__name__, scaled.__doc__) == ("scaled", "Scales.")
    with pytest.raises(ValueError, match="5 traces"):
        _ = scaled.model
    with pytest.raises(TypeError, match="unexpected keyword"):
        scaled(X, other=1)
    with pytest.raises(TypeError, match="hashable"):
        scaled(X, {1})


def test_an_input_signature_gives_one_trace_and_a_model():
    @tf.function(input_signature=[ROWS, tf.TensorSpec([], tf.int64, "count")], threads=1)
    def head(x, n=None, sign=-1):
        return sign * x[:n]

    assert listed(head([[1, 2], [3, 4]], 1)) == listed(head(n=1, x=X)) == [[-1, -2]]
    assert head.get_concrete_function(X[:1], np.int64(3)) is head.get_concrete_function()
    assert head.model.inputs["x"].shape == (None, 2)
    assert head.model.run({"x": X, "count": 2})["output_0"].tolist() == (-X).tolist()
    for wrong in (X[0], 1), (tf.constant(X, tf.float64), 1), (X, 1.5), (X, 1, 3):
        with pytest.raises(TypeError):
            head(*wrong)
    with pytest.raises(TypeError, match="save it"):
        pickle.dumps(head.model)


def test_a_spec_with_no_shape_gives_a_trace_for_each_rank():
    total = tf.function(lambda x: tf.reduce_sum(x) + tf.rank(x), [tf.TensorSpec(None, tf.int32)])
    found = [total(x) for x in (1, [1, 2], np.int64([3]), tf.constant([[1], [2]]))]
    assert listed(found) == [1, 4, 4, 5]
    assert total.experimental_get_tracing_count() == 3
    assert total.get_concrete_function(np.int32([1])).model.inputs["x"].shape == (None,)
    assert listed(tf.function(lambda x: total(x))(np.int32([[7]]))) == 9
    with pytest.raises(UnimplementedError, match="rank of each tensor, but that of 'x'"):
        _ = total.model
    doubled = tf.function(lambda x: x["a"] * 2, [{"a": tf.RaggedTensorSpec(ragged_rank=1)}])
    assert doubled({"a": tf.ragged.constant([[1.0], []])}).to_list() == [[2], []]


def test_calls_that_differ_share_no_trace():
    first_key = tf.function(lambda items: next(iter(items)))
    kinds = [first_key({key: X}).dtype for key in (1, 1.0, True)]
    assert kinds == [tf.int32, tf.float32, tf.bool]
    ordered = [first_key(collections.OrderedDict.fromkeys(keys, X)) for keys in ("ab", "ba")]
    assert listed(ordered) == [b"a", b"b"]

    @dataclasses.dataclass(unsafe_hash=True)
    class Settings:
        scale: int

    settings, scale_of = Settings(1), tf.function(lambda settings: settings.scale)
    for settings.scale in 1, 2, 1:
        assert int(scale_of(settings)) == settings.scale
    for name in "ab":
        spec = tf.TensorSpec([], name=name)
        assert list(first_key.get_concrete_function([spec]).model.inputs) == [name]
    with pytest.raises(TypeError, match="get_concrete_function takes specs"):
        first_key([ROWS])


def test_a_models_inputs_are_specs_and_dataclasses():
    model = tf.function(lambda x: -x, [tf.TensorSpec([None], tf.int64)]).model
    spec = model.inputs["x"]
    assert dataclasses.astuple(spec) == ("x:0", "int64", (None,))
    assert dataclasses.replace(spec, shape=(2,)).is_subtype_of(spec)
    assert pickle.loads(pickle.dumps(spec)) == spec == tf.model.TensorSpec("x:0", tf.int64, (None,))
    around = tf.function(lambda inputs: model.run(inputs), [model.inputs])
    assert listed(around({"x": [1]})) == {"output_0": [-1]}


@pytest.mark.parametrize(
    "misuse",
    [
        lambda x, n: tf.shape(tf.add(x, [1, 2, 3])),
        lambda x, n: tf.zeros_like(tf.concat([x, [[1, 2, 3]]], 0)),
        lambda x, n: tf.math.top_k(x, n),
        lambda x, n: tf.one_hot(0, n),
        lambda x, n: tf.TensorArray(tf.float32, 2).unstack(x).read(n),
    ],
)
def test_a_trace_keeps_the_checks_of_an_eager_call(misuse):
    for run in misuse, tf.function(misuse):
        with pytest.raises(InvalidArgumentError):
            run(tf.constant(X), np.int64(2**32 + 1))


def test_a_loop_holds_a_tensor_array_to_the_sizes_that_it_has_read():
    def total_size(x, element_shape):
        def step(i, items, total):
            return i + 1, items.write(i, tf.ones([5])), total + tf.size(items.read(i - 1))

        items = tf.TensorArray(tf.float32, 3, element_shape=element_shape).write(0, x)
        return tf.while_loop(lambda i, *_: i < 3, step, (1, items, 0))[2]

    assert int(tf.function(total_size)(X[0], [None])) == 7
    with pytest.raises(ValueError, match="`element_shape` with None"):
        tf.function(total_size)(X[0], None)


def test_a_concrete_function_serves_the_shapes_that_it_covers():
    power = tf.function(lambda x, exponent: x**exponent)
    square = power.get_concrete_function(ROWS, 2)
    assert listed(square(X)) == listed(square(X, exponent=2)) == listed(power(X, 2))
    assert power.experimental_get_tracing_count() == 1
    with pytest.raises(TypeError, match="traced for 2"):
        square(X, 3)


def test_structures_in_and_out():
    @tf.function
    def mixed(features, *more, **named):
        total = features["a"] + features["b"].second[1] + sum(more) + named["c"]
        return {"z": total, "a": [Pair(1, None), (features["b"].first,)]}

    found = mixed({"b": Pair(X[0], [None, X[1]]), "a": X[0]}, X[0], 1, c=X[1])
    assert listed(found) == {"z": [9, -3], "a": [Pair(1, None), ([1, 2],)]}
    assert list(found) == ["z", "a"]
    inputs = ["features/a", "features/b/first", "features/b/second/1", "more/0", "named/c"]
    assert list(mixed.model.inputs) == inputs
    assert list(mixed.model.outputs) == ["a/0/first", "a/1/0", "z"]

    swapped = tf.function(lambda row: {"y": row["x"], "x": row["y"]}, [{"x": ROWS, "y": ROWS}])
    assert listed(swapped({"y": [[1, 2]], "x": [[3, 4]]})) == {"x": [[1, 2]], "y": [[3, 4]]}
    assert list(swapped.model.inputs) == ["x", "y"]
    assert tf.function(lambda x: None)(X) is None
    assert listed(tf.function(lambda: [1.5, "a"])()) == [1.5, b"a"]


class Layer:
    def __init__(self, scale):
        self.scale = scale

    @tf.function(input_signature=[ROWS])
    def __call__(self, x):
        return x * self.scale


def test_each_object_has_its_own_traces():
    double = Layer(2)
    assert listed(double(X[:1])) == [[2, 4]]
    triple = copy.copy(double)
    triple.scale = 3
    assert listed(triple(X[:1])) == listed(Layer(3)(X[:1])) == [[3, 6]]
    model, alive = double.__call__.model, weakref.ref(double)
    del double
    gc.collect()
    assert alive() is None
    assert model.run({"x": X[:1]})["output_0"].tolist() == [[2, 4]]


def test_a_function_inside_another_is_inlined():
    dense = tf.function(lambda x: x @ X + X[0], [ROWS])
    concrete = tf.function(tf.nn.relu).get_concrete_function(ROWS)
    outer = tf.function(lambda x: concrete(dense(x)), [tf.TensorSpec([None, None])])
    assert listed(outer(X[:1])) == [[8, 0]]
    assert outer.model.op_counts() == {"EnsureShape": 1, "Dense": 1}
    assert dense.experimental_get_tracing_count() == 0
    with pytest.raises(InvalidArgumentError, match="expected shape"):
        outer(np.zeros((1, 3)))


def test_arrays_are_snapshots_and_results_are_copies():
    table = np.ones((1000, 2), np.float32)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int64)])
    def rows(ids):
        before = tf.gather(table, ids)
        table[-1] = 2
        return before, tf.gather(table, ids), ids

    ids = np.int64([999])
    first = rows(ids)
    table[:] = ids[:] = 0
    assert listed(first) == listed(rows([999])) == ([[1, 1]], [[2, 2]], [999])


def test_a_table_is_copied_once():
    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * 4096

    table = np.arange(2**24, dtype=np.float32).reshape(-1, 16)
    rows = tf.function(lambda ids: tf.gather(table, ids) + tf.gather(table, ids + 1))
    rows(np.int64([0]))
    before = resident_bytes()
    assert rows(np.int64([0, 1]))[1, 0] == rows(np.int64(1))[0] == 48
    assert resident_bytes() - before < table.nbytes / 2


@pytest.mark.parametrize(
    ("misuse", "advice"),
    [
        (lambda x: 1 if x[0, 0] > 0 else 2, "fuseline.cond"),
        (lambda x: x.numpy(), "no elements"),
        (np.sum, "no elements"),
        (lambda x: range(tf.shape(x)[0]), "fuseline.while_loop"),
        (lambda x: float(tf.reduce_sum(x)), "no elements"),
        (len, "fuseline.shape"),
        (list, "fuseline.shape"),
        (tf.unstack, "fuseline.shape"),
        (lambda x: tf.zeros(x.shape), "fuseline.shape"),
        (lambda x: tf.reshape(x, [x.shape[0], 2]), "fuseline.shape"),
        (tf.squeeze, "the rank depends on the call"),
        (lambda x: tf.cond(x > 0, lambda: 1, lambda: 2), "fuseline.where"),
        (lambda x: tf.cond(x[0, 0] > 0, lambda: 1, lambda: 2.0), "same dtypes"),
        (lambda x: tf.cond(x[0, 0] > 0, lambda: x, lambda: x[0]), "same dtypes and ranks"),
        (lambda x: tf.cond(x[0, 0] > 0, lambda: x, lambda: [x]), "structure"),
        (lambda x: tf.cond(x[0, 0] > 0, lambda: x, lambda: None), "one type"),
        (lambda x: tf.while_loop(lambda v: True, lambda v: v[:, 1:], [x]), "shape_invariants"),
        (lambda x: tf.while_loop(lambda v: True, lambda v: x[0, 0], [0]), "starts as int32"),
        (lambda x: tf.TensorArray(tf.float32, 1).read(0), "element_shape"),
        (lambda x: tf.TensorArray(tf.float32, 1), "stack"),
    ],
)
def test_misuse_says_what_to_use(misuse, advice):
    with pytest.raises((TypeError, ValueError, UnimplementedError), match=advice):
        tf.function(lambda x: misuse(x), [ROWS])(X)
    assert listed(tf.add(1, 2)) == 3


def test_a_traced_tensor_stays_in_its_trace():
    kept = []

    @tf.function(input_signature=[ROWS])
    def leaking(x):
        kept.append(x)
        assert f"{x}" == "<tf.Tensor: shape=(None, 2), dtype=float32, traced>"
        with ThreadPoolExecutor(1) as pool, pytest.raises(TypeError, match="another thread"):
            pool.submit(tf.exp, x).result()
        tf.cond(x[0, 0] > 0, lambda: kept.append(-x), lambda: None)
        with pytest.raises(TypeError, match="branch"):
            tf.exp(kept[1])

    leaking(X)
    for use in tf.exp, leaking, tf.function(lambda x: x + kept[0]):
        with pytest.raises(TypeError, match="outside the function"):
            use(kept[0])


def test_name_scopes_name_the_nodes():
    @tf.function
    def look_up(ids):
        with tf.name_scope("tower"):
            return tf.gather(X, ids, name="rows")

    with pytest.raises(InvalidArgumentError, match=r"^tower/rows/GatherV2 "):
        look_up(np.int32([2]))


def test_threads_share_one_trace():
    squares = tf.function(lambda x: x * x)
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda i: int(squares(np.int32(i))), range(200))
    assert list(found) == [i * i for i in range(200)]
    assert squares.experimental_get_tracing_count() == 1


def test_composites_in_branches_and_loops():
    spec = tf.RaggedTensorSpec([None, None], tf.int32)

    def grow(rows, n):
        rows = tf.cond(n > 1, lambda: rows + 1, lambda: tf.ragged.constant([[7]]))
        step = lambda i, r: (i + 1, tf.concat([r, r * 2], 0))  # noqa: E731
        return tf.while_loop(lambda i, r: i < n, step, (0, rows), ([], spec))[1]

    traced = tf.function(grow, [spec, tf.TensorSpec([], tf.int32)])
    rows = tf.ragged.constant([[0, 2], []])
    for run in grow, traced:
        assert run(rows, 1).to_list() == [[7], [14]]
        assert run(rows, 2).to_list() == [[1, 3], [], [2, 6], [], [2, 6], [], [4, 12], []]


@pytest.mark.parametrize("reads", ["index", "array"])
def test_a_loop_over_time_steps_becomes_an_lstm(agree, reads):
    rng = np.random.default_rng(0)
    w, u, b, x = (np.float32(rng.normal(size=s)) for s in [(3, 20), (5, 20), 20, (2, 6, 3)])

    def lstm(tf, x):
        steps = tf.shape(x)[1]
        given = tf.TensorArray(tf.float32, steps).unstack(tf.transpose(x, [1, 0, 2]))

        def step(t, h, c, outputs):
            now = x[:, t] if reads == "index" else given.read(t)
            i, f, g, o = tf.split(now @ w + h @ u + b, 4, 1)
            c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(g)
            h = tf.sigmoid(o) * tf.tanh(c)
            return t + 1, h, c, outputs.write(t, h)

        zeros = tf.zeros([tf.shape(x)[0], 5])
        start = 0, zeros, zeros, tf.TensorArray(tf.float32, steps)
        return tf.transpose(
            tf.while_loop(lambda t, *_: t < steps, step, start)[3].stack(), [1, 0, 2]
        )

    traced = tf.function(lambda x: lstm(tf, x), [tf.TensorSpec([None, None, 3])])
    assert agree(lambda library: traced(x) if library is tf else lstm(library, library.constant(x)))
    assert [fusion.op for fusion in traced.model.fusions] == ["DynamicLSTM"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    import tensorflow

    module = tensorflow.Module()
    words = tensorflow.lookup.KeyValueTensorInitializer(["cat", "dog"], [0, 1])
    module.table = tensorflow.lookup.StaticHashTable(words, 2)
    module.rows = tensorflow.Variable([[1.0, 2.0], [3.0, 4.0], [0.0, 0.0]])

    @tensorflow.function(
        input_signature=[tensorflow.TensorSpec([None], "string"), tensorflow.TensorSpec([None, 2])]
    )
    def serve(word, user):
        rows = tensorflow.gather(module.rows, module.table.lookup(word))
        return {"rows": rows, "score": tensorflow.reduce_sum(rows * user, 1)}

    path = tmp_path_factory.mktemp("words")
    tensorflow.saved_model.save(module, path, serve)
    return tf.load(path)


def test_preprocessing_around_a_model(saved, tmp_path):
    @tf.function(input_signature=[tf.TensorSpec([None], tf.string), tf.TensorSpec([2], tf.int32)])
    def score(text, user):
        words = {"word": tf.strings.lower(tf.strings.strip(text))}
        rows = saved.run(words, ["rows"])["rows"]
        return {"score": saved.run(words, context={"user": user})["score"] + rows[:, 0]}

    assert listed(score([" Dog", "?", "CAT"], [10, 1])) == {"score": [37, 0, 13]}
    assert score.model.op_counts()["LookupTableFindV2"] == 1
    score.model.save(tmp_path / "whole.fuseline")
    again = pickle.loads(pickle.dumps(tf.load(tmp_path / "whole.fuseline")))
    assert again.run({"text": ["Cat"], "user": [10, 1]})["score"].tolist() == [13]
    with pytest.raises(InvalidArgumentError, match="input 'user' is missing"):
        tf.function(lambda word: saved.run({"word": word}))(tf.constant(["cat"]))
    with pytest.raises(InvalidArgumentError, match="input 'user': expected the shape"):
        tf.function(lambda user: saved.run({"word": ["cat"], "user": user}))(X[0])


def test_a_models_ragged_output_is_not_checked_again():
    spec = tf.RaggedTensorSpec([None, None])
    doubled = tf.function(lambda rows: rows * 2, [spec]).model
    twice = tf.function(lambda rows: doubled.run({"rows": rows})["output_0"] + 1, [spec])
    assert twice(tf.ragged.constant([[1.0], []])).to_list() == [[3], []]
    assert "Assert" not in twice.model.op_counts()
    with pytest.raises(TypeError, match="expected RaggedTensorSpec"):
        twice(tf.ragged.constant([[[1.0]]]))


def test_a_precision_narrows_the_weights():
    table = np.random.default_rng(0).normal(size=(1000, 64)).astype(np.float32)
    ids = tf.ragged.constant([[1, 2], [999]])
    pooled = tf.function(
        lambda ids: tf.nn.embedding_lookup_sparse(table, ids, None, "sum"), precision="int8"
    )
    np.testing.assert_allclose(pooled(ids), [table[1] + table[2], table[999]], atol=0.05)
    assert [weights.format for weights in pooled.model.weights] == [tf.int8]


def test_a_model_with_state_is_refused(digest_model):
    model = tf.load(digest_model)
    specs = [{key: tf.TensorSpec(s.shape, s.dtype) for key, s in model.inputs.items()}]
    with pytest.raises(FailedPreconditionError, match="has no state"):
        tf.function(lambda inputs: model.run(inputs), specs).get_concrete_function()
    with pytest.raises(InvalidArgumentError, match="cannot call a session"):
        tf.function(lambda inputs: model.session().run(inputs), specs).get_concrete_function()


def test_rows_of_a_table_share_a_batch():
    import pandas

    halved = tf.function(lambda price: {"half": price / 2}, [tf.TensorSpec([None])])
    assert halved.model.predict(pandas.DataFrame({"price": [1, 4]}))["half"].tolist() == [0.5, 2]
