"""However many clients connect, the server can still load models and say how it is."""

import contextlib
import socket

import pytest
from serving.harness import PATIENCE, once_answered, save_adder, wait_until

HEALTH = "/grpc.health.v1.Health/Check"
SERVING = b"\x08\x01"


@pytest.mark.parametrize("full", [["port"], ["rest_port"], ["port", "rest_port"]], ids="+".join)
def test_connections_leave_files_for_loading_and_health_checks(serve, tmp_path, full):
    base = save_adder(tmp_path / "1", 1).parent
    server = serve(model_base_path=base, launcher=["prlimit", "--nofile=128:128"])
    with contextlib.ExitStack() as held:
        for port in [getattr(server, name) for name in full] * 150:
            held.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE))
        save_adder(base / "2", 2)
        server.wait_for_log("version 2: available")

        def is_healthy_over_rest():
            with contextlib.suppress(ConnectionError):
                return server.rest("/v1/models/default")[0] == 200

        def check_over_grpc():
            with server.connect() as channel:
                return channel.unary_unary(HEALTH)(b"", PATIENCE)

        wait_until(is_healthy_over_rest)
        assert once_answered(check_over_grpc) == SERVING
    assert "Too many open files" not in server.log
    assert once_answered(lambda: server.predict({"x": [1.0]}))["y"] == 3
