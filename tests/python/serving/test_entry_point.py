"""The container's entry point, outside a container. tests/container has it inside its image."""

import os
import subprocess
from pathlib import Path

import pytest
from serving.harness import PROGRAM, ROOT, listening_addresses, model_config, save_adder, write

ENTRY_POINT = ROOT / "container/tf_serving_entrypoint.sh"


@pytest.fixture
def models(tmp_path, monkeypatch):
    folders = [ENTRY_POINT.parent, Path(PROGRAM).parent]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)), prepend=os.pathsep)
    monkeypatch.setenv("MODEL_BASE_PATH", str(tmp_path / "my models"))
    monkeypatch.setenv("MODEL_NAME", "adder")
    return tmp_path / "my models"


def test_its_own_flags(models, tmp_path, monkeypatch):
    write(tmp_path / "fuseline-server", '#!/bin/sh\nprintf "%s\\n" "$@"').chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert subprocess.check_output([ENTRY_POINT, "--a=b *"], text=True).splitlines() == [
        "--host=0.0.0.0",
        "--port=8500",
        "--rest_api_port=8501",
        "--model_name=adder",
        f"--model_base_path={models}/adder",
        "--a=b *",
    ]


def test_later_flags_override_them_and_sigterm_reaches_the_server(serve, models):
    save_adder(models / "adder/1", 1)
    server = serve(program=ENTRY_POINT, host="127.0.0.1")
    assert listening_addresses(server.port) == ["127.0.0.1"]
    assert server.predict({"x": [1.0]}, name="adder")["y"] == 2
    assert server.rest("/v1/models/adder:predict", {"instances": [2]})[1] == {"predictions": [3]}
    assert server.stop() == 0


def test_a_config_file_takes_the_place_of_the_variables(serve, models, tmp_path):
    config = write(tmp_path / "config", model_config(other=save_adder(tmp_path / "1", 5).parent))
    server = serve(program=ENTRY_POINT, host="127.0.0.1", model_config_file=config)
    assert server.predict({"x": [1.0]}, name="other")["y"] == 6
