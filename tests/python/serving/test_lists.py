"""A query and its documents as plain features, for a model that takes them in one record."""

import base64

import numpy as np
import pytest
import rankers
from rankers import DOCUMENTS, FORMATS, LIST_FORMATS, QUERY, by_feature, expected, serialized
from serving.harness import Server, predict_request, refused, save_model, write_warmup

PREDICT = "/v1/models/default:predict"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranker")
    save_model(folder / "1", rankers.signatures)
    with Server(model_base_path=folder) as server:
        yield server


def b64(record):
    return {"b64": base64.b64encode(record).decode()}


@pytest.mark.parametrize("format", LIST_FORMATS)
def test_with_a_context_each_instance_is_a_document(server, format):
    documents = [*DOCUMENTS, {}, {"clicks": 3.0}]
    instances = [*documents[:-1], b64(rankers.example(documents[-1]).SerializeToString())]
    body = {"signature_name": format, "context": QUERY, "instances": instances}
    assert server.rest(PREDICT, body) == (200, {"predictions": expected(QUERY, documents)})


def test_a_name_that_the_query_shares_with_its_documents(server):
    body = {"signature_name": "flat_ids", "context": {"id": 3}, "instances": [{"id": 1}, {}]}
    assert server.rest(PREDICT, body) == (200, {"predictions": [301, 300]})


@pytest.mark.parametrize("format", FORMATS)
def test_without_one_each_instance_is_a_query(server, format):
    body = {"signature_name": format, "instances": [by_feature(), b64(serialized(format))]}
    assert server.rest(PREDICT, body) == (200, {"predictions": [expected()] * 2})


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"instances": [QUERY | DOCUMENTS[0]]}, "documents need a context"),
        ({"context": QUERY, "instances": [QUERY]}, "instances[0]: 'boost' is misplaced"),
        ({"context": QUERY | DOCUMENTS[0], "instances": [{}]}, "context: 'clicks' is misplaced"),
        ({"context": {}, "instances": DOCUMENTS}, "'boost' (float32) is required"),
        ({"context": QUERY, "instances": [{"place": 1}]}, "instances[0]: column 'place'"),
        ({"context": QUERY, "instances": DOCUMENTS, "signature_name": "four"}, "no row for each"),
    ],
)
def test_rest_refuses(server, body, cause):
    status, reply = server.rest(PREDICT, {"signature_name": FORMATS[0]} | body)
    assert status == 400
    assert cause in reply["error"]
    assert "takes ExampleListWithContext" in reply["error"]


def even_documents():
    return [each | {"title": ["a", "bc"]} for each in DOCUMENTS]


def as_tensors():
    inputs = {key: [each[key] for each in even_documents()] for key in rankers.DOCUMENT}
    return inputs | {"context/boost": [[2.0]], "context/words": QUERY["words"]}


@pytest.mark.parametrize("format", FORMATS)
def test_grpc(server, format):
    documents, inputs = even_documents(), as_tensors()
    for given in (inputs, {"lists": np.array([serialized(format, QUERY, documents)], object)}):
        scores = server.predict(given, signature=format)["scores"]
        assert scores.tolist() == [expected(QUERY, documents)]
    with refused("INVALID_ARGUMENT", "found 'clicked'"):
        server.predict(inputs | {"clicked": [1.0]}, signature=format)
    with refused("INVALID_ARGUMENT", "both in the context and beside it"):
        server.predict(inputs | {"boost": 1.0}, signature=format)
    with refused("INVALID_ARGUMENT", "feature 'place'"):
        server.predict(inputs | {"place": [[1, 2, 3]]}, signature=format)


def test_a_warm_up_record_may_give_features_too(serve, tmp_path):
    log = {"predict_log": {"request": predict_request(as_tensors(), signature=FORMATS[0])}}
    write_warmup(save_model(tmp_path / "1", rankers.signatures), [log])
    assert (
        "replayed 1 warm-up records" in serve(model_base_path=tmp_path, max_num_load_retries=0).log
    )
