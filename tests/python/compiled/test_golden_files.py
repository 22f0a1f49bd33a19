"""Files that earlier releases wrote still give their answers, and are as the docs specify."""

import functools
import re

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from compiled.golden import FILES, FOLDER, build_extension, calls_and_answers
from compiled.layout import ROOT, SPECIFICATION, Layout, nodes_of
from compiled.models import answers
from compiled.test_round_trip import assert_same_answers
from tensorflow.python.framework import op_def_registry

every_file = pytest.mark.parametrize(
    "path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}"
)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    extension = build_extension(tmp_path_factory.mktemp("extension"))
    return functools.partial(fuseline.load, extensions=extension)


@every_file
def test_it_gives_its_answers(path, load, tmp_path):
    calls, wanted = calls_and_answers(path)
    load(path).save(tmp_path / "again.fuseline")
    for file in path, tmp_path / "again.fuseline":
        for options in {}, {"fuse": False}, {"mmap": True}:
            assert_same_answers(answers(load(file, **options), calls), wanted)


@every_file
def test_the_specification_has_all_of_it(path, load, tmp_path):
    layout = Layout.read(path)
    cache = layout.directory.cache.SerializeToString()
    layout.directory.DiscardUnknownFields()
    layout.directory.cache.ParseFromString(cache)
    for graph in (graph for graph in layout.graphs() if not graph.error_code):
        body = layout.body(graph)
        body.DiscardUnknownFields()
        assert body.ByteSize() == len(layout.blobs[graph.body])
    # Fields may come in another order, so only the sizes are the same.
    again = layout.write(tmp_path / "again.fuseline")
    assert again.stat().st_size == path.stat().st_size
    assert layout.directory.ByteSize() == Layout.read(path).directory.ByteSize()
    assert load(again).signatures == load(path).signatures


def bodies():
    for layout in map(Layout.read, FILES):
        yield from (layout.body(graph) for graph in layout.graphs() if not graph.error_code)


def fields_in(message):
    for field, value in message.ListFields():
        yield field.full_name
        if field.message_type:
            for item in value if field.label == field.LABEL_REPEATED else [value]:
                yield from fields_in(item)


def test_the_files_have_each_field_and_each_op_of_ours():
    messages = [*(Layout.read(path).directory for path in FILES), *bodies()]
    used = {name for message in messages for name in fields_in(message)}
    kinds = {name.partition(".")[0] for name in used}
    pool = messages[0].DESCRIPTOR.file.pool
    fields = {
        field.full_name for kind in kinds for field in pool.FindMessageTypeByName(kind).fields
    }
    # Only rare models have these.
    assert fields - used == {"Entry.lacks_tensors", "Table.seed", "Tensor.first"}

    listed = set(re.findall(r'\{"(\w+)"', (ROOT / "src/stored/stored_ops.cc").read_text()))
    specified = set(re.findall(r"`(\w+)\(", SPECIFICATION.read_text().partition("**Ops**")[2]))
    held = {node.op.decode() for body in bodies() for node in nodes_of(body.root)}
    assert listed == specified and listed <= held


def test_what_tensorflows_ops_have_of_ours_is_specified(compiled):
    lines = (FOLDER / "ops.txt").read_text().splitlines()
    listed = {op: set(names) for op, *names in map(str.split, lines) if op != "#"}
    added = set()
    for op, names in listed.items():
        if definition := op_def_registry.get(op):
            added |= names - {attribute.name for attribute in definition.attr}
    assert added and all(f"`{name}`" in SPECIFICATION.read_text() for name in added), added

    layout = Layout.read(compiled)
    fresh = [layout.body(graph) for graph in layout.graphs() if not graph.error_code]
    for node in (node for body in [*fresh, *bodies()] for node in nodes_of(body.root)):
        held = {attribute.name.decode() for attribute in node.attributes}
        assert held <= listed.get(node.op.decode(), held), node.op


def search(layout, table, key):
    """The number of the key's entry, by the specification's steps."""
    hashed = table.seed
    for element in np.ravel(key).tolist():
        if isinstance(element, bytes):
            element = int(tf.fingerprint([element]).numpy().view("<u8")[0, 0])
        product = (hashed ^ element % 2**64) * 0x9E3779B97F4A7C15
        hashed = product >> 64 ^ product % 2**64
    slots, keys = layout.array(table.index).tolist(), layout.array(table.keys)
    for step in range(256):
        slot = slots[((hashed * len(slots) >> 64) + step) % len(slots)]
        if slot == 0:
            return None
        if slot % 2**24 == hashed % 2**24 and np.array_equal(keys[(slot >> 24) - 1], key):
            return (slot >> 24) - 1
    return None


def test_an_index_is_as_specified(compiled):
    layout = Layout.read(compiled)
    for table in layout.directory.tables:
        keys = layout.array(table.keys)[:20]
        found = [
            search(layout, table, keys[i : i + 1].reshape(keys.shape[1:])) for i in range(len(keys))
        ]
        assert found == list(range(len(keys)))
