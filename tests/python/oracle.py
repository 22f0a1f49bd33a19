"""Builds graphs with TensorFlow, and checks that Fuseline answers as it does, fused and unfused.

compare(lambda x, y: tf.raw_ops.AddV2(x=x, y=y), np.float32([1, 2]), np.float32(3))

with Twin(build, x=("float32", [None, None, 7])) as twin:
    assert twin.check(x=batch)  # None if both refuse.
    assert twin.fused.op_counts()["DynamicLSTM"] == 1
"""

import contextlib
import random
import tempfile
from pathlib import Path

import fuseline
import numpy as np
import pytest
import tensorflow as tf

tf1 = tf.compat.v1
tf1.logging.set_verbosity(tf1.logging.ERROR)

RTOL, ATOL = 1e-4, 1e-5


def assert_same(got, want, rtol=RTOL, atol=ATOL):
    """Same shape and dtype; floats are close, and all else is equal."""
    got = np.asarray(got)
    want = np.asarray(want, dtype=object if isinstance(want, bytes) else None)
    if want.dtype.name == "bfloat16":
        want = want.astype(np.float32)
    assert got.shape == want.shape
    assert got.dtype == want.dtype
    if want.dtype.kind == "f":
        np.testing.assert_allclose(got, want, rtol=rtol, atol=atol)
    else:
        assert got.tolist() == want.tolist()


def _session_config():
    """No Grappler: it costs more than these graphs take to run, and may hide their refusals."""
    config = tf1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf1.OptimizerOptions.L0
    return config


@contextlib.contextmanager
def dialect(version):
    (tf1.enable_control_flow_v2 if version == 2 else tf1.disable_control_flow_v2)()
    try:
        yield
    finally:
        tf1.enable_control_flow_v2()


def weights(*shape):
    """A random constant, seeded by its place in the graph."""
    seed = len(tf1.get_default_graph().get_operations())
    return tf.constant(np.random.default_rng(seed).normal(0, 0.5, shape), tf.float32)


def scrambled(graph_def, seed=0):
    """The graph with every node renamed and the order shuffled, and a map of old names to new."""
    rng = random.Random(seed)
    nodes = list(graph_def.node)
    rng.shuffle(nodes)
    names = {node.name: f"n{i}" for i, node in enumerate(nodes)}
    result = tf1.GraphDef(versions=graph_def.versions, library=graph_def.library)
    frames = {}
    for node in nodes:
        copy = result.node.add()
        copy.CopyFrom(node)
        copy.name = names[node.name]
        copy.attr.pop("_class", None)
        for i, reference in enumerate(node.input):
            name, colon, port = reference.lstrip("^").partition(":")
            copy.input[i] = "^" * reference.startswith("^") + names[name] + colon + port
        if "frame_name" in node.attr:
            frame = frames.setdefault(node.attr["frame_name"].s, len(frames))
            copy.attr["frame_name"].s = b"f%d" % frame
    return result, names


class Twin:
    """One graph, in TensorFlow and in Fuseline (`fused` and `unfused`).

    `build` takes a placeholder for each keyword, which gives its (dtype, shape), and returns a
    tensor or any nest of them. Variables get seeded random values. With `scramble`, Fuseline
    gets the graph frozen, renamed and shuffled.
    """

    def __init__(self, build, /, *, control_flow=2, scramble=False, **specs):
        self._folder = tempfile.TemporaryDirectory()
        with tf.Graph().as_default() as graph, dialect(control_flow):
            self._feeds = {key: tf1.placeholder(*spec, name=key) for key, spec in specs.items()}
            built = tf.nest.flatten(build(**self._feeds), expand_composites=True)
            self._fetches = [tf.identity(t, name=f"output_{i}") for i, t in enumerate(built)]
            self.session = tf1.Session(graph=graph, config=_session_config())
            self._initialize_variables()
            self._names = {t.name: t.name for t in [*self._feeds.values(), *self._fetches]}
            self.path = self._save_scrambled() if scramble else self._save()
        self.fused, self.unfused = self.load(), self.load(fuse=False)

    def load(self, **options):
        inputs = [self._names[t.name] for t in self._feeds.values()]
        outputs = [self._names[t.name] for t in self._fetches]
        return fuseline.load(self.path, inputs=inputs, outputs=outputs, **options)

    def run(self, model, /, **values):
        """Fuseline's outputs, flat."""
        outputs = model.run({self._names[self._feeds[k].name]: v for k, v in values.items()})
        return [outputs[self._names[t.name]] for t in self._fetches]

    def check(self, /, *, rtol=RTOL, atol=ATOL, **values):
        """Returns TensorFlow's outputs, flat, or None if it and Fuseline both refuse."""
        try:
            wanted = self.session.run(self._fetches, {self._feeds[k]: v for k, v in values.items()})
        except (tf.errors.OpError, ValueError):
            for model in (self.unfused, self.fused):
                with pytest.raises(fuseline.errors.OpError) as refusal:
                    self.run(model, **values)
                assert not isinstance(refusal.value, fuseline.errors.InternalError)
            return None
        for model in (self.unfused, self.fused):
            for got, want in zip(self.run(model, **values), wanted, strict=True):
                assert_same(got, want, rtol, atol)
        return wanted

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.session.close()
        self._folder.cleanup()

    def _initialize_variables(self):
        rng = np.random.default_rng(0)
        variables = tf1.global_variables()
        values = {}
        for v in variables:
            if v.dtype.is_floating:
                shape = v.shape.as_list()
                scale = 1.2 / np.sqrt(shape[0]) if "kernel" in v.name else 0.5
                value = rng.normal(0, scale, shape)
                values[v.initializer.inputs[1]] = (
                    abs(value) + 0.5 if "var" in v.name[-12:] else value
                )
        if variables:
            self.session.run([v.initializer for v in variables], values)

    def _save(self):
        folder = Path(self._folder.name)
        tables = tf1.get_collection(tf1.GraphKeys.TABLE_INITIALIZERS)
        if not tables and not tf1.global_variables():
            (folder / "model.pb").write_bytes(self.session.graph_def.SerializeToString())
            return folder / "model.pb"
        main_op = tf1.tables_initializer()
        self.session.run(main_op)
        builder = tf1.saved_model.Builder(str(folder / "model"))
        builder.add_meta_graph_and_variables(
            self.session,
            ["serve"],
            assets_collection=tf1.get_collection(tf1.GraphKeys.ASSET_FILEPATHS),
            main_op=main_op,
        )
        builder.save()
        return folder / "model"

    def _save_scrambled(self):
        kept = [name.split(":")[0] for name in self._names]
        frozen = tf1.graph_util.convert_variables_to_constants(
            self.session, self.session.graph_def, kept
        )
        graph_def, names = scrambled(frozen)
        self._names = {f"{name}:0": f"{names[name]}:0" for name in kept}
        path = Path(self._folder.name) / "model.pb"
        path.write_bytes(graph_def.SerializeToString())
        return path


def _array(value):
    array = np.asarray(value)
    return np.asarray(value, dtype=object) if array.dtype.kind in "SU" else array


def _check_once(function, values, known_shapes, **tolerances):
    arrays = {f"input_{i}": _array(value) for i, value in enumerate(values)}
    specs = {
        key: (tf.as_dtype(array.dtype), array.shape if known_shapes else None)
        for key, array in arrays.items()
    }
    with Twin(lambda **feeds: function(*feeds.values()), **specs) as twin:
        return twin.check(**arrays, **tolerances)


def compare(function, *values, rtol=RTOL, atol=ATOL, known_shapes=True):
    """Feeds `values` to function(*placeholders). TensorFlow must answer; returns its outputs."""
    outputs = _check_once(function, values, known_shapes, rtol=rtol, atol=atol)
    assert outputs is not None, "TensorFlow refused"
    return outputs


def both_refuse(function, *values):
    """Feeds `values` to placeholders of unknown shape. TensorFlow and Fuseline must refuse."""
    assert _check_once(function, values, known_shapes=False) is None, "TensorFlow answered"
