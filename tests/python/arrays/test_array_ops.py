"""The array ops against TensorFlow: seeded random cases, bad ones among them, and known edges."""

import numpy as np
import pytest
import tensorflow as tf
from arrays.single_op import Fed, agrees, answers, check_random_cases, refuses

i32, f32 = np.int32, np.float32
MATRIX = Fed(np.arange(6, dtype=f32).reshape(2, 3))


def strided_slice(r):
    shape = r.shape()
    entries = r.int(0, len(shape) + 1)

    def mask(probability):
        return sum(r.chance(probability) << bit for bit in range(entries))

    dtype = r.pick("int32", "int64")
    return agrees(
        "StridedSlice",
        input=r.fed(shape),
        begin=r.ints(-4, 4, entries).astype(dtype),
        end=r.ints(-5, 5, entries).astype(dtype),
        strides=np.array([r.pick(0, *[1, 1, 1, 2, 3, -1, -2] * 4) for _ in range(entries)], dtype),
        begin_mask=mask(0.5),
        end_mask=mask(0.5),
        ellipsis_mask=mask(0.12),
        new_axis_mask=mask(0.15),
        shrink_axis_mask=mask(0.15),
    )


def plain_slice(r):
    shape = r.shape()
    begin = [r.int(0, n) for n in shape]
    size = [r.int(-1, n - b + r.chance(0.1)) for n, b in zip(shape, begin, strict=True)]
    return agrees("Slice", input=r.fed(shape), begin=i32(begin), size=i32(size))


def reshape(r):
    shape = r.shape()
    sizes = [*r.rng.permutation(shape), *[1] * r.int(0, 1)]
    if len(sizes) > 1 and r.chance(0.5):
        sizes[:2] = [sizes[0] * sizes[1]]
    for _ in range(r.pick(0, 1, 1, 2) if sizes else 0):
        sizes[r.int(0, len(sizes) - 1)] = r.pick(-1, -1, -1, 2)
    return agrees("Reshape", tensor=r.fed(shape), shape=i32(sizes))


def expand_dims(r):
    shape = r.shape()
    return agrees("ExpandDims", input=r.fed(shape), dim=i32(r.axis(len(shape) + 1)))


def squeeze(r):
    shape = [r.pick(1, 1, 2) for _ in range(r.int(1, 4))]
    axes = [r.axis(len(shape)) for _ in range(r.int(0, 2))]
    return agrees("Squeeze", input=r.fed(shape), squeeze_dims=axes)


def pack(r):
    shape, dtype = r.shape(0, 3), r.dtype()
    shapes = [shape if r.chance(0.95) else r.shape() for _ in range(r.int(1, 4))]
    values = tuple(r.fed(s, dtype) for s in shapes)
    return agrees("Pack", values=values, axis=r.axis(len(shape) + 1))


def concat(r):
    shape, dtype = r.shape(1), r.dtype()
    axis = r.axis(len(shape))
    values = []
    for _ in range(r.int(2, 4)):
        shape[axis % len(shape) if r.chance(0.95) else 0] = r.int(0, 3)
        values.append(r.fed(shape, dtype))
    if r.chance(0.5):
        return agrees("Concat", concat_dim=i32(axis), values=tuple(values))
    return agrees("ConcatV2", values=tuple(values), axis=i32(axis))


def unpack(r):
    shape = [n + 1 for n in r.shape(1, 3)]
    axis = r.axis(len(shape))
    return agrees("Unpack", value=r.fed(shape), num=shape[axis % len(shape)], axis=axis)


def split(r):
    shape = r.shape(1)
    axis = i32(r.axis(len(shape)))
    return agrees("Split", split_dim=axis, value=r.fed(shape), num_split=r.int(1, 2))


def split_by_sizes(r):
    shape, sizes = r.shape(1), r.ints(0, 3, r.int(2, 4))
    axis = r.axis(len(shape))
    shape[axis % len(shape)] = sizes.sum() + r.chance(0.1)
    sizes[0] = r.pick(sizes[0], -1)
    return agrees(
        "SplitV", value=r.fed(shape), size_splits=sizes, split_dim=i32(axis), num_split=len(sizes)
    )


def transpose(r):
    shape = r.shape(2, 6) if r.chance(0.8) else [r.int(30, 70), r.int(1, 3), r.int(30, 70)]
    order = r.rng.permutation(len(shape))
    order[0] = r.pick(*[order[0]] * 8, order[1])
    return agrees("Transpose", x=r.fed(shape), perm=order)


def tile(r):
    shape = r.shape(1)
    multiples = [r.pick(-1, 0, *[1, 1, 2, 3] * 4) for _ in shape]
    return agrees("Tile", input=r.fed(shape), multiples=multiples)


def broadcast_to(r):
    shape = [n + 1 for n in r.shape()]
    given = [r.pick(n, n, n, 1, 1, 2) for n in shape[r.int(0, len(shape)) :]]
    return agrees("BroadcastTo", input=r.fed(given), shape=i32(shape))


def reverse(r):
    shape = r.shape(1)
    if all(shape) and r.chance(0.3):
        return agrees("Reverse", tensor=r.fed(shape), dims=r.values([len(shape)], "bool"))
    axes = i32([r.axis(len(shape)) for _ in range(r.int(0, 2))])
    return agrees("ReverseV2", tensor=r.fed(shape), axis=axes)


def reverse_sequence(r):
    shape = r.shape(2)
    time, batch = map(int, r.rng.permutation(len(shape))[:2])
    lengths = r.ints(0, shape[time] + r.chance(0.1), shape[batch])
    values = r.fed(shape, r.pick("float32", "int64", "bool"))
    return agrees(
        "ReverseSequence", input=values, seq_lengths=Fed(lengths), seq_dim=time, batch_dim=batch
    )


def roll(r):
    shape, count = r.shape(1), r.int(1, 3)
    axes = [r.axis(len(shape)) for _ in range(count)]
    return agrees("Roll", input=r.fed(shape), shift=r.ints(-6, 6, count), axis=axes)


def pad(r):
    shape, dtype = r.shape(1), r.pick("float32", "int64", "object")
    arguments = {"input": r.fed(shape, dtype), "paddings": r.ints(0, 2, [len(shape), 2])}
    return r.pick(
        lambda: agrees("Pad", **arguments),
        lambda: agrees("PadV2", **arguments, constant_values=r.values([], dtype)),
        lambda: agrees("MirrorPad", **arguments, mode=r.pick("REFLECT", "SYMMETRIC")),
    )()


def move_blocks(r):
    block = r.ints(1, 3, r.int(1, 2))
    borders, sizes = r.ints(0, 1, [len(block), 2]), r.ints(2, 3, len(block))
    if r.chance(0.5):
        values = r.fed([2, *(sizes * block - borders.sum(1) + r.chance(0.1)), 2], "float32")
        return agrees("SpaceToBatchND", input=values, block_shape=block, paddings=borders)
    values = r.fed([2 * block.prod() + r.chance(0.1), *sizes, 2], "float32")
    return agrees("BatchToSpaceND", input=values, block_shape=block, crops=borders)


def gather(r):
    shape = r.shape(1)
    shape[-1] = r.pick(shape[-1], 8, 16, 33)
    axis = r.int(0, len(shape) - 1)
    batch = r.int(0, axis)
    ids = r.ints(0, max(shape[axis] - r.chance(0.9), 0), shape[:batch] + r.shape(0, 2))
    ids = Fed(np.asarray(ids, r.pick("int32", "int64")))
    if axis == 0 and r.chance(0.5):
        return agrees("Gather", params=r.fed(shape), indices=ids)
    axis -= r.pick(0, len(shape))
    return agrees("GatherV2", params=r.fed(shape), indices=ids, axis=axis, batch_dims=batch)


def coordinates(r, shape, depth, outer):
    return r.ints(0, np.maximum(np.int64(shape[:depth]) - r.chance(0.9), 0), [*outer, depth])


def gather_nd(r):
    shape = r.shape(1)
    indices = coordinates(r, shape, r.int(0, len(shape)), r.shape(0, 2))
    return agrees("GatherNd", params=r.fed(shape), indices=Fed(indices))


def scatter(r):
    shape, outer = [n + 1 for n in r.shape(1, 3)], r.shape(1, 2)
    depth, dtype = r.int(1, len(shape)), r.pick("float32", "int32", "float64")
    arguments = {
        "indices": Fed(coordinates(r, shape, depth, outer)),
        "updates": r.fed(outer + shape[depth:], dtype),
    }
    if r.chance(0.3):
        return agrees("ScatterNd", **arguments, shape=shape)
    op = "TensorScatter" + r.pick("Update", "Add", "Sub", "Min", "Max")
    return agrees(op, tensor=r.fed(shape, dtype), **arguments)


def where(r):
    return agrees("Where", input=r.fed(r.shape(), r.pick("bool", "bool", "float32", "int64")))


def unique(r):
    op = r.pick("Unique", "UniqueWithCounts")
    if r.chance(0.5):
        return agrees(op, x=r.fed([r.int(0, 40)]), out_idx=r.pick(tf.int32, tf.int64))
    shape = [n + 1 for n in r.shape(1, 3)]
    values = Fed(r.ints(0, 1, shape).astype(r.pick("int32", "float32")))
    return agrees(op + "V2", x=values, axis=[r.int(0, len(shape) - 1)])


def list_diff(r):
    dtype = r.pick("int32", "int64", "float32", "object")
    return agrees("ListDiff", x=r.fed([r.int(0, 20)], dtype), y=r.fed([r.int(0, 20)], dtype))


def partition(r):
    shape = r.shape()
    parts = i32(r.ints(0, r.pick(2, 2, 2, 3), shape[: r.int(0, len(shape))]))
    return agrees("DynamicPartition", data=r.fed(shape), partitions=Fed(parts), num_partitions=3)


def stitch(r):
    item, dtype = r.shape(0, 2), r.dtype()
    indices = np.split(i32([*r.rng.permutation(5), 2]), [r.int(0, 3), 4])
    data = tuple(r.fed([len(part), *item], dtype) for part in indices)
    return agrees("DynamicStitch", indices=tuple(indices), data=data)


def one_hot(r):
    shape, dtype = r.shape(0, 3), r.dtype()
    return agrees(
        "OneHot",
        indices=Fed(r.ints(-1, 4, shape)),
        depth=i32(r.int(-1, 5)),
        on_value=r.values([], dtype),
        off_value=r.values([], dtype),
        axis=r.int(-1, len(shape)),
    )


def fill(r):
    shape = r.pick(r.shape(), [r.int(50, 300)], [2, -1])
    return agrees("Fill", dims=i32(shape), value=r.fed([]))


def arange(r):
    dtype = r.pick("int32", "int64", "float32", "float64")
    start, limit, delta = r.ints(-9, 9, 3).astype(dtype)
    delta = abs(delta) * np.sign(limit - start) if r.chance(0.8) else delta
    return agrees("Range", start=start, limit=limit, delta=delta / 7 if "f" in dtype else delta)


def band(r):
    shape = [*r.shape(0, 1), r.int(1, 4), r.int(1, 4)]
    widths = {"num_lower": r.int(-1, 3), "num_upper": r.int(-1, 3)}
    return agrees("MatrixBandPart", input=r.fed(shape, "float32"), **widths)


def diagonals(r):
    rows, columns = r.int(1, 4), r.int(1, 4)
    matrices = r.values([*r.shape(0, 1), rows, columns], "float32")
    k = np.sort(i32(r.ints(1 - rows, columns - 1, r.int(1, 2))))
    band = {"k": k, "align": r.pick("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT")}
    packed = Fed(tf.linalg.diag_part(matrices + 20, **band).numpy())
    sizes = {"num_rows": i32(r.pick(rows, -1)), "num_cols": i32(r.pick(columns, -1))}
    answers("MatrixDiagPartV3", input=Fed(matrices), padding_value=f32(7), **band)
    answers("MatrixSetDiagV3", input=Fed(matrices), diagonal=packed, **band)
    return agrees("MatrixDiagV3", diagonal=packed, padding_value=f32(7), **sizes, **band)


def update_slice(r):
    shape, dtype = r.shape(2, 3), r.pick("float32", "int64", "object")
    begin, end, strides = r.ints(-2, 1, [2]), r.ints(-1, 4, [2]), [r.pick(1, 2, -1), 1]
    part = np.zeros(shape)[tuple(map(slice, begin, end, strides))]
    value = r.fed(part.shape[r.int(0, 2) :], dtype)
    bounds = {"begin": begin, "end": end, "strides": strides}
    return agrees("TensorStridedSliceUpdate", input=r.fed(shape, dtype), **bounds, value=value)


def unravel(r):
    indices = Fed(r.ints(0, 6, r.shape(0, 1)))
    return agrees("UnravelIndex", indices=indices, dims=r.ints(2, 4, [r.int(1, 3)]))


def move_depth(r):
    shape = [r.int(1, 2), r.pick(2, 6, 6), 6, r.pick(4, 36, 36)]
    op = r.pick("SpaceToDepth", "DepthToSpace")
    return agrees(op, input=r.fed(shape), block_size=r.int(2, 3))


def test_strided_slice():
    check_random_cases(strided_slice, 400)


@pytest.mark.parametrize(
    "case",
    [
        *(plain_slice, reshape, expand_dims, squeeze, pack, concat, unpack, split, split_by_sizes),
        *(transpose, tile, broadcast_to, reverse, reverse_sequence, roll, pad, move_blocks),
        *(gather, gather_nd, scatter, where, unique, list_diff, partition, stitch),
        *(one_hot, fill, arange, band, diagonals, update_slice, unravel, move_depth),
    ],
)
def test_random_cases(case):
    check_random_cases(case, 30)


def test_ops_that_read_a_shape():
    for op in ("Shape", "Size", "Rank"):
        answers(op, input=MATRIX)
    answers("ShapeN", input=(MATRIX, Fed(f32(1))), out_type=tf.int64)
    answers("ZerosLike", x=Fed(["a", "b"]))
    answers("OnesLike", x=Fed(np.float16([3, 4])))
    answers("EnsureShape", input=MATRIX, shape=[None, 3])
    refuses("EnsureShape", input=MATRIX, shape=[None, 2])
    answers("BroadcastArgs", s0=Fed([2, 1, 3]), s1=[4, 1])
    refuses("BroadcastArgs", s0=Fed([2, 3]), s1=[2])


def test_zeros_cancel_when_a_size_is_inferred():
    empty = Fed(np.zeros([0, 3, 4], f32))
    for sizes in ([0, -1], [-1, 6], [-1, 0, 5]):
        answers("Reshape", tensor=empty, shape=sizes)
    refuses("Reshape", tensor=MATRIX, shape=[0, -1])


def test_slice_bounds_at_the_ends_of_int64():
    big = np.iinfo(np.int64).max
    answers("StridedSlice", input=MATRIX, begin=[-big, big], end=[big, -big], strides=[1, -1])
    answers("StridedSlice", input=MATRIX, begin=[0, 1], end=[2, 3], strides=[1, 2**40])
    refuses("Slice", input=MATRIX, begin=[0, big], size=[1, 1])


def test_unique_floats_compare_as_numbers():
    answers("Unique", x=Fed(f32([0.0, -0.0, np.nan, 1, np.nan, 1])))


def test_other_ops():
    answers("InvertPermutation", x=Fed([2, 0, 1]))
    refuses("InvertPermutation", x=Fed([2, 0, 0]))
    answers("LinSpace", start=f32(1), stop=f32(2), num=7)
    answers("LinSpace", start=f32(1), stop=f32(2), num=1)
    answers("Bitcast", input=MATRIX, type=tf.int16)
    answers("Bitcast", input=Fed(i32([[1, 2]])), type=tf.int64)
    refuses("Bitcast", input=MATRIX, type=tf.int64)
    answers("Diag", diagonal=MATRIX)
    answers("DiagPart", input=Fed(np.arange(36.0).reshape(2, 3, 2, 3)))
    answers("MatrixDiag", diagonal=MATRIX)
    answers("MatrixDiagPart", input=MATRIX)
    answers("MatrixSetDiag", input=MATRIX, diagonal=f32([7, 8]))
    refuses("GatherV2", params=MATRIX, indices=Fed([0, -1]), axis=0)


@pytest.mark.parametrize("row", [(), (2,)])
def test_bad_indices_may_be_ignored(row):
    numbers = np.arange(1, 1 + 4 * np.prod(row, dtype=int), dtype=i32).reshape(4, *row)
    options = {"indices": Fed(i32([[1], [7], [-1], [0]])), "bad_indices_policy": "IGNORE"}
    for values in (numbers, numbers.astype("S")):
        answers("GatherNd", params=values, **options)
        answers("ScatterNd", updates=values, shape=i32([3, *row]), **options)
    for combine in ("Add", "Sub", "Max", "Min", "Update"):
        answers(f"TensorScatter{combine}", tensor=numbers[::-1], updates=numbers, **options)


def test_scattered_strings_are_joined():
    answers("ScatterNd", indices=i32([[2], [0], [2]]), updates=Fed(["a", "b", "c"]), shape=i32([3]))
