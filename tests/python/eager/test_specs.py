"""Type specs and nest, against TensorFlow's."""

import collections
import inspect
import itertools
import pickle
from collections.abc import Mapping

import fuseline
import numpy as np
import pytest

Pair = collections.namedtuple("Pair", "left right")


class Shop(fuseline.experimental.ExtensionType):
    prices: Mapping[str, fuseline.Tensor | fuseline.RaggedTensor]
    tax: int | float = 1

    class Spec:
        def __validate__(self):
            if not self.prices:
                raise ValueError("no prices")

        @property
        def goods(self):
            return sorted(self.prices)


def specs(tf):
    return [
        tf.TensorSpec(None),
        tf.TensorSpec([None, 3]),
        tf.TensorSpec([2, 3], tf.int32, "x"),
        tf.TensorSpec([2]),
        tf.type_spec_from_value([[1.0, 2.0, 3.0]]),
        tf.SparseTensorSpec(),
        tf.type_spec_from_value(tf.sparse.from_dense([[1.0, 0.0]])),
        tf.RaggedTensorSpec([None, None]),
        tf.RaggedTensorSpec([4, None, 2], ragged_rank=1, row_splits_dtype=tf.int32),
        tf.RaggedTensorSpec(ragged_rank=1),
        tf.RaggedTensorSpec.from_value(tf.ragged.constant([[1.0], []])),
    ]


def test_specs_print_and_relate_as_tensorflows_do(agree):
    def program(tf):
        facts = [(repr(s), repr(tf.nest.flatten(s, expand_composites=True))) for s in specs(tf)]
        for a, b in itertools.product(specs(tf), repeat=2):
            common = repr(a.most_specific_common_supertype([b]))
            facts.append((a == b, a.is_compatible_with(b), a.is_subtype_of(b), common))
        return facts

    assert agree(program)
    for spec in specs(fuseline):
        assert {spec} == {pickle.loads(pickle.dumps(spec))}


NESTS = """
tf.nest.flatten({"b": [1, (2, "xy")], "a": Pair(None, {4}), "c": []})
repr(tf.nest.pack_sequence_as(collections.OrderedDict(b=0, a=Pair(0, [0])), [1, 2, 3]))
repr(tf.nest.map_structure(max, {"a": (1, 5)}, {"a": [2, 3]}, check_types=False))
[tf.nest.is_nested(x) for x in ([], {}, "a", {1}, np.ones(2), r, Pair(1, 2))]
tf.nest.flatten([r, s], expand_composites=True), len(tf.nest.flatten([r, s]))
tf.nest.map_structure(tf.identity, [r, s], expand_composites=True)
tf.nest.pack_sequence_as(r, [[7], [0, 1]], expand_composites=False)
tf.nest.pack_sequence_as([0, 0], [1])
tf.nest.assert_same_structure([1, 2], (1, 2))
tf.nest.assert_same_structure([1, [2]], [1, 2])
tf.nest.assert_same_structure({"a": 1}, {"b": 1})
tf.nest.assert_same_structure(r, r[1:], expand_composites=True)
tf.nest.assert_same_structure(r, r.values, expand_composites=True)
tf.nest.map_structure(abs)
tf.RaggedTensorSpec([2, None], ragged_rank=2)
tf.type_spec_from_value(object())
tf.SparseTensor.from_value(tf.compat.v1.SparseTensorValue([[1]], [2], [3]))
tf.sparse.to_dense(tf.compat.v1.SparseTensorValue([[1]], [2], [3]))
tf.sparse.reshape(tf.compat.v1.SparseTensorValue([[1]], [2], [3]), [3, 1])
"""


@pytest.mark.parametrize("expression", NESTS.strip().splitlines())
def test_nest_agrees(agree, expression):
    def program(tf):
        r, s = tf.ragged.constant([[[1], []], [[2, 3]]]), tf.sparse.from_dense([[0, 4]])
        return eval(expression, {**globals(), "np": np, "tf": tf, "r": r, "s": s})

    agree(program)


def test_a_uniform_dimension_is_rebuilt_and_checked():
    tf = fuseline
    pairs = tf.RaggedTensor.from_uniform_row_length(tf.ragged.constant([[1], [], [2], [3]]), 2)
    values, _, inner = parts = tf.nest.flatten(pairs, expand_composites=True)
    assert tf.nest.pack_sequence_as(pairs, parts, expand_composites=True).shape == [2, 2, None]
    for outer in [0, 1, 4], [0, 2, 5]:
        with pytest.raises(tf.errors.InvalidArgumentError):
            tf.nest.pack_sequence_as(pairs, [values, tf.constant(outer, tf.int64), inner], True)


def test_an_extension_type_has_a_spec():
    tf = fuseline
    shop = Shop({"tea": [1.0, 2.0], "jam": tf.ragged.constant([[3], []])})
    spec = tf.type_spec_from_value(shop)
    assert isinstance(spec, Shop.Spec) and spec.value_type is Shop and spec.goods == ["jam", "tea"]
    assert {spec} == {Shop.Spec(dict(spec.prices), 1), pickle.loads(pickle.dumps(spec))}
    assert spec != Shop.Spec(spec.prices, 1.0)
    parts = tf.nest.flatten(shop, expand_composites=True)
    assert [part.numpy().tolist() for part in parts] == [[3], [0, 1, 1], [1, 2]]
    assert tf.nest.pack_sequence_as(spec, parts, expand_composites=True) == shop
    assert tf.experimental.extension_type.as_dict(shop) == {"prices": shop.prices, "tax": 1}

    wider = spec.most_specific_compatible_type(Shop({**shop.prices, "tea": [1.0]})._type_spec)
    assert wider.prices["tea"] == tf.TensorSpec([None]) and wider.is_compatible_with(shop)
    assert spec.is_subtype_of(wider) and not wider.is_subtype_of(spec)
    assert list(inspect.signature(Shop.Spec).parameters) == ["prices", "tax"]
    with pytest.raises(ValueError, match="no prices"):
        Shop.Spec({}, 1)
    with pytest.raises(TypeError, match=r"Shop\.Spec\.prices"):
        Shop.Spec(shop.prices, 1)
    with pytest.raises(AttributeError):
        spec.tax = 2


def test_tensor_like_stands_in_a_dispatch_signature():
    tf = fuseline

    @tf.experimental.dispatch_for_api(tf.add)
    def add(x: Shop, y: tf.types.experimental.TensorLike):
        return "mine"

    try:
        for y in 1, 2.5, [1], np.ones(2), np.float32(1), tf.constant(1):
            assert tf.add(Shop({}), y) == "mine"
        with pytest.raises((TypeError, ValueError)):
            tf.add(Shop({}), Shop({}))
    finally:
        tf.experimental.unregister_dispatch_for(add)
