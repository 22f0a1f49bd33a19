"""Each kind of model gives TensorFlow's answers, over both protocols."""

import base64
import json

import grpc
import numpy as np
import pytest
from oracle import assert_same
from serving.cases import every_case, serve_cases
from whole_models.cases import case_named


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serve_cases(tmp_path_factory.mktemp("conformance")) as started:
        yield started


class RefusedError(Exception):
    pass


def to_json(array):
    def as_base64(data):
        return {"b64": base64.b64encode(data).decode()}

    return json.loads(json.dumps(array.tolist(), default=as_base64))


def from_json(value, like):
    def decoded(item):
        if isinstance(item, list):
            return list(map(decoded, item))
        if isinstance(item, dict):
            return base64.b64decode(item["b64"])
        return item.encode() if isinstance(item, str) else item

    array = np.array(decoded(value), like.dtype)
    # JSON cannot show the axes inside an empty one.
    is_cut_short = array.size == 0 and array.shape == like.shape[: array.ndim]
    return array.reshape(like.shape) if is_cut_short else array


def post(server, name, signature, **members):
    status, reply = server.rest(
        f"/v1/models/{name}:predict", members | {"signature_name": signature}
    )
    if status == 400:
        raise RefusedError(reply["error"])
    assert status == 200, reply
    return reply


def as_arrays(answer, wanted):
    named = answer if len(wanted) > 1 else dict.fromkeys(wanted, answer)
    return {key: from_json(value, wanted[key]) for key, value in named.items()}


def ask_in_columns(server, name, signature, inputs, wanted):
    columns = {
        key: {"shape": array.shape, "data": []} if 0 in array.shape[:-1] else to_json(array)
        for key, array in inputs.items()
    }
    return as_arrays(post(server, name, signature, inputs=columns)["outputs"], wanted)


def ask_in_rows(server, name, signature, inputs, wanted):
    columns = map(to_json, inputs.values())
    rows = [dict(zip(inputs, row, strict=True)) for row in zip(*columns, strict=True)]
    answer = post(server, name, signature, instances=rows)["predictions"]
    if len(wanted) > 1:
        answer = {key: [row[key] for row in answer] for key in answer[0]}
    return as_arrays(answer, wanted)


def ask_over_grpc(server, name, signature, inputs, wanted):
    try:
        return server.predict(inputs, name=name, signature=signature)
    except grpc.RpcError as error:
        assert error.code() == grpc.StatusCode.INVALID_ARGUMENT
        raise RefusedError(error.details()) from error


def has_rows(tensors):
    counts = {len(array) if array.ndim else 0 for array in tensors.values()}
    return len(counts) == 1 and counts != {0}


@every_case
def test_a_case_gets_tensorflows_answers(server, name):
    case = case_named(name)
    for run in case.runs:
        # That is Python's check of the declared shapes, which TensorFlow Serving does not make.
        if run.get("error") == "ValueError":
            continue
        wanted = run.get("outputs", {})
        question = server, name, case.signature, run["inputs"], wanted
        fits_rows = has_rows(run["inputs"]) and (not wanted or has_rows(wanted))
        for ask in [ask_over_grpc, ask_in_columns] + [ask_in_rows] * fits_rows:
            if "error" in run:
                with pytest.raises(RefusedError):
                    ask(*question)
                continue
            answer = ask(*question)
            assert answer.keys() >= wanted.keys()
            for key, array in wanted.items():
                assert_same(answer[key], array, case.rtol, case.atol)
