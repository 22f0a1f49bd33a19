import contextlib
import inspect
import operator
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import fuseline as tf
import numpy as np
import pytest
from fuseline._api import FUNCTIONS
from fuseline.experimental import dispatch_for_api, unregister_dispatch_for


@pytest.fixture
def Boxed():
    """A class of its own for each test, so that no test meets another's targets."""

    class Boxed(tf.experimental.ExtensionType):
        contents: tf.Tensor

    return Boxed


def test_every_function_can_be_overridden(Boxed):
    def target(*args, **kwargs):
        return len(args)

    for name, function in FUNCTIONS.items():
        assert operator.attrgetter(name)(tf) is function
        assert f"`{name}(" in dispatch_for_api.__doc__
        dispatch_for_api(function, {0: Boxed})(target)
        count = len(inspect.getfullargspec(function).args)
        assert function(Boxed(1), *[None] * (count - 1)) == count
    unregister_dispatch_for(target)
    with pytest.raises(ValueError, match=r"type Boxed.*no dispatch target"):
        tf.exp(Boxed(1.0))


def test_annotations_may_use_modern_spellings_and_strings(Boxed):
    @dispatch_for_api(tf.stack)
    def stack(values: list[Boxed | None], axis: "int" = 0):
        return "target"

    assert tf.stack((None, Boxed(1))) == "target"
    for values, axis in ([None], 0), ([Boxed(1)], np.int32(0)):
        with pytest.raises(ValueError):
            tf.stack(values, axis)


def test_any_composite_class_dispatches():
    class Lazy(tf.CompositeTensor):
        pass

    dispatch_for_api(tf.size, {"input": Lazy})(lambda input, out_type=None: 7)
    lazy = Lazy()
    assert tf.size(lazy) == 7 and tf.identity(lazy) is lazy


def test_an_elided_name_scopes_the_errors_inside_the_target(Boxed):
    dispatch_for_api(tf.add, {"x": Boxed})(lambda x, y: x.contents + y)
    with tf.name_scope("model") as scope, pytest.raises(tf.errors.InvalidArgumentError) as caught:
        tf.add(Boxed([1, 2]), [1, 2, 3], name="bias")
    assert scope == "model/" and caught.value.message.startswith("model/bias (math.add): ")
    assert tf.get_current_name_scope() == ""


def test_scopes_belong_to_their_thread():
    with tf.name_scope("outer"), ThreadPoolExecutor(1) as pool:
        assert pool.submit(tf.get_current_name_scope).result() == ""


def test_ambiguity_names_both_targets(Boxed):
    @dispatch_for_api(tf.add, {"x": Boxed})
    def left(x, y): ...

    @dispatch_for_api(tf.add, {"y": Boxed})
    def right(x, y): ...

    with pytest.raises(ValueError, match=r"left and .*right"):
        tf.add(Boxed(1), Boxed(2))


def test_a_function_that_is_registered_twice_is_one_target(Boxed):
    @dispatch_for_api(tf.add, {"x": Boxed})
    @dispatch_for_api(tf.add, {"y": Boxed})
    def either(x, y):
        return tf.get_current_name_scope()

    assert tf.add(Boxed(1), Boxed(2), "both") == "both"
    assert either(1, 2, name="direct") == "direct"
    unregister_dispatch_for(either)
    with pytest.raises(ValueError, match="no dispatch target"):
        tf.add(1, Boxed(2))


def test_a_target_may_decline():
    target = dispatch_for_api(tf.abs, {"x": tf.RaggedTensor})(lambda x: NotImplemented)
    assert tf.abs(tf.ragged.constant([[-1]])).to_list() == [[1]]
    unregister_dispatch_for(target)


def test_a_target_comes_before_the_support_for_ragged_tensors():
    rows = tf.ragged.constant([[-1], []])
    target = dispatch_for_api(tf.abs, {"x": tf.RaggedTensor})(lambda x: "target")
    assert abs(rows) == "target"
    unregister_dispatch_for(target)
    assert abs(rows).to_list() == [[1], []]


def test_an_operator_falls_back_on_the_other_operand(Boxed):
    class Scaled(Boxed):
        def __rmul__(self, other):
            return "reflected"

    assert tf.constant(2) * Scaled(1) == "reflected"
    with pytest.raises(ValueError):
        tf.constant(2) + Scaled(1)


def test_handlers_get_further_arguments_bound_and_the_name_as_a_scope(Boxed):
    @tf.experimental.dispatch_for_unary_elementwise_apis(Boxed)
    def unbox(api, x):
        return api(x.contents).numpy().tolist(), tf.get_current_name_scope()

    box = Boxed([-4.0, 4.0])
    assert tf.nn.leaky_relu(box, 0.5, "leak") == ([-2, 4], "leak")
    assert tf.clip_by_value(clip_value_max=1, t=box, clip_value_min=0) == ([0, 1], "")
    assert tf.ones_like(box, tf.bool, "ones", None) == ([True, True], "ones")


def test_a_refused_handler_leaves_nothing_behind():
    for _ in range(2):
        with pytest.raises(ValueError, match="CompositeTensor"):
            tf.experimental.dispatch_for_binary_elementwise_apis(int, tf.Tensor)(
                lambda api, x, y: x
            )


def test_a_target_may_unregister_itself(Boxed):
    @dispatch_for_api(tf.exp, {"x": Boxed})
    def once(x):
        unregister_dispatch_for(once)
        return "first"

    assert tf.exp(Boxed(1.0)) == "first"
    with pytest.raises(ValueError):
        tf.exp(Boxed(1.0))


def test_threads_may_call_while_others_register(Boxed):
    dispatch_for_api(tf.add, {"x": Boxed})(lambda x, y: x.contents + y)
    box = Boxed(np.ones(10_000))
    with ThreadPoolExecutor(3) as pool:
        sums = [pool.submit(tf.add, box, i) for i in range(300)]
        for _ in range(300):
            unregister_dispatch_for(dispatch_for_api(tf.add, {"y": Boxed})(lambda x, y: None))
    assert [float(total.result()[0]) for total in sums] == list(range(1, 301))


def test_calls_leak_no_references(Boxed):
    dispatch_for_api(tf.concat, {"values": list[Boxed]})(lambda values, axis: values)
    array, box, tensor = np.ones(3), Boxed(1), tf.ones([3], tf.float64)
    counts = [sys.getrefcount(value) for value in (array, box, tensor, tf.Tensor)]
    for _ in range(100):
        tf.concat([box], 0), tf.stack([tensor, array]), tf.identity(tensor), np.asarray(tensor)
        with contextlib.suppress(ValueError):
            tf.stack([array, box])
    assert [sys.getrefcount(value) for value in (array, box, tensor, tf.Tensor)] == counts


def test_large_calls_release_the_gil():
    """With switching turned off, the other thread can run only while a call has let go."""
    x, started, ran = tf.ones([300, 300]), threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: started.wait() and ran.set())
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        started.set()
        assert any(tf.matmul(x, x) is not None and ran.is_set() for _ in range(20_000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_add_n_dispatches_on_the_items_of_an_iterator(Boxed):
    @dispatch_for_api(tf.add_n, {"inputs": list[Boxed]})
    def add_boxes(inputs):
        return Boxed(tf.add_n(box.contents for box in inputs))

    assert int(tf.add_n(map(Boxed, range(4))).contents) == 6
    assert int(tf.add_n(name="sum", inputs=(Boxed(i) for i in range(4))).contents) == 6
    unregister_dispatch_for(add_boxes)
