"""Ranking models whose records each hold a query and its documents."""

import json

import fuseline
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import rankers
import tensorflow as tf
from commands import command
from fuseline.errors import InvalidArgumentError
from oracle import Twin
from rankers import DOCUMENTS, FORMATS, LIST_FORMATS, QUERY, by_feature, expected, serialized
from serving.harness import save_model

OTHER_QUERY = {"boost": -1.0, "words": []}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("ranker") / "1", rankers.signatures)


@pytest.mark.parametrize("format", FORMATS)
def test_serialized_lists(format):
    with Twin(lambda x: rankers.scores(x, format), x=("string", [None])) as twin:
        lists = [serialized(format), serialized(format, OTHER_QUERY, DOCUMENTS[:1])]
        (scores,) = twin.check(x=np.array(lists, object))
        assert scores[0].tolist() == expected()
        twin.check(x=np.array([serialized(format, QUERY, [])], object))
        assert twin.check(x=np.array([lists[0][:-3] + b"\xff" * 4], object)) is None


@pytest.mark.parametrize("signature", [*LIST_FORMATS, "four"])
def test_features_are_those_of_the_inner_examples(path, signature):
    features = fuseline.load(path, signature=signature).features
    assert {f.name: (f.in_sequence, f.shape) for f in features} == {
        "boost": (False, (1,)),
        "words": (False, (None,)),
        "clicks": (True, (None, 1)),
        "place": (True, (None, 2)),
        "title": (True, (None, None)),
    }
    assert {f.record for f in features} == {signature.replace("four", FORMATS[0])}


def test_examples_in_another_message_are_not_the_models_features():
    def build(x):
        _, (inner,) = tf.io.decode_proto(x, "google.protobuf.BytesValue", ["value"], ["string"])
        return tf.io.parse_example(inner[:, 0], rankers.CONTEXT)["boost"]

    with Twin(build, x=("string", [None])) as twin:
        assert twin.fused.features == []


@pytest.mark.parametrize("format", FORMATS)
def test_a_row_is_a_query(path, format):
    model = fuseline.load(path, signature=format)
    rows = [by_feature(), by_feature(OTHER_QUERY, DOCUMENTS[:2])]
    assert model.predict(pa.Table.from_pylist(rows))["scores"].to_pylist() == [
        expected(),
        expected(OTHER_QUERY, DOCUMENTS[:2]),
    ]


def test_a_query_must_have_a_list_for_its_documents(path):
    model = fuseline.load(path, signature=FORMATS[0])
    with pytest.raises(InvalidArgumentError, match="'place' is given for 3 documents, but 'cl"):
        model.predict(pa.Table.from_pylist([by_feature() | {"clicks": [1.0]}]))
    with pytest.raises(InvalidArgumentError, match=r"column 'clicks'.*group_by"):
        model.predict(pa.Table.from_pylist([QUERY | each for each in DOCUMENTS]))


@pytest.mark.parametrize("table", [pa.Table.from_pylist, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("format", LIST_FORMATS)
def test_a_row_is_a_document(path, format, table):
    model = fuseline.load(path, signature=format)
    documents = [*DOCUMENTS, {"place": [1, 1], "title": ["no clicks"]}]
    scores = model.predict(table(documents), context=QUERY | {"boost": np.float32(2)})["scores"]
    assert np.array(scores).tolist() == expected(QUERY, documents)

    # Lists lie across the runs of rows that threads take.
    queries = [(QUERY, documents * 100), (OTHER_QUERY, DOCUMENTS * 400), (QUERY, DOCUMENTS)]
    rows = [{"id": i} | query | each for i, (query, some) in enumerate(queries) for each in some]
    scores = model.predict(table(rows), group_by="id")["scores"]
    assert np.array(scores).tolist() == [score for each in queries for score in expected(*each)]


@pytest.mark.parametrize("rows_in_batch", [1, 2, 3])
def test_a_query_may_lie_across_the_batches_of_a_reader(path, rows_in_batch):
    model = fuseline.load(path, signature=FORMATS[0])
    table = pa.Table.from_pylist([{"id": i} | QUERY | each for i in (1, 2) for each in DOCUMENTS])
    for options in ({"group_by": "id"}, {"context": {}}):
        answers = model.predict(table.to_reader(rows_in_batch), keep=["id"], **options)
        assert answers.read_all().equals(model.predict(table, keep=["id"], **options))
    twice = pa.concat_tables([table, table]).to_reader(rows_in_batch)
    with pytest.raises(InvalidArgumentError, match=r"row 6.*next to each other"):
        model.predict(twice, group_by="id").read_all()


def test_a_name_that_the_query_shares_with_its_documents(path):
    model = fuseline.load(path, signature="flat_ids")
    rows = pd.DataFrame({"id": [1, 1, 2], "query": ["a", "a", "b"]})
    assert model.predict(rows, group_by="query")["scores"].tolist() == [1, 1, 2]
    for context in ({"id": 3}, pd.Series({"id": 3})):
        assert model.predict(rows, context=context)["scores"].tolist() == [301, 301, 302]


def test_rows_that_are_no_documents_of_a_query(path):
    model = fuseline.load(path, signature=FORMATS[0])
    rows = pd.DataFrame([QUERY | each for each in DOCUMENTS])
    for cause, table, options in [
        ("row 2.*next to each other", rows.assign(id=[1, 2, 1]), {"group_by": "id"}),
        ("row 1.*found none", rows.assign(id=["a", None, "b"]), {"group_by": "id"}),
        ("row 2.*differ", rows.assign(id=1, boost=[1, 1, 2]), {"group_by": "id"}),
        ("one column 'id'", rows, {"group_by": "id"}),
        ("both stand for 'boost'", rows, {"context": QUERY}),
        ("'clicks' is misplaced", rows[["place"]], {"context": QUERY | {"clicks": 1}}),
    ]:
        with pytest.raises(InvalidArgumentError, match=cause):
            model.predict(table, **options)
    for signature, cause in [("four", "no row for each of 3"), (FORMATS[2], "lists of documents")]:
        with pytest.raises(InvalidArgumentError, match=cause):
            model.with_signature(signature).predict(pd.DataFrame(DOCUMENTS), context=QUERY)


@pytest.mark.parametrize("format", FORMATS)
def test_the_command(path, format, tmp_path):
    model = path, "--signature", format
    assert f"{format} features" in command("inspect", *model)
    assert "of length" in command("verify", *model)

    (tmp_path / "queries.jsonl").write_text(json.dumps(by_feature()))
    scored = command("run", *model, "--input", tmp_path / "queries.jsonl")
    assert json.loads(scored) == {"scores": expected()}
    with tf.io.TFRecordWriter(str(tmp_path / "queries.tfrecord")) as file:
        file.write(serialized(format, QUERY | {"id": 7}))
    scored = command("run", *model, "--input", tmp_path / "queries.tfrecord", "--keep", "id")
    assert json.loads(scored) == {"id": 7, "scores": expected()}
