"""gRPC's reflection service, as a client that has no .proto files uses it."""

import queue

import grpc
import pytest
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    empty_pb2,
    json_format,
    message_factory,
    unknown_fields,
)
from serving.harness import PATIENCE, Server, save_scorer
from tensorflow_serving.apis import (  # noqa: F401 (they fill the default pool)
    get_model_metadata_pb2,
    model_service_pb2_grpc,
    prediction_service_pb2_grpc,
)

BY_NAME, BY_SYMBOL, BY_EXTENSION, EXTENSION_NUMBERS, LIST = range(3, 8)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    base = save_scorer(tmp_path_factory.mktemp("scorer") / "1").parent
    with Server(model_base_path=base) as started:
        yield started


def question(field, name=""):
    return bytes([field << 3 | 2, len(name)]) + name.encode()


def ask(server, *questions, version="v1"):
    path = f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"
    return list(server.channel.stream_stream(path)(iter(questions), PATIENCE))


def fields(message):
    """The fields of a message, as {number: [bytes]}."""
    found = {}
    for field in unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message)):
        found.setdefault(field.field_number, []).append(field.data)
    return found


def pool_for(server, *symbols):
    files = {}
    for reply in ask(server, *(question(BY_SYMBOL, symbol) for symbol in symbols)):
        for serialized in fields(fields(reply)[4][0])[1]:
            file = descriptor_pb2.FileDescriptorProto.FromString(serialized)
            files[file.name] = file
    pool = descriptor_pool.DescriptorPool()

    def add(name):
        for dependency in files[name].dependency:
            add(dependency)
        pool.Add(files[name])

    for name in files:
        add(name)
    return pool


def listed_services(server, version="v1"):
    (reply,) = ask(server, question(LIST), version=version)
    return [fields(service)[1][0].decode() for service in fields(fields(reply)[6][0])[1]]


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_the_services_are_listed(server, version):
    assert sorted(listed_services(server, version)) == [
        "grpc.health.v1.Health",
        "grpc.reflection.v1.ServerReflection",
        "grpc.reflection.v1alpha.ServerReflection",
        "tensorflow.serving.ModelService",
        "tensorflow.serving.PredictionService",
    ]


def test_every_method_that_is_described_exists(server):
    services = listed_services(server)
    pool = pool_for(server, *services)
    for service in map(pool.FindServiceByName, services):
        for method in service.methods:
            call = server.channel.unary_unary(f"/{service.full_name}/{method.name}")
            assert call.future(b"", PATIENCE).code() != grpc.StatusCode.UNIMPLEMENTED


def assert_same_fields(ours, theirs):
    for field in ours.fields:
        other = theirs.fields_by_name[field.name]
        assert (field.number, field.type, field.label, field.json_name) == (
            (other.number, other.type, other.label, other.json_name)
        ), field.full_name
        if field.message_type:
            assert_same_fields(field.message_type, other.message_type)
        for value in field.enum_type.values if field.enum_type else []:
            assert other.enum_type.values_by_name[value.name].number == value.number


def test_the_messages_are_tensorflow_servings(server):
    pool = pool_for(server, "tensorflow.serving.ModelService")
    names = [f"tensorflow.serving.{name}" for name in ("ModelService", "PredictionService")]
    messages = [pool.FindMessageTypeByName("tensorflow.serving.SignatureDefMap")]
    for service in map(pool.FindServiceByName, names):
        for method in service.methods:
            messages += [method.input_type, method.output_type]
    for ours in messages:
        assert_same_fields(ours, descriptor_pool.Default().FindMessageTypeByName(ours.full_name))


def test_a_call_can_be_made_from_json_alone(server):
    def call(name, **request):
        method = pool.FindMethodByName(f"tensorflow.serving.PredictionService.{name}")
        asked, answered = map(
            message_factory.GetMessageClass, [method.input_type, method.output_type]
        )
        reply = server.channel.unary_unary(f"/tensorflow.serving.PredictionService/{name}")(
            json_format.ParseDict(request, asked()).SerializeToString(), PATIENCE
        )
        return json_format.MessageToDict(answered.FromString(reply), descriptor_pool=pool)

    pool = pool_for(server, "tensorflow.serving.PredictionService.Regress")
    spec = {"name": "default", "signatureName": "regress", "version": "1"}
    examples = [{"features": {"feature": {"x": {"floatList": {"value": [3]}}}}}]
    reply = call("Regress", modelSpec=spec, input={"exampleList": {"examples": examples}})
    assert reply == {"modelSpec": spec, "result": {"regressions": [{"value": 6}]}}
    reply = call("GetModelMetadata", modelSpec=spec, metadataField=["signature_def"])
    signature = reply["metadata"]["signature_def"]["signatureDef"]["regress"]
    assert signature["inputs"]["inputs"]["dtype"] == "DT_STRING"


def test_a_bad_question_gets_an_error_and_the_stream_goes_on(server):
    not_found, invalid = grpc.StatusCode.NOT_FOUND, grpc.StatusCode.INVALID_ARGUMENT
    bad = {question(field, "none"): not_found for field in (BY_NAME, BY_SYMBOL, EXTENSION_NUMBERS)}
    bad |= {question(BY_EXTENSION): not_found, question(BY_EXTENSION, "none"): invalid}
    bad |= {b"": invalid, b"\xff": invalid, b"\x0a\x00" * 10_000: invalid}
    good = [
        question(BY_NAME, "google/protobuf/any.proto"),
        question(EXTENSION_NUMBERS, "tensorflow.TensorProto"),
    ]
    *errors, file, extensions = map(fields, ask(server, *bad, *good))
    assert [fields(error[7][0])[1][0] for error in errors] == [c.value[0] for c in bad.values()]
    assert (file[2], len(file[4])) == (good[:1], 1)
    assert fields(extensions[5][0]) == {1: [b"tensorflow.TensorProto"]}


def test_an_idle_stream_does_not_hold_up_a_shutdown(serve, tmp_path):
    patient = {"drain_timeout_seconds": 1000, "grpc_client_timeout_in_ms": 1_000_000}
    server = serve(model_base_path=save_scorer(tmp_path / "1").parent, **patient)
    questions = queue.Queue()
    questions.put(question(LIST))
    path = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"
    replies = server.channel.stream_stream(path)(iter(questions.get, None))
    try:
        assert b"PredictionService" in next(replies)
        assert server.stop() == 0
    finally:
        questions.put(None)
