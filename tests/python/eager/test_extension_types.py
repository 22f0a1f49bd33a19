import copy
import inspect
import pickle
from collections.abc import Mapping
from typing import ClassVar, Optional

import fuseline as tf
import pytest


class Interval(tf.experimental.ExtensionType):
    low: tf.Tensor
    high: tf.Tensor = 1.0
    made: ClassVar[list] = []

    def __validate__(self):
        if not tf.reduce_all(self.low <= self.high):
            raise ValueError("empty interval")


class Node(tf.experimental.ExtensionType):
    bounds: Mapping[str, Interval]
    tags: tuple[tf.RaggedTensor | tf.SparseTensor, ...] = ()
    dtype: tf.DType = "int8"
    parent: Optional["Node"] = None


def make_node(low=0.0, tags=((1,), ())):
    root = Node({"x": Interval(low)})
    return Node({}, [tf.ragged.constant(tags), tf.SparseTensor([[0]], ["a"], [2])], parent=root)


def test_fields_are_converted_defaulted_and_validated():
    interval = Interval(low=[0.0, 0.5])
    assert isinstance(interval.high, tf.Tensor) and interval.low.shape == [2]
    assert make_node().dtype is tf.int8
    assert list(inspect.signature(Interval).parameters) == ["low", "high"]
    with pytest.raises(ValueError, match="empty interval"):
        Interval(2.0)
    with pytest.raises(TypeError, match=r"Node\.parent: expected"):
        Node({}, parent=interval)
    with pytest.raises(TypeError, match="repeated field 'low'"):
        Interval(0.0, low=0.0)


def test_equality_looks_into_nested_fields():
    assert make_node() == make_node()
    assert make_node() != make_node(low=0.5)
    assert make_node() != make_node(tags=((), (1,)))
    assert (make_node() == make_node()).numpy() and not (make_node() != make_node()).numpy()
    assert make_node() != 1


def test_pickles_and_copies_are_equal_and_immutable():
    for clone in pickle.loads(pickle.dumps(make_node())), copy.deepcopy(make_node()):
        assert clone == make_node()
        with pytest.raises(AttributeError, match="immutable"):
            clone.parent = None
        with pytest.raises(TypeError):
            clone.parent.bounds["y"] = None


def test_pickles_name_no_private_module():
    rows = tf.RaggedTensor.from_uniform_row_length([1, 2], tf.constant(2))
    stored = pickle.dumps([rows, make_node(), rows.shape])
    assert b"fuseline._" not in stored
    restored = pickle.loads(stored)[0]
    assert restored.shape == [1, 2] and restored.row_splits.dtype == tf.int32


def test_a_constructor_may_call_its_bases():
    class Centered(Interval):
        center: tf.Tensor

        def __init__(self, center, radius):
            super().__init__(center - radius, center + radius)
            self.center = center

    class Forgetful(Centered):
        def __init__(self):
            self.low = 0.0

    assert [float(t) for t in vars(Centered(5.0, 1.0)).values()] == [4, 6, 5]
    with pytest.raises(ValueError, match="empty interval"):
        Centered(5.0, -1.0)
    with pytest.raises(ValueError, match="did not set the field 'center'"):
        Forgetful()


def test_a_name_that_is_never_defined_is_refused_at_the_first_use():
    class Dangling(tf.experimental.ExtensionType):
        part: "Undefined"  # noqa: F821

    with pytest.raises(TypeError, match="'Undefined' is not defined"):
        Dangling(1)


def test_a_bad_default_or_field_type_is_refused_with_the_class():
    with pytest.raises(TypeError, match="expected int"):

        class WrongDefault(tf.experimental.ExtensionType):
            size: int = "large"

    with pytest.raises(TypeError, match="cannot have the type"):

        class Mutable(tf.experimental.ExtensionType):
            sizes: dict[str, int]


def test_the_base_class_has_no_instances():
    with pytest.raises(AssertionError, match="abstract"):
        tf.experimental.ExtensionType()
