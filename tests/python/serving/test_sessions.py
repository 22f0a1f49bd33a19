"""Each client of a model that keeps state has state of its own."""

import http.client
import json
import os
import random
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
import tensorflow as tf
from digest_model import ENDLESS, digests, save_digest
from serving.harness import (
    PATIENCE,
    ROOT,
    Server,
    batches_of,
    example,
    model_config,
    model_spec,
    predict_request,
    refused,
    wait_until,
    write,
    write_warmup,
)
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    inference_pb2,
    regression_pb2,
)

ID, CALL, END = "fuseline-session", "fuseline-session-call", "fuseline-session-end"
POLLS = {"file_system_poll_wait_seconds": 0.02, "model_config_file_poll_wait_seconds": 0.02}
SECOND_FACTOR = 37


class Refused(Exception):
    """Over REST: the status, and the message."""


class Client:
    """One session. Each way of taking a step returns the model's answer."""

    def __init__(self, server, session="new"):
        self.server, self.session = server, session

    def rest(self, path, body=None, **fields):
        connection = http.client.HTTPConnection("127.0.0.1", self.server.rest_port, PATIENCE)
        connection.request(
            "GET" if body is None else "POST",
            f"/v1/models/{path}",
            body and json.dumps(body),
            {ID.title(): self.session} | fields,
        )
        reply = connection.getresponse()
        answer = json.load(reply)
        connection.close()
        if reply.status != 200:
            assert reply.getheader(ID) is None
            raise Refused(f"{reply.status} {answer['error']}")
        return self.follow(reply.getheader(ID), answer)

    def grpc(self, method, request, **fields):
        metadata = [(ID, self.session), *fields.items()]
        stub = getattr(self.server.prediction, method)
        reply, call = stub.with_call(request, PATIENCE, metadata)
        assert dict(call.initial_metadata())[ID] == dict(call.trailing_metadata())[ID]
        return self.follow(dict(call.initial_metadata())[ID], reply)

    def follow(self, session, reply):
        assert self.session in ("new", session)
        self.session = session
        return reply

    def start(self, x, timeout=PATIENCE, signature="", **fields):
        request = predict_request({"x": np.int64([x])}, signature=signature)
        metadata = [(ID, self.session), *fields.items()]
        return self.server.prediction.Predict.future(request, timeout, metadata)

    def block(self):
        """A call that is running, and that others wait for until it is cancelled."""
        running = self.start(ENDLESS)
        wait_until(lambda: self.start(0, 0.1, "peek").code().name == "DEADLINE_EXCEEDED")
        return running

    def rest_predict(self, x, model="default", signature="", **fields):
        body = {"signature_name": signature, "instances": [x]}
        return self.rest(f"{model}:predict", body, **fields)["predictions"][0]

    def rest_regress(self, x):
        body = {"signature_name": "regress", "examples": [{"x": float(x)}]}
        return self.rest("default:regress", body)["results"][0]

    def rest_classify(self, x):
        body = {"signature_name": "classify", "examples": [{"x": float(x)}]}
        return self.rest("default:classify", body)["results"][0][0][1]

    def grpc_predict(self, x, **spec):
        return answer_in(self.grpc("Predict", predict_request({"x": np.int64([x])}, **spec)))

    def grpc_regress(self, x):
        request = regression_pb2.RegressionRequest(
            model_spec=model_spec(signature="regress"), input=examples(x)
        )
        return self.grpc("Regress", request).result.regressions[0].value

    def grpc_classify(self, x):
        request = classification_pb2.ClassificationRequest(
            model_spec=model_spec(signature="classify"), input=examples(x)
        )
        return self.grpc("Classify", request).result.classifications[0].classes[0].score

    def grpc_tasks(self, x, **more):
        tasks = [
            {"model_spec": model_spec(signature=name), "method_name": f"tensorflow/serving/{api}"}
            for name, api in ({"regress": "regress"} | more).items()
        ]
        request = inference_pb2.MultiInferenceRequest(tasks=tasks, input=examples(x))
        result = self.grpc("MultiInference", request).results[0]
        return result.regression_result.regressions[0].value

    def peek(self):
        return self.rest_predict(0, signature="peek")

    def grow(self, word, floats):
        inputs = {"x": np.int64([1]), "word": [word], "floats": np.int64([floats])}
        reply = self.grpc("Predict", predict_request(inputs, signature="grow"))
        return reply.outputs["before"].string_val[0].decode()


WAYS = [
    Client.rest_predict,
    Client.rest_regress,
    Client.rest_classify,
    Client.grpc_predict,
    Client.grpc_regress,
    Client.grpc_classify,
    Client.grpc_tasks,
]


def examples(x):
    return {"example_list": {"examples": [example(x=x)]}}


def answer_in(reply):
    return tf.make_ndarray(reply.outputs["y"]).item()


def metric(server, name, label=""):
    lines = server.rest("/monitoring/prometheus/metrics")[1].splitlines()
    chosen = [line for line in lines if re.match(rf":\w+:serving:{name}{{.*{label}", line)]
    return sum(int(line.split()[-1]) for line in chosen)


def versions_of(folder, *models):
    folder.mkdir()
    for number, model in enumerate(models, 1):
        (folder / str(number)).symlink_to(model)
    return folder


@pytest.fixture(scope="module")
def second_model(tmp_path_factory):
    """Its warm-up writes state."""
    folder = save_digest(tmp_path_factory.mktemp("second") / "model", SECOND_FACTOR)
    write_warmup(folder, [{"predict_log": {"request": predict_request({"x": np.int64([5])})}}] * 2)
    return folder


@pytest.fixture(scope="module")
def metrics(tmp_path_factory):
    path = tmp_path_factory.mktemp("metrics") / "config"
    return {"monitoring_config_file": write(path, "prometheus_config { enable: true }")}


@pytest.fixture(scope="module")
def server(digest_model, metrics, tmp_path_factory):
    """Two threads for each protocol, and batches that would wait for ever."""
    folder = tmp_path_factory.mktemp("sessions")
    config = model_config(default=digest_model.parent, other=digest_model.parent)
    with Server(
        model_config_file=write(folder / "config", config),
        grpc_max_threads=2,
        rest_api_num_threads=2,
        rest_api_enable_cors_support=True,
        **metrics,
        **batches_of(2, folder),
    ) as server:
        yield server


def test_a_hundred_sessions_go_through_a_swap_as_if_alone(
    serve, digest_model, second_model, metrics, tmp_path
):
    versions = versions_of(tmp_path / "versions", digest_model)
    server = serve(model_base_path=versions, **POLLS, **metrics)
    rng = random.Random(0)
    clients = [Client(server) for _ in range(100)]
    sent, answers = ({client: [] for client in clients} for _ in range(2))

    def step(client, way, x):
        sent[client].append(x)
        answers[client].append(way(client, x))

    def take_steps(some):
        order = rng.sample(some, len(some))
        steps = [(client, rng.choice(WAYS), rng.randrange(500)) for client in order]
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(step, *zip(*steps, strict=True)))

    early, late = clients[:50], clients[50:]
    take_steps(early)
    take_steps(early)
    (versions / "2").symlink_to(second_model)
    wait_until(lambda: take_steps(early) or server.states().get(1) == "UNLOADING")
    for _ in range(6):
        take_steps(clients)

    for client in clients:
        factor = SECOND_FACTOR if client in late else 31
        assert answers[client] == digests(sent[client], factor)
    ids = {client.session for client in clients}
    assert len(ids) == metric(server, "sessions") == 100
    assert all(re.fullmatch("[0-9a-f]{32}", each) and each not in server.log for each in ids)

    assert server.states() == {1: "UNLOADING", 2: "AVAILABLE"}
    for client in early:
        assert client.rest("default/metadata", **{END: "true"})["model_spec"]["version"] == "1"
    wait_until(lambda: server.states()[1] == "END")
    assert metric(server, "sessions") == metric(server, "session_end_count", "request") == 50


def test_a_write_without_a_session_is_refused_with_what_to_send(server):
    with refused("FAILED_PRECONDITION", "'fuseline-session: new'"):
        server.predict({"x": np.int64([1, 2])})
    status, reply = server.rest("/v1/models/default:predict", {"instances": [1, 2]})
    assert status == 400 and "'fuseline-session: new'" in reply["error"]
    Client(server).rest_predict(7)
    assert server.predict({"x": np.int64([0, 0])}, signature="peek")["y"].tolist() == [1, 1]


def test_a_request_that_fails_changes_nothing(server):
    before = metric(server, "sessions")
    client = Client(server)
    with pytest.raises(Refused, match="a negative step"):
        client.rest_predict(-1)
    assert metric(server, "sessions") == before

    client.grpc_predict(3)
    with refused("INVALID_ARGUMENT", "a negative step"):
        client.grpc_predict(-1)
    # In these two the model has run, and its outputs make no reply.
    with pytest.raises(Refused, match=r"^400"):
        client.rest_predict(4, signature="scalar")
    with refused("INVALID_ARGUMENT", "output 'scores'"):
        client.grpc_tasks(4, misshapen="classify")
    with pytest.raises(Refused, match="a negative step"):
        client.rest_predict(-1, **{END: "true"})
    assert client.start(ENDLESS, timeout=0.05).code().name == "DEADLINE_EXCEEDED"
    assert client.grpc_predict(5) == digests([3, 5])[-1]


def test_an_input_of_another_shape_shares_the_state(server):
    client = Client(server)
    assert [client.rest_predict(2), *client.rest_predict([3]), client.peek()] == [
        *digests([2, 3]),
        digests([2, 3])[-1],
    ]


def test_state_outlives_the_request_that_it_came_from(server):
    client = Client(server)
    words = ["first" * 100, "second" * 100, "third"]
    assert [client.grow(word, 1) for word in words] == ["", *words[:2]]


def test_an_id_that_has_ended_or_never_was_is_refused(server):
    last, closed = Client(server), Client(server)
    assert last.rest_predict(1, **{END: "false"}) == digests([1])[-1]
    assert last.rest_predict(2, **{END: "true"}) == digests([1, 2])[-1]
    question = get_model_metadata_pb2.GetModelMetadataRequest(
        model_spec=model_spec(), metadata_field=["signature_def"]
    )
    closed.grpc("GetModelMetadata", question)
    assert closed.peek() == 1
    closed.grpc("GetModelMetadata", question, **{END: "true"})

    for session in (last.session, closed.session, "0" * 32, "", "NEW"):
        with pytest.raises(Refused, match=r"^404 no such session") as caught:
            Client(server, session).rest_predict(1)
        assert len(session) < 32 or session not in str(caught.value)
        with refused("NOT_FOUND", "no such session"):
            Client(server, session).grpc_regress(1)


def test_fields_that_make_no_sense_are_refused(server):
    client = Client(server)
    client.rest("default")
    with pytest.raises(Refused, match=r"^400 .*true or false"):
        client.rest_predict(1, **{END: "yes"})
    with refused("NOT_FOUND"):
        client.grpc("Predict", predict_request({"x": np.int64([1])}), **{ID: "new"})
    with pytest.raises(Refused, match=r"^400 .*is with model 'default'"):
        client.rest_predict(1, "other")
    with refused("FAILED_PRECONDITION", "keeps version 1"):
        client.grpc_predict(1, version=2)
    status, reply = server.rest("/v1/models/default", headers={END: "true"})
    assert status == 400 and "needs the session's id" in reply["error"]
    assert client.grpc_predict(1, version=1) == digests([1])[-1]


def test_waiting_calls_run_one_by_one_and_hold_up_nobody(server):
    client = Client(server)
    client.grpc_predict(0)
    running = client.block()
    over_grpc = [client.start(1) for _ in range(30)]
    with ThreadPoolExecutor(6) as pool:
        over_rest = [pool.submit(client.rest_predict, 1) for _ in range(6)]
        other = Client(server)
        assert [way(other, x) for x, way in enumerate(WAYS)] == digests(range(len(WAYS)))
        assert not any(call.done() for call in [running, *over_grpc, *over_rest])
        running.cancel()
    answers = [answer_in(call.result()) for call in over_grpc]
    answers += [call.result() for call in over_rest]
    assert sorted(answers) == sorted(digests([0] + [1] * 36)[1:])


def test_numbered_calls_take_effect_once_each_and_in_order(server):
    client = Client(server)
    client.rest_predict(1, **{CALL: "1"})
    with pytest.raises(Refused, match=r"^409 .*expected 2, found 1; .* already"):
        client.rest_predict(1, **{CALL: "1"})
    assert client.start(-1, **{CALL: "2"}).code().name == "INVALID_ARGUMENT"
    assert client.start(3, **{CALL: "3"}).code().name == "ABORTED"
    for number in ("0", "-2", "2.0", "", "9" * 20):
        with pytest.raises(Refused, match=r"^400 .*whole number"):
            client.rest_predict(2, **{CALL: number})
    assert client.peek() == digests([1])[-1]

    # However they are sent, and however often.
    answers, rng = {}, random.Random(0)
    while left := [x for x in range(2, 12) if x not in answers]:
        calls = {x: client.start(x, **{CALL: str(x)}) for x in rng.sample(left, len(left))}
        answers |= {
            x: answer_in(call.result()) for x, call in calls.items() if not call.exception()
        }
    assert [answers[x] for x in range(2, 12)] == digests(range(1, 12))[1:]


def test_only_so_many_calls_wait_for_one_session(server):
    client = Client(server)
    client.grpc_predict(0)
    running = client.block()
    waiting = [client.start(1) for _ in range(600)]
    wait_until(lambda: sum(call.done() for call in waiting) >= 600 - 512)
    running.cancel()
    extra = [call for call in waiting if call.code() != grpc.StatusCode.OK]
    assert all("at most 512" in call.details() for call in extra)
    answers = [answer_in(call.result()) for call in waiting if call not in extra]
    assert 500 < len(answers) <= 512
    assert sorted(answers) == sorted(digests([0] + [1] * len(answers))[1:])


def test_a_web_page_may_send_and_read_the_id(server):
    connection = http.client.HTTPConnection("127.0.0.1", server.rest_port, PATIENCE)
    asked = {"Origin": "https://example.com", "Access-Control-Request-Headers": ID}
    connection.request("OPTIONS", "/v1/models/default:predict", headers=asked)
    with connection.getresponse() as reply:
        assert (
            reply.getheader("Access-Control-Allow-Headers") == f"Content-Type, {ID}, {CALL}, {END}"
        )
    for fields, exposed in [({ID: "new"}, ID), ({}, None)]:
        connection.request("GET", "/v1/models/default", headers=fields)
        with connection.getresponse() as reply:
            assert reply.read() and reply.getheader("Access-Control-Expose-Headers") == exposed
    connection.close()


def test_idle_sessions_end_and_make_room(serve, digest_model, metrics):
    server = serve(
        model_base_path=digest_model.parent,
        max_sessions=2,
        session_idle_timeout_seconds=1,
        **metrics,
    )
    busy, idle = Client(server), Client(server)
    busy.grpc_predict(1)
    running = busy.block()
    idle.rest_predict(1)
    with refused("UNAVAILABLE", "limit of 2 sessions"):
        Client(server).grpc_predict(1)
    wait_until(lambda: metric(server, "session_end_count", "idle") == 1)
    running.cancel()
    assert busy.grpc_predict(2) == digests([1, 2])[-1]
    with pytest.raises(Refused, match=r"^404"):
        idle.peek()
    assert Client(server).peek() == 1


def test_sessions_leave_memory_for_the_rest(serve, digest_model, metrics):
    limit, floats = 120_000_000, 1_000_000
    server = serve(model_base_path=digest_model.parent, memory_limit_bytes=limit, **metrics)
    small = Client(server)
    small.grpc_predict(1)
    large = []
    with refused("RESOURCE_EXHAUSTED", "sessions hold"):
        for _ in range(limit // floats):
            (client := Client(server)).grow("", floats)
            large.append(client)
    assert limit / 4 < 4 * floats * len(large) <= metric(server, "session_bytes") < limit / 2
    with refused("RESOURCE_EXHAUSTED", "sessions hold"):
        small.grow("", 2 * floats)
    assert small.grpc_predict(2) == digests([1, 2])[-1]
    for client in large:
        client.rest("default", **{END: "true"})
    small.grow("", 2 * floats)


def test_a_session_keeps_its_version_when_a_label_moves_but_ends_with_its_model(
    serve, digest_model, second_model, metrics, tmp_path
):
    versions = versions_of(tmp_path / "versions", digest_model, second_model)

    def configure(stable):
        labels = "".join(
            f'version_labels {{ key: "{key}" value: {number} }}'
            for key, number in [("stable", stable), ("canary", 2)]
        )
        more = f"model_version_policy {{ all {{}} }} {labels}"
        return write(tmp_path / "config", model_config(default=(versions, more)))

    server = serve(
        model_config_file=configure(1),
        allow_version_labels_for_unavailable_models=True,
        **POLLS,
        **metrics,
    )
    client, silent = Client(server), Client(server)
    client.grpc_predict(1, label="stable")
    silent.peek()
    configure(2)
    metadata = "/v1/models/default/labels/stable/metadata"
    wait_until(lambda: server.rest(metadata)[1]["model_spec"]["version"] == "2")
    assert client.grpc_predict(2, label="stable") == digests([1, 2])[-1]
    with refused("FAILED_PRECONDITION", "keeps version 1"):
        client.grpc_predict(3, label="canary")

    write(tmp_path / "config", model_config())
    wait_until(lambda: server.rest(metadata)[0] == 404)
    with refused("NOT_FOUND", "no such session"):
        client.grpc_predict(3)
    wait_until(lambda: set(server.states().values()) == {"END"})
    assert metric(server, "session_end_count", "model_removed") == 2


def test_the_examples_in_the_docs(serve, metrics, tmp_path):
    versions = versions_of(tmp_path / "versions", ROOT / "examples/streaming/model")
    server = serve(model_name="listener", model_base_path=versions, **metrics)
    page = (ROOT / "docs/state.md").read_text()

    names = {}
    exec(re.search(r"```python\n(def listen.*?)```", page, re.DOTALL)[1], names)
    requests = [predict_request({"text": text}, name="listener") for text in ("st", "op")]
    replies = names["listen"](server.prediction, requests)
    assert [tf.make_ndarray(reply.outputs["ends"]).tolist() for reply in replies] == [[], [4]]

    if shutil.which("curl") is None:
        pytest.skip("needs curl")
    script = re.search(r"```sh\n(url=.*?)```", page, re.DOTALL)[1]
    script = script.replace("localhost:8501", f"127.0.0.1:{server.rest_port}")
    printed = subprocess.check_output(["sh", "-ec", script], env={"PATH": os.environ["PATH"]})
    assert json.loads(printed) == json.loads(re.search("# (.*)", script)[1])
    assert metric(server, "session_end_count", "request") == 1


def test_a_signature_without_inputs_or_outputs_writes(server):
    client = Client(server)
    assert client.rest_predict(5) == digests([5])[0]
    body = {"signature_name": "restart", "inputs": {}}
    assert client.rest("default:predict", body) == {"outputs": {}}
    assert client.rest_predict(6) == digests([6])[0]
    assert not client.grpc("Predict", predict_request({}, signature="restart")).outputs
    assert client.peek() == 1
