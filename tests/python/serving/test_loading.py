"""When a version loads: beside other loads, after its writers, and once there is room."""

import resource
import shutil

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from serving.harness import (
    model_config,
    predict_request,
    save_adder,
    save_model,
    tf1,
    wait_until,
    write,
    write_warmup,
)
from tensorflow_serving.apis import model_management_pb2

POLLS = {"file_system_poll_wait_seconds": 0.02, "max_num_load_retries": 0}


@pytest.fixture(scope="module")
def copy_model(tmp_path_factory):
    """Copies a model that looks words up, and gives the path of the copy's vocabulary."""
    folder = tmp_path_factory.mktemp("lookup")
    vocabulary = write(folder / "words", "Oslo\nRome\n")
    with tf.Graph().as_default(), tf1.Session() as session:
        words = tf1.placeholder("string", [None])
        lines = tf.lookup.TextFileInitializer(str(vocabulary), "string", -2, "int64", -1)
        ids = tf.lookup.StaticHashTable(lines, -1).lookup(words)
        tf1.saved_model.simple_save(
            session, str(folder / "model"), {"words": words}, {"ids": ids}, tf1.tables_initializer()
        )
    return lambda target: shutil.copytree(folder / "model", target) / "assets/words"


def has_whole_vocabulary(server):
    return server.predict({"words": ["Oslo", "Rome"]})["ids"].tolist() == [0, 1]


class StalledCopy:
    """Writes a file's own bytes over it, and stalls after the first few."""

    def __init__(self, path):
        self._bytes = path.read_bytes()
        self._file = path.open("wb", buffering=0)
        self._file.write(self._bytes[:3])

    def finish(self):
        with self._file:
            self._file.write(self._bytes[3:])


def test_a_served_version_outlasts_a_stalled_copy_over_it(serve, copy_model, tmp_path):
    vocabulary = copy_model(tmp_path / "1")
    server = serve(model_base_path=tmp_path, **POLLS)
    copy = StalledCopy(vocabulary)
    server.wait_for_log(f"{vocabulary} is open for writing")
    assert has_whole_vocabulary(server) and server.log.count("available after") == 1
    copy.finish()
    server.wait_for_log("available after", 2)
    assert has_whole_vocabulary(server)


def test_a_new_version_waits_for_a_stalled_copy(serve, copy_model, tmp_path):
    copy_model(tmp_path / "1")
    copy = StalledCopy(copy_model(tmp_path / "2"))
    server = serve(model_base_path=tmp_path, **POLLS)
    assert server.states() == {2: "START", 1: "AVAILABLE"}
    (waiting,) = server.rest("/v1/models/default/versions/2")[1]["model_version_status"]
    assert "is open for writing" in waiting["status"]["error_message"]
    copy.finish()
    wait_until(lambda: server.states() == {2: "AVAILABLE", 1: "END"})
    assert has_whole_vocabulary(server)


@pytest.mark.parametrize("place", ["in the folder", "behind a link", "in asset_dirs"])
def test_start_up_waits_for_a_stalled_copy(serve, copy_model, tmp_path, place):
    vocabulary, shared = copy_model(tmp_path / "base/1"), tmp_path / "shared"
    shared.mkdir()
    path = vocabulary if place == "in the folder" else vocabulary.rename(shared / vocabulary.name)
    if place == "behind a link":
        vocabulary.symlink_to(path)
    copy = StalledCopy(path)
    server = serve(model_base_path=tmp_path / "base", asset_dirs=shared, wait=False, **POLLS)
    server.wait_for_log("waiting, because")
    assert "available after" not in server.log
    copy.finish()
    server.wait_for_log("ready on")
    assert has_whole_vocabulary(server)


def test_files_must_rest_where_their_writers_cannot_be_seen(serve, tmp_path):
    save_adder(tmp_path / "1", 1)
    patient = serve(model_base_path=tmp_path, file_system_quiet_seconds=3600, **POLLS)
    draft = save_adder(tmp_path / "draft", 2)
    (draft / "note").symlink_to("/proc/version")  # Like NFS, it is not known to keep leases.
    draft.rename(tmp_path / "2")
    patient.wait_for_log("must stay unchanged for --file_system_quiet_seconds")
    hasty = serve(model_base_path=tmp_path, file_system_quiet_seconds=0.5, **POLLS)
    assert hasty.states()[2] == "AVAILABLE"
    assert patient.states() == {2: "START", 1: "AVAILABLE"}


def save_endless_warm_up(folder):
    def build():
        n = tf1.placeholder("int64", [])
        endless = tf.while_loop(lambda i: tf.not_equal(i, n), lambda i: [i * 3 % 7 + 1], [n * 0])
        return {"serving_default": ({"n": n}, {"y": endless[0]})}

    draft = save_model(folder.with_name("staged"), build)
    write_warmup(draft, [{"predict_log": {"request": predict_request({"n": np.int64(-1)})}}])
    draft.rename(folder)


def test_slow_loads_hold_up_no_other_model_and_end_when_they_are_not_wanted(serve, tmp_path):
    slow, other, config = tmp_path / "slow", tmp_path / "other", tmp_path / "config"
    for folder in (slow / "1", other / "1", other / "2"):
        save_adder(folder, int(folder.name))
    models = dict.fromkeys("abc", slow) | {"other": other}
    server = serve(
        model_config_file=write(config, model_config(**models)),
        model_config_file_poll_wait_seconds=0.02,
        **POLLS,
    )
    save_endless_warm_up(slow / "2")
    for name in "abc":
        server.wait_for_log(f"'{name}' version 2: loading")
    (other / "2").rename(other / "bad")
    wait_until(lambda: server.states("other") == {2: "END", 1: "AVAILABLE"})
    assert server.states("a") == {2: "LOADING", 1: "AVAILABLE"}

    write(config, model_config(a=slow, b=slow))
    server.wait_for_log("'c' version 2: cancelled the load")
    (slow / "2").rename(slow / "bad")
    server.wait_for_log("cancelled the load", 3)
    assert server.states("a") == {2: "END", 1: "AVAILABLE"}
    assert "failed to load" not in server.log


def test_a_cancelled_reload_gives_up_its_thread(serve, tmp_path):
    quick = save_adder(tmp_path / "quick/1", 1).parent
    save_endless_warm_up(tmp_path / "slow/1")
    server = serve(model_base_path=quick, allow_grpc_config_reload=True, grpc_max_threads=1)
    request = model_management_pb2.ReloadConfigRequest()
    text_format.Parse(model_config(default=quick, slow=tmp_path / "slow"), request.config)
    reload = server.models.HandleReloadConfigRequest.future(request)
    server.wait_for_log("'slow' version 1: loading")
    reload.cancel()
    assert server.predict({"x": [1.0]})["y"] == 2


def test_a_signal_does_not_wait_for_a_load(serve, tmp_path):
    save_endless_warm_up(tmp_path / "base/1")
    server = serve(model_base_path=tmp_path / "base", wait=False)
    server.wait_for_log("version 1: loading")
    assert server.stop() == 0
    assert "failed to load" not in server.log


def test_a_lack_of_descriptors_only_puts_a_load_off(serve, tmp_path):
    save_adder(tmp_path / "1", 1)
    server = serve(model_base_path=tmp_path, **POLLS)
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    server.wait_for_log("Too many open files")
    save_adder(tmp_path / "2", 2)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, limits)
    server.wait_for_log("version 2: available")
    assert server.log.count("version 1: loading") == 1
