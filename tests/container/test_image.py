"""The image that tools/chroot_image.py built in $IMAGE. See `make test-container`."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from serving.harness import (
    DEMO,
    PATIENCE,
    ROOT,
    Server,
    endless,
    listening_addresses,
    model_config,
    predict_request,
    save_adder,
    save_model,
    tf1,
    write,
)

IMAGE = Path(os.environ["IMAGE"])
RUN = [sys.executable, ROOT / "tools/chroot_image.py", IMAGE, "run"]
USER = 10001
# The server does not own these files, so it would wait for them to stay unchanged.
AT_ONCE = "--file_system_quiet_seconds=0"


@pytest.fixture(scope="session", autouse=True)
def _only_loopback():
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    links = json.loads(subprocess.check_output(["ip", "-json", "link", "show", "up"]))
    names = [link["ifname"] for link in links if link]
    assert names == ["lo"], "the image listens on all addresses, so run this under `unshare --net`"


@pytest.fixture
def models(tmp_path):
    tmp_path.chmod(0o755)
    return tmp_path


class Container(Server):
    """With no flags but the given ones. `process` is what waits for its first process."""

    def __init__(self, models, *arguments, options=(), ports=(8500, 8501), wait=True):
        self._command = [*RUN, f"--models={models}", *options, "--", *arguments]
        super().__init__(port=ports[0], rest_api_port=ports[1], wait=wait)

    def command(self, *_):
        return self._command

    @property
    def first_process(self):
        return int(subprocess.check_output(["pgrep", "--parent", str(self.process.pid)]))

    def stop(self):
        if self.process.poll() is None:
            os.kill(self.first_process, signal.SIGTERM)
        return self.process.wait(PATIENCE)


def in_image(script):
    return subprocess.check_output([*RUN, "--entrypoint=sh", "--", "-ec", script], text=True)


def test_the_defaults(models):
    save_adder(models / "model/1", 1)
    with Container(models, AT_ONCE) as server:
        assert json.loads((IMAGE / "image.json").read_text())["ports"] == [8500, 8501]
        assert listening_addresses(8500) == listening_addresses(8501) == ["0.0.0.0"]
        assert server.predict({"x": [1.0]}, name="model")["y"] == 2
        process = Path(f"/proc/{server.first_process}")
        lines = (process / "status").read_text().splitlines()
        status = {name: values for name, *values in map(str.split, lines)}
        assert (status["Name:"], status["NSpid:"][-1]) == (["fuseline-server"], "1")
        assert status["Uid:"] == status["Gid:"] == [str(USER)] * 4
        assert int(status["CapEff:"][0], 16) == 0
        for folder in ("tmp", "models"):
            assert os.statvfs(process / "root" / folder).f_flag & os.ST_RDONLY
        assert server.stop() == 0
        assert server.log.endswith("info: stopped\n")


def test_the_variables_name_the_model(models):
    (models / "all/demo").mkdir(parents=True)
    subprocess.run(["cp", "-r", "--no-preserve=mode", DEMO, models / "all/demo/1"], check=True)
    options = ["--env=MODEL_NAME=demo", "--env=MODEL_BASE_PATH=/models/all"]
    with Container(models, "--file_system_quiet_seconds=2", options=options) as server:
        _, reply = server.rest("/v1/models/demo:predict", {"instances": [["Oslo", "to", "Rome"]]})
        assert reply["predictions"][0]["tags"] == ["FROM", "-", "TO"]


def test_further_arguments_reach_the_server(models):
    save_adder(models / "adder/1", 2)
    write(models / "config", model_config(default="/models/adder"))
    flags = ["--model_config_file=/models/config", "--enable_batching", "--port=9000", AT_ONCE]
    with Container(models, *flags, ports=(9000, 8501)) as server:
        assert listening_addresses(8500) == []
        assert server.predict({"x": [1.0]})["y"] == 3


def test_a_manifest_may_name_tensorflow_servings_program(models):
    save_adder(models / "1", 3)
    options = ["--entrypoint=/usr/bin/tensorflow_model_server"]
    with Container(models, "--model_base_path=/models", AT_ONCE, options=options) as server:
        assert listening_addresses(8500) == ["0.0.0.0"]
        assert server.predict({"x": [1.0]})["y"] == 4


def test_a_second_signal_ends_the_first_process(models):
    def build():
        x = tf1.placeholder("float32", [None])
        return {"serving_default": ({"x": x}, {"y": endless(x)})}

    save_model(models / "model/1", build)
    with Container(models, "--drain_timeout_seconds=600", AT_ONCE) as server:
        call = server.prediction.Predict.future(predict_request({"x": [1.0]}, name="model"))
        server.states("model")  # On the same connection, so the call above has arrived.
        os.kill(server.first_process, signal.SIGINT)
        server.wait_for_log("draining")
        assert server.stop() == 128 + signal.SIGTERM
        assert call.code().name in ("UNAVAILABLE", "CANCELLED")


@pytest.mark.parametrize("closed", ["model", "model/1", "model/1/saved_model.pb"])
def test_the_log_names_what_the_user_may_not_read(models, closed):
    save_adder(models / "model/1", 1)
    (models / closed).chmod(0o700)
    with Container(models, AT_ONCE, wait=False) as server:
        server.wait_for_log("ermission denied")
        assert f"/models/{closed}" in server.log.splitlines()[-1]


def test_it_holds_the_command_and_the_licences_and_no_compiler():
    assert in_image("fuseline --version").startswith("fuseline ")
    assert in_image("which c++ cmake python3 || true") == ""
    assert "HDF" in in_image("cat /usr/share/doc/fuseline/licenses/libhdf5")
    assert "Apache" in in_image("cat /usr/share/doc/libgrpc29/copyright")
