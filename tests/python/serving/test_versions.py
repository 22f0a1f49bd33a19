"""Version folders, policies, labels, config files, retries and warm-up."""

import shutil

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from serving.harness import (
    DEMO,
    PATIENCE,
    example,
    model_config,
    model_spec,
    predict_request,
    refused,
    save_adder,
    save_model,
    save_scorer,
    wait_until,
    write,
    write_warmup,
)
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import get_model_status_pb2, model_management_pb2

tf1 = tf.compat.v1
POLLS = {"file_system_poll_wait_seconds": 0.02, "model_config_file_poll_wait_seconds": 0.02}
ALL = "model_version_policy { all {} }"


def added(server, **spec):
    return server.predict({"x": [0.0]}, **spec)["y"].item()


def wait_for_states(server, states, name="default"):
    wait_until(lambda: server.states(name) == states)


def break_model(folder):
    folder.mkdir(parents=True)
    (folder / "saved_model.pb").write_bytes((DEMO / "saved_model.pb").read_bytes()[:1000])


def test_the_highest_version_is_served_and_a_deletion_rolls_back(serve, tmp_path):
    for name, amount in [("00000009", 9), ("10", 10), ("11-draft", 11)]:
        save_adder(tmp_path / name, amount)
    (tmp_path / "12").write_text("not a folder")
    server = serve(model_base_path=tmp_path, **POLLS)
    assert (added(server), server.states()) == (10, {10: "AVAILABLE"})

    save_adder(tmp_path / "1700000000000", 13)
    wait_for_states(server, {1700000000000: "AVAILABLE", 10: "END"})
    assert added(server) == 13
    with refused("NOT_FOUND"):
        added(server, version=10)

    for name in ("10", "1700000000000"):
        (tmp_path / name).rename(tmp_path / f"old-{name}")
    wait_for_states(server, {1700000000000: "END", 10: "END", 9: "AVAILABLE"})
    shutil.rmtree(tmp_path / "00000009")
    server.wait_for_log("waits for a version")
    assert added(server) == 9
    save_adder(tmp_path / "00000009", 99)
    wait_until(lambda: added(server) == 99)


def test_of_two_folders_for_one_version_the_last_by_name_is_served(serve, tmp_path):
    for name, amount in [("+1", 3), ("001", 2), ("1", 1)]:
        save_adder(tmp_path / name, amount)
    server = serve(model_base_path=tmp_path, **POLLS)
    for name, amount in [("1", 1), ("001", 2), ("+1", 3)]:
        wait_until(lambda amount=amount: added(server, version=1) == amount)
        (tmp_path / name).rename(tmp_path / f"old{name}")


def test_policies(serve, tmp_path):
    for version in (1, 2, 3):
        save_adder(tmp_path / str(version), version)
    config = model_config(
        all=(tmp_path, ALL),
        two=(tmp_path, "model_version_policy { latest { num_versions: 2 } }"),
        some=(f"file://{tmp_path}", "model_version_policy { specific { versions: [1, 2, 8] } }"),
    )
    server = serve(model_config_file=write(tmp_path / "config", config))
    for name, versions in {"all": [1, 2, 3], "two": [2, 3], "some": [1, 2]}.items():
        assert server.states(name) == dict.fromkeys(versions, "AVAILABLE")
        assert [added(server, name=name, version=v) for v in versions] == versions
        assert added(server, name=name) == versions[-1]


def test_a_broken_version_is_retried_and_replaces_nothing(serve, tmp_path):
    save_adder(tmp_path / "1", 1)
    retries = {"max_num_load_retries": 2, "load_retry_interval_micros": 10_000}
    server = serve(model_base_path=tmp_path, **POLLS, **retries)
    break_model(tmp_path / "draft")
    (tmp_path / "draft").rename(tmp_path / "2")
    server.wait_for_log("not tried again")
    assert server.log.count("version 2: failed to load") == 3
    assert added(server) == 1
    request = get_model_status_pb2.GetModelStatusRequest(model_spec=model_spec(version=2))
    (broken,) = server.models.GetModelStatus(request, PATIENCE).model_version_status
    assert (broken.state, broken.status.error_code) == (broken.END, tf.errors.DATA_LOSS)
    assert "saved_model.pb" in broken.status.error_message

    (save_adder(tmp_path / "mended", 2) / "saved_model.pb").replace(tmp_path / "2/saved_model.pb")
    wait_for_states(server, {2: "AVAILABLE", 1: "END"})
    assert added(server) == 2


def test_a_version_is_served_once_its_copy_is_whole(serve, tmp_path):
    (tmp_path / "1").symlink_to(DEMO)
    server = serve(model_base_path=tmp_path, **POLLS)
    words = {"words": [["Oslo", "to", "Rome"]]}
    want = server.predict(words)["tags"].tolist()

    for path in sorted(path for path in DEMO.rglob("*") if path.is_file()):
        copy = tmp_path / "2" / path.relative_to(DEMO)
        failures = server.log.count("failed to load")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        server.wait_for_log("failed to load", failures + 1)
        assert server.states()[1] == "AVAILABLE"
        assert server.predict(words)["tags"].tolist() == want
        copy.write_bytes(path.read_bytes())
    wait_for_states(server, {2: "AVAILABLE", 1: "END"})
    assert server.predict(words)["tags"].tolist() == want


def test_a_version_that_loses_a_signature_to_an_unsupported_op_is_refused(serve, tmp_path):
    def build():
        x = tf1.placeholder("float32")
        return {
            "serving_default": ({"x": x}, {"y": tf.linalg.inv(x)}),
            "other": ({"x": x}, {"y": x + 2}),
        }

    save_adder(tmp_path / "1", 1)
    server = serve(model_base_path=tmp_path, **POLLS)
    save_model(tmp_path / "2", build)
    server.wait_for_log("signature 'serving_default' runs in version 1, but not here")
    assert added(server) == 1

    fresh = serve(model_base_path=tmp_path)
    assert added(fresh, signature="other") == 2
    assert "signature 'serving_default' cannot run" in fresh.log


def test_a_signature_of_stripped_nodes_stops_no_other(serve, tmp_path):
    path = save_adder(tmp_path / "1", 1) / "saved_model.pb"
    model = saved_model_pb2.SavedModel.FromString(path.read_bytes())
    model.meta_graphs[0].signature_def["stale"].outputs["y"].name = "gone:0"
    path.write_bytes(model.SerializeToString())
    server = serve(model_base_path=tmp_path)
    assert added(server) == 1
    with refused("NOT_FOUND", "gone"):
        added(server, signature="stale")


def test_start_up_waits_for_a_version_and_passes_over_a_broken_one(serve, tmp_path):
    server = serve(model_base_path=tmp_path / "base", wait=False, **POLLS)
    server.wait_for_log("is not a folder")
    with pytest.raises(ConnectionRefusedError):
        server.rest("/v1/models/default")
    break_model(tmp_path / "base/2")
    save_adder(tmp_path / "base/1", 1)
    server.wait_for_log("ready on")
    assert added(server) == 1


@pytest.mark.parametrize("interval", [1000, 0, -1, -60_000_000])
def test_start_up_fails_once_the_retries_are_used_up(serve, tmp_path, interval):
    break_model(tmp_path / "1")
    retries = {"max_num_load_retries": 1, "load_retry_interval_micros": interval}
    server = serve(model_base_path=tmp_path, wait=False, **retries)
    assert server.process.wait(PATIENCE) == 1
    assert server.log.count("failed to load") == 2
    assert "cannot serve: model 'default' cannot load" in server.log


def labels(**versions):
    return "".join(f'version_labels {{ key: "{k}" value: {v} }} ' for k, v in versions.items())


def test_the_config_file_is_polled(serve, tmp_path):
    a, b, config = tmp_path / "a", tmp_path / "b", tmp_path / "config"
    for folder, amount in [(a / "1", 1), (a / "2", 2), (b / "2", 20)]:
        save_adder(folder, amount)
    server = serve(model_config_file=write(config, model_config(m=(a, ALL), gone=b)), **POLLS)

    write(config, model_config(m=(a, ALL + labels(stable=1, canary=2)), new=b))
    server.wait_for_log("model 'new' version 2: available")
    wait_for_states(server, {2: "END"}, "gone")
    assert [added(server, name="m", label=label) for label in ("stable", "canary")] == [1, 2]
    with refused("NOT_FOUND"):
        added(server, name="gone")

    for count, text in enumerate(["", "model_config_list { conf", model_config(m="gs://a/b")]):
        write(config, text)
        server.wait_for_log("the config stays as it was", count + 1)
        assert added(server, name="new") == 20

    # A label can move only once its version is there, and then needs no further edit.
    write(config, model_config(m=(a, ALL + labels(stable=3))))
    server.wait_for_log("label 'stable' cannot point to version 3")
    assert added(server, name="m", label="stable") == 1
    save_adder(a / "3", 3)
    wait_until(lambda: added(server, name="m", label="stable") == 3)

    write(config, model_config(m=(b, ALL)))
    wait_until(lambda: added(server, name="m", version=2) == 20)


def test_the_config_file_may_have_no_list_at_first(serve, tmp_path):
    config = write(tmp_path / "config", "# To be filled in.\n")
    server = serve(model_config_file=config, **POLLS)
    write(config, model_config(default=save_adder(tmp_path / "1", 1).parent))
    server.wait_for_log("version 1: available")
    assert added(server) == 1
    assert "error" not in server.log


def test_a_logging_config_may_hold_anything(serve, tmp_path):
    logging = """logging_config {
      log_collector_config { type: "a" }
      sampling_config { sampling_rate: 1e-3 per_task_sampling_configs: [{ dc: "a" }, {}] }
      custom_logging_config { [type.googleapis.com/our.Options] { level: HIGH sizes: [1, -2] } }
    }"""
    config = model_config(default=(save_adder(tmp_path / "1", 1).parent, logging))
    server = serve(model_config_file=write(tmp_path / "config", config))
    assert "logging_config has no effect" in server.log


def test_labels_at_start_up_need_their_flag(serve, tmp_path):
    save_adder(tmp_path / "1", 1)
    config = write(tmp_path / "config", model_config(default=(tmp_path, labels(stable=1))))
    server = serve(model_config_file=config, allow_version_labels_for_unavailable_models=True)
    assert added(server, label="stable") == 1
    strict = serve(model_config_file=config, wait=False)
    assert strict.process.wait(PATIENCE) == 1
    assert "--allow_version_labels_for_unavailable_models" in strict.log


def reload(server, text):
    request = model_management_pb2.ReloadConfigRequest()
    text_format.Parse(text, request.config)
    return server.models.HandleReloadConfigRequest(request, PATIENCE)


def test_reloading_over_grpc(serve, tmp_path):
    a, b = (save_adder(tmp_path / name / "1", n).parent for n, name in enumerate("ab"))
    with refused("PERMISSION_DENIED", "--allow_grpc_config_reload"):
        reload(serve(model_base_path=a), model_config(other=b))

    server = serve(model_base_path=a, allow_grpc_config_reload=True)
    reply = reload(server, model_config(default=(a, labels(stable=1)), other=(b, ALL)))
    assert reply.HasField("status") and reply.status.error_code == 0
    assert (added(server, label="stable"), added(server, name="other")) == (0, 1)

    twice = f'config {{ name: "m" base_path: "{a}" model_platform: "tensorflow" }}' * 2
    for code, text, config in [
        ("INVALID_ARGUMENT", "model_config_list", ""),
        ("INVALID_ARGUMENT", "twice", f"model_config_list {{ {twice} }}"),
        ("INVALID_ARGUMENT", "model_platform", 'model_config_list { config { name: "m" } }'),
        ("FAILED_PRECONDITION", "version 5", model_config(default=(a, labels(stable=5)))),
    ]:
        with refused(code, text):
            reload(server, config)
        assert added(server, name="other") == 1

    break_model(tmp_path / "c/1")
    with refused("DATA_LOSS", "cannot load"):
        reload(server, model_config(other=b, **{r"x\nforged line": tmp_path / "c"}))
    assert "model 'x\\x0aforged line'" in server.log
    assert "\nforged" not in server.log
    with refused("NOT_FOUND"):
        added(server)


def test_warm_up(serve, tmp_path):
    given = {"example_list": {"examples": [example(x=1)]}}
    task = {
        "model_spec": {"signature_name": "regress"},
        "method_name": "tensorflow/serving/regress",
    }
    prediction = predict_request({"inputs": [example(x=1).SerializeToString()]}, signature="scores")
    good = [
        {"predict_log": {"request": prediction}},
        {"multi_inference_log": {"request": {"tasks": [task], "input": given}}},
    ] + [
        {f"{api}_log": {"request": {"model_spec": {"signature_name": api}, "input": given}}}
        for api in ("classify", "regress")
    ]
    unsupported = {"session_run_log": {"request": {"target": ["a"]}}}
    failing = {"predict_log": {"request": predict_request({"inputs": [b""]}, signature="scores")}}
    for version, logs in enumerate(
        [good, [*good, failing], [unsupported], good[:1] * 1001, good], 1
    ):
        write_warmup(save_scorer(tmp_path / str(version)), logs)
    cut_short = tmp_path / "5/assets.extra/tf_serving_warmup_requests"
    cut_short.write_bytes(cut_short.read_bytes()[:-3])

    server = serve(model_base_path=tmp_path, max_num_load_retries=0)
    assert server.states() == dict.fromkeys([2, 3, 4, 5], "END") | {1: "AVAILABLE"}
    for text in ("replayed 4 warm-up records", "record 5: ", "at most 1000", "expected a predict"):
        assert text in server.log
    assert serve(model_base_path=tmp_path, enable_model_warmup="false").states() == {5: "AVAILABLE"}


def test_a_warm_up_record_needs_neither_a_model_spec_nor_a_request(serve, tmp_path):
    def build():
        records = tf1.placeholder("string", [None])
        sizes = tf.cast(tf.strings.length(records), "float32")
        outputs = {"outputs": sizes, "scores": sizes[:, None]}
        return {"serving_default": ({"inputs": records}, outputs)}

    given = {"input": {"example_list": {"examples": [example(x=1)]}}}
    tasks = [{"method_name": "tensorflow/serving/regress"}]
    logs = [
        {"predict_log": {"request": {"inputs": {"inputs": tf.make_tensor_proto([b"a"])}}}},
        {"classify_log": {"request": given}},
        {"regress_log": {"request": given}},
        {"multi_inference_log": {"request": given | {"tasks": tasks}}},
        {"log_metadata": {"saved_model_tags": ["serve"]}},
    ]
    write_warmup(save_model(tmp_path / "1", build), logs)
    assert "replayed 5 warm-up" in serve(model_base_path=tmp_path, max_num_load_retries=0).log


def test_signatures_share_packed_matrices(serve, tmp_path):
    width = 2048

    def build():
        x = tf1.placeholder("float32", [None, width])
        y = x @ tf.constant(np.eye(width, dtype="float32"))
        return {f"s{i}": ({"x": x}, {"y": y + i}) for i in range(6)}

    small = save_adder(tmp_path / "small/1", 1).parent
    large = save_model(tmp_path / "large/1", build).parent
    server = serve(model_base_path=small, allow_grpc_config_reload=True)
    before = server.resident_bytes()
    reload(server, model_config(large=large))
    for i in range(6):
        x = np.ones([1, width], "float32")
        assert (server.predict({"x": x}, name="large", signature=f"s{i}")["y"] == 1 + i).all()
    # The graph's file, the matrix, and the matrix packed.
    assert server.resident_bytes() - before < 4 * (4 * width**2)


def test_signatures_share_weights_and_memory_comes_back(serve, tmp_path):
    size = 48 << 20

    def build():
        ids = tf1.placeholder("int32", [None])
        tables = [tf.constant(np.full(size // 16, i, "float32").cumsum()) for i in range(1, 5)]
        y = sum(tf.gather(table, ids) for table in tables)
        return {f"s{i}": ({"ids": ids}, {"y": y + i}) for i in range(4)}

    small = save_adder(tmp_path / "small/1", 1).parent
    large = save_model(tmp_path / "large/1", build).parent
    server = serve(model_base_path=small, allow_grpc_config_reload=True)
    assert added(server) == 1
    before = server.resident_bytes()
    reload(server, model_config(default=small, large=large))
    for i in range(4):
        assert server.predict({"ids": [0]}, name="large", signature=f"s{i}")["y"] == 10 + i
    assert 0.9 * size < server.resident_bytes() - before < 1.5 * size
    reload(server, model_config(default=small))
    wait_for_states(server, {1: "END"}, "large")
    assert server.resident_bytes() - before < 0.15 * size
