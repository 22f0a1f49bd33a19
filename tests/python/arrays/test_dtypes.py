"""Each op, with each dtype that TensorFlow's definition of it allows.

Where TensorFlow has a kernel, Fuseline gives its answer. Elsewhere it may answer or refuse the
model, but it may not load the model and then refuse the dtype in each call.
"""

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from arrays.valid_calls import valid_calls
from fuseline import errors
from oracle import Twin, assert_same, tf1
from tensorflow.python.eager import context, execute
from tensorflow.python.framework import op_def_library, op_def_registry

NAMES = "float16 bfloat16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64"
DTYPES = [tf.as_dtype(name) for name in [*NAMES.split(), "bool", "string"]]
# Ops whose kernel for a dtype Fuseline lacks, and whose models it refuses at load.
LACKING = {("Conv2DBackpropInput", tf.int32)}
TOLERANCES = {tf.float16: 2e-2, tf.bfloat16: 2e-1}


def is_unspecified(op, attrs):
    """Whether TensorFlow's kernel gives garbage, or aborts."""
    return (
        (op == "Round" and attrs["T"].is_integer)
        or (op == "SparseAdd" and attrs["T"] != attrs["Treal"])
        or (op == "UnicodeDecodeWithOffsets" and attrs["Tsplits"] == tf.int32)
        or attrs.get("sanitize", False)  # It rewrites a message's maps in any order.
        or op == "BlockLSTMV2"  # Its call stops early, and leaves the later gates unwritten.
    )


def converted(values, dtype):
    if tf.as_dtype(values.dtype) == dtype:
        return values
    if dtype == tf.string:
        return np.array([b"%d" % value for value in values.flat], object).reshape(values.shape)
    if values.dtype == object:
        values = np.vectorize(len, otypes=[int])(values)
    return np.asarray(abs(values) if dtype.is_unsigned else values).astype(dtype.as_numpy_dtype)


class Call:
    """A call as TensorFlow spells it: operands by argument, and every attribute."""

    def __init__(self, definition, operands, attrs):
        self.definition = definition
        is_list = [bool(arg.number_attr or arg.type_list_attr) for arg in definition.input_arg]
        length = (len(operands) - is_list.count(False)) // max(is_list.count(True), 1)
        rest = iter(operands)
        self.operands = [[next(rest) for _ in range(length if each else 1)] for each in is_list]
        kinds = {attr.name: attr.type for attr in definition.attr}
        self.attrs = {k: self._typed(v, kinds[k]) for k, v in attrs.items() if k in kinds}
        for arg, values in zip(definition.input_arg, self.operands, strict=True):
            dtypes = [tf.as_dtype(value.dtype) for value in values]
            if arg.number_attr:
                self.attrs[arg.number_attr] = length
            if arg.type_list_attr:
                self.attrs[arg.type_list_attr] = dtypes
            if arg.type_attr:
                self.attrs[arg.type_attr] = dtypes[0]
        for attr in definition.attr:
            if attr.type == "type":
                self.attrs.setdefault(attr.name, tf.as_dtype(attr.default_value.type or "float32"))

    @staticmethod
    def _typed(value, kind):
        makers = {"bool": bool, "float": float, "type": tf.as_dtype, "shape": lambda _: None}
        return makers.get(kind, lambda same: same)(value)

    def variants(self):
        """The attributes, with one dtype changed at a time."""
        for attr in self.definition.attr:
            allowed = attr.allowed_values.list.type
            for dtype in DTYPES if attr.type in ("type", "list(type)") else ():
                if not allowed or dtype.as_datatype_enum in allowed:
                    is_list = attr.type != "type"
                    value = [dtype] * len(self.attrs.get(attr.name, ())) if is_list else dtype
                    yield dtype, self.attrs | {attr.name: value}

    def inputs(self, attrs):
        arrays = []
        for arg, values in zip(self.definition.input_arg, self.operands, strict=True):
            dtypes = attrs.get(arg.type_list_attr)
            dtypes = dtypes or [attrs.get(arg.type_attr) or tf.as_dtype(arg.type)] * len(values)
            arrays += map(converted, values, dtypes)
        return arrays

    def output_count(self, attrs):
        return sum(
            len(attrs[arg.type_list_attr]) if arg.type_list_attr else attrs.get(arg.number_attr, 1)
            for arg in self.definition.output_arg
        )

    def in_tensorflow(self, attrs):
        def plain(value):
            if isinstance(value, list):
                return list(map(plain, value))
            return value.as_datatype_enum if isinstance(value, tf.DType) else value

        flat = tuple(part for name, value in attrs.items() for part in (name, plain(value)))
        inputs = [tf.constant(array) for array in self.inputs(attrs)]
        count = self.output_count(attrs)
        try:
            outputs = execute.execute(self.definition.name, count, inputs, flat, context.context())
        except tf.errors.OpError as refusal:
            return refusal
        return [output.numpy() for output in outputs]

    def load(self, attrs, path):
        graph = tf1.GraphDef()
        names = []
        for i, array in enumerate(self.inputs(attrs)):
            node = graph.node.add(name=f"x{i}", op="Placeholder")
            node.attr["dtype"].type = tf.as_dtype(array.dtype).as_datatype_enum
            node.attr["shape"].shape.unknown_rank = True
            names.append(node.name)
        node = graph.node.add(name="y", op=self.definition.name, input=names)
        for attr in self.definition.attr:
            if attr.name in attrs:
                value = op_def_library.value_to_attr_value(attrs[attr.name], attr.type, attr.name)
                node.attr[attr.name].CopyFrom(value)
        path.write_bytes(graph.SerializeToString())
        outputs = [f"y:{i}" for i in range(self.output_count(attrs))]
        return fuseline.load(path, inputs=names, outputs=outputs, threads=1)


def fault_in(call, dtype, attrs, path):
    op = call.definition.name
    wanted = None if is_unspecified(op, attrs) else call.in_tensorflow(attrs)
    has_answer = isinstance(wanted, list)
    try:
        model = call.load(attrs, path)
    except (errors.UnimplementedError, errors.InvalidArgumentError) as refusal:
        is_due = not has_answer or (op, dtype) in LACKING
        return None if is_due else f"TensorFlow answers, but: {refusal}"
    try:
        got = model.run({f"x{i}": array for i, array in enumerate(call.inputs(attrs))})
    except errors.OpError as refusal:
        is_about_values = isinstance(refusal, errors.InvalidArgumentError) and (
            isinstance(wanted, tf.errors.InvalidArgumentError) or dtype.name not in str(refusal)
        )
        return None if is_about_values and not has_answer else f"each call says: {refusal}"
    if not has_answer or call.definition.is_stateful:
        return None
    used = [value for value in attrs.values() if isinstance(value, tf.DType)]
    tolerance = max(TOLERANCES.get(each, 1e-4) for each in [dtype, *used])
    try:
        for i, want in enumerate(wanted):
            assert_same(got[f"y:{i}"], want, tolerance, tolerance)
    except AssertionError as error:
        return f"the answers differ: {error}"
    return None


def swept_calls():
    """Lists, tables, parsers and complex numbers have their own tests: they do not stand alone."""
    for op, operands, attrs in valid_calls():
        definition = op_def_registry.get(op)
        if (
            definition is None
            or not definition.output_arg
            or op.startswith(("Parse", "If", "While", "Complex", "RFFT"))
            or attrs.get("out_type") == "variant"
            or any(operand.dtype.kind == "c" for operand in operands)
        ):
            continue
        arguments = [*definition.input_arg, *definition.output_arg]
        lists = {arg.number_attr or arg.type_list_attr for arg in definition.input_arg} - {""}
        if len(lists) <= 1 and all(arg.type != tf.variant for arg in arguments):
            yield pytest.param(definition, operands, attrs, id=op)


@pytest.mark.parametrize(("definition", "operands", "attrs"), list(swept_calls()))
def test_a_dtype_is_answered_or_refused_at_load(definition, operands, attrs, tmp_path):
    call = Call(definition, operands, attrs)
    faults = [
        f"{variant}: {fault}"
        for dtype, variant in call.variants()
        if (fault := fault_in(call, dtype, variant, tmp_path / "graph.pb"))
    ]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("dtype", [each for each in DTYPES if each != tf.string], ids=repr)
def test_no_fusion_loses_a_dtype(dtype):
    def build(floats):
        x = tf.cast(floats, dtype)
        ids = tf.cast(x, tf.int64)
        places = tf.where(tf.not_equal(x, tf.cast(0, dtype)))
        present = tf.SparseTensor(places, tf.gather_nd(x, places), tf.shape(x, tf.int64))
        table = np.arange(12, dtype=np.float32).reshape(4, 3)
        return [
            present.values,
            tf.nn.safe_embedding_lookup_sparse(table, tf.cast(present, tf.int64)),
            tf.where((ids < 0) | (ids >= 3), tf.fill(tf.shape(ids), np.int64(1)), ids),
            tf.strings.to_hash_bucket_fast(tf.as_string(ids), 5),
            (tf.cast(x, tf.float32) - 1) / 2,
        ]

    with Twin(build, floats=("float32", [None, 3])) as twin:
        assert twin.check(floats=np.float32([[1, 0, 3], [0, 0, 0], [2, 1, 0]])) is not None
