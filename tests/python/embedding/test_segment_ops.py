import numpy as np
import pytest
import tensorflow as tf
from oracle import Twin

raw = tf.raw_ops
SORTED = [raw.SegmentSum, raw.SegmentMean, raw.SegmentProd, raw.SegmentMax, raw.SegmentMin]
UNSORTED = [
    raw.UnsortedSegmentSum,
    raw.UnsortedSegmentProd,
    raw.UnsortedSegmentMax,
    raw.UnsortedSegmentMin,
]
SPARSE = [raw.SparseSegmentSum, raw.SparseSegmentMean, raw.SparseSegmentSqrtN]
COUNTED = [
    raw.SparseSegmentSumWithNumSegments,
    raw.SparseSegmentMeanWithNumSegments,
    raw.SparseSegmentSqrtNWithNumSegments,
]


def data(dtype, *shape):
    return np.random.default_rng(0).uniform(-4, 4, shape).astype(dtype)


def tolerances(dtype):
    return {"rtol": 5e-3, "atol": 5e-3} if dtype == "float16" else {}


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int32", "int8"])
def test_sorted_segments(dtype):
    def build(x, ids):
        return [op(data=x, segment_ids=ids) for op in SORTED]

    with Twin(build, x=(dtype, None), ids=("int32", None)) as twin:
        for shape in [(5,), (5, 2, 3), (5, 0)]:
            assert twin.check(x=data(dtype, *shape), ids=[1, 1, 1, 4, 5], **tolerances(dtype))
        assert twin.check(x=data(dtype, 0, 2), ids=np.zeros(0, np.int32))
        for ids in [[0, 2, 1], [-1, 0, 0], [0, 0], [[0, 0, 0]]]:
            assert twin.check(x=data(dtype, 3, 2), ids=ids) is None


@pytest.mark.parametrize("dtype", ["float32", "float16", "int64", "int16"])
def test_unsorted_segments(dtype):
    def build(x, ids, n):
        return [op(data=x, segment_ids=ids, num_segments=n) for op in UNSORTED]

    with Twin(build, x=(dtype, None), ids=("int64", None), n=("int32", None)) as twin:
        x = data(dtype, 2, 3, 4)
        for ids in [[[3, 0, -1], [3, 3, 1]], [4, 4], 2]:
            assert twin.check(x=x, ids=ids, n=5, **tolerances(dtype))
        for ids, n in [([0, 5], 5), ([0, 0], -1), ([0, 0, 0], 5)]:
            assert twin.check(x=x, ids=ids, n=n) is None


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int32"])
@pytest.mark.parametrize("counted", [False, True])
def test_sparse_segments(dtype, counted):
    def build(x, indices, ids):
        extra = {"num_segments": 6} if counted else {}
        ops = (COUNTED if counted else SPARSE)[: 1 if dtype == "int32" else 3]
        return [op(data=x, indices=indices, segment_ids=ids, **extra) for op in ops]

    with Twin(build, x=(dtype, None), indices=("int32", None), ids=("int64", None)) as twin:
        for shape in [(4,), (4, 19), (4, 2, 3)]:
            x = data(dtype, *shape)
            assert twin.check(x=x, indices=[3, 0, 3, 1], ids=[1, 1, 1, 3], **tolerances(dtype))
        assert twin.check(x=x, indices=np.zeros(0, np.int32), ids=np.zeros(0, np.int64))
        for indices, ids in [([4], [0]), ([-1], [0]), ([0, 0], [1, 0]), ([0], [-1]), ([0], [0, 0])]:
            assert twin.check(x=x, indices=indices, ids=ids) is None
        assert (twin.check(x=x, indices=[0], ids=[6]) is None) == counted


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
def test_a_sorted_extreme_passes_over_nan(dtype):
    def build(x, ids):
        return raw.SegmentMax(data=x, segment_ids=ids), raw.SegmentMin(data=x, segment_ids=ids)

    runs = [[9, np.nan, 1], [np.nan, 9, 1], [1, 9, np.nan], [np.nan, np.nan], [np.nan]]
    x = np.concatenate(runs).astype(dtype)[:, None].repeat(16, 1)
    ids = np.repeat(range(len(runs)), list(map(len, runs)))
    with Twin(build, x=(dtype, None), ids=("int32", None)) as twin:
        wide = twin.check(x=x, ids=ids)
        # TensorFlow forgets what came before a NaN in rows that are narrower than a vector.
        for narrow, want in zip(twin.run(twin.fused, x=x[:, :1], ids=ids), wide, strict=True):
            np.testing.assert_array_equal(narrow, want[:, :1])
