"""Damaged, later and hostile files are refused with the cause, or answer safely."""

from pathlib import Path

import fuseline
import numpy as np
import pytest
from compiled.layout import Layout, nodes_of
from compiled.models import CALLS, answers
from fuseline import errors


def test_every_byte_is_checked(compiled, tmp_path):
    whole, path = compiled.read_bytes(), tmp_path / "model.fuseline"
    layout = Layout.read(compiled)
    paddings = [offset - 1 for offset in [*layout.offsets, len(whole)]]
    for position in [*range(24), *paddings, *range(24, len(whole), 401)]:
        damaged = bytearray(whole)
        damaged[position] ^= 1 << position % 8
        path.write_bytes(damaged)
        with pytest.raises(errors.DataLossError, match=r"model\.fuseline: (damaged|cut short)"):
            fuseline.load(path, fuse=position % 2)  # Unfused, the cache is checked all the same.


@pytest.mark.parametrize("mmap", [False, True])
def test_files_of_the_wrong_size_kind_or_format(compiled, tmp_path, mmap):
    whole, path = compiled.read_bytes(), tmp_path / "model.fuseline"
    cases = [(whole[:size], "cut short") for size in (0, 5, 20, 100, len(whole) // 2, -1)]
    cases += [
        (whole + b"\0", f"expected {len(whole)} bytes, but the file has {len(whole) + 1}"),
        (whole.replace(b"\r\n", b"\n"), "not a compiled model"),
        (Layout.read(compiled).write(path, version=0).read_bytes(), "no format 0"),
    ]
    for contents, cause in cases:
        path.write_bytes(contents)
        with pytest.raises(errors.DataLossError, match=rf"model\.fuseline: .*{cause}"):
            fuseline.load(path, mmap=mmap)
    Layout.read(compiled).write(path, version=2)
    with pytest.raises(errors.UnimplementedError, match=r"format 2, .* up to format 1; upgrade"):
        fuseline.load(path, mmap=mmap)


def test_damage_that_a_mapped_load_has_not_seen_is_never_saved(compiled, tmp_path):
    layout = Layout.read(compiled)
    layout.directory.blobs.add(dtype=1)
    layout.blobs.append(bytes(1 << 17))
    path = layout.write(tmp_path / "model.fuseline")
    path.write_bytes(path.read_bytes()[:-1] + b"\1")
    mapped = fuseline.load(path, mmap=True, signature="names")

    def around(model):
        specs = [fuseline.TensorSpec([None], mapped.inputs["ids"].dtype)]
        return fuseline.function(lambda ids: model.run({"ids": ids}), specs).model

    extension = fuseline.Extension("calling")

    @extension.op("Addons>Mish")
    def calling(x):
        mapped.run({"ids": fuseline.cast(x[0], mapped.inputs["ids"].dtype)})
        return x

    mish = Path(__file__).parents[3] / "examples/extending/mish.pbtxt"
    extended = fuseline.load(mish, extensions=[extension])
    around_extended = fuseline.function(
        lambda x: extended.run({"x:0": x}), [fuseline.TensorSpec([None, 3])]
    ).model

    for model in mapped, around(mapped), around(around(mapped)), extended, around_extended:
        with pytest.raises(errors.DataLossError, match="do not match their checksum"):
            model.save(tmp_path / "again.fuseline")


def nest_deeply(body):
    region = body.root
    for _ in range(10):
        node = region.nodes.add(op=b"If", operands=[{}], regions=[{}, {}])
        region = node.regions[0]


def set_op(name):
    return lambda body: setattr(body.root.nodes[0], "op", name)


def add_attribute(body):
    body.root.nodes[0].attributes.add(name=b"~tomorrow", b=True)


def read_from_inside_a_loop(body):
    outside = len(body.constants) + len(body.root.arguments)
    body.root.results[0].value = outside + sum(len(node.outputs) for node in body.root.nodes)


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        (set_op(b"OpOfTomorrow"), errors.UnimplementedError, "OpOfTomorrow .* a later release"),
        (set_op(b"Dense"), errors.UnimplementedError, "Dense is not supported"),
        (set_op(b"ReadFile"), errors.UnimplementedError, "ReadFile is not supported"),
        (set_op(b"Yield"), errors.UnimplementedError, "Yield is not supported"),
        (add_attribute, errors.UnimplementedError, "'~tomorrow' of .* a later release"),
        (read_from_inside_a_loop, errors.DataLossError, "it names value"),
        (lambda body: body.root.results.add(), errors.DataLossError, "not those of its signature"),
        (lambda body: body.root.arguments.pop(), errors.DataLossError, "2 arguments, but found 1"),
        (nest_deeply, errors.ResourceExhaustedError, "nesting_depth=8"),
    ],
)
def test_graphs_that_make_no_sense(compiled, tmp_path, change, error, cause):
    layout = Layout.read(compiled)
    graph = layout.directory.entries[layout.directory.default_entry].graphs[0]
    body = layout.body(graph)
    change(body)
    layout.set_body(graph, body)
    with pytest.raises(error, match=rf"model\.fuseline: .*{cause}"):
        path = layout.write(tmp_path / "model.fuseline")
        fuseline.load(path, fuse=False, limits=fuseline.Limits(nesting_depth=8))


def test_a_cache_that_makes_no_sense_is_ignored(compiled, tmp_path):
    layout = Layout.read(compiled)
    portable = {graph.body for graph in layout.graphs()}  # No pass changes some graphs.
    for graph in (graph for graph in layout.cache().graphs if graph.body not in portable):
        body = layout.body(graph)
        for node in nodes_of(body.root):
            node.op = b"ElementwiseChain"
        layout.set_body(graph, body)
    model = fuseline.load(layout.write(tmp_path / "model.fuseline"))
    np.testing.assert_equal(answers(model, CALLS), answers(fuseline.load(compiled), CALLS))


@pytest.mark.parametrize("mmap", [False, True])
def test_a_search_ends_whatever_the_index_and_the_splits_hold(compiled, tmp_path, mmap):
    layout = Layout.read(compiled)
    (table,) = (table for table in layout.directory.tables if table.values.HasField("text"))
    slots = layout.array(table.index)
    # No slot is free, and all but one name entries that the table lacks.
    hostile = slots | np.uint64(1 << 60)
    kept = np.flatnonzero(slots >> np.uint64(24) == 9)
    hostile[kept] = slots[kept]
    layout.blobs[table.index.blob] = hostile.tobytes()
    splits = table.values.splits
    layout.blobs[splits.blob] = np.full(splits.shape, 2**63, "u8").tobytes()
    model = fuseline.load(layout.write(tmp_path / "model.fuseline"), signature="names", mmap=mmap)
    assert model.run({"ids": [3, 4, 1000]})["names"].tolist() == [b"", b"none", b"none"]
