"""Flags, the log, metrics and the drain."""

import re
import signal
import socket
import subprocess
import tempfile

import numpy as np
import pytest
import tensorflow as tf
from serving.harness import (
    PATIENCE,
    PROGRAM,
    ROOT,
    batches_of,
    listening_addresses,
    model_config,
    predict_request,
    refused,
    save_adder,
    save_model,
    wait_until,
    write,
)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return save_adder(tmp_path_factory.mktemp("adder") / "1", 1).parent


def run_program(*arguments):
    return subprocess.run([PROGRAM, *arguments], capture_output=True, text=True, timeout=PATIENCE)


@pytest.mark.parametrize("host", [None, "127.0.0.2"])
def test_it_listens_where_its_first_line_says(base, serve, host):
    server = serve(model_base_path=base, **({"host": host} if host else {}))
    host = host or "127.0.0.1"
    assert f"will listen on {host}" in server.log.splitlines()[0]
    assert listening_addresses(server.port) == listening_addresses(server.rest_port) == [host]
    for line in server.log.splitlines():
        assert re.match(r"\d{4}-\d\d-\d\dT[\d:.]+Z info: \w", line)


def test_flags_that_mean_nothing_are_accepted_with_a_notice(base, serve):
    server = serve(
        "--model_config_file=",
        "--enable_profiler=false",
        "--xla_cpu_compilation_enabled",
        "--modle_name=typo",
        "--model_name=first",
        "--model_name=default",
        model_base_path=base,
        per_process_gpu_memory_fraction=0.5,
        enable_batching="false",
        tensorflow_intra_op_parallelism=-1,
        file_system_poll_wait_seconds=2**31 - 1,
        rest_api_timeout_in_ms=0,
        grpc_channel_arguments="grpc.max_connection_age_ms=60000,grpc.primary_user_agent=x",
    )
    assert server.predict({"x": [1.0]})["y"] == 2
    assert server.log.count("has no effect") == 3
    assert "warning: --modle_name is unknown" in server.log


@pytest.mark.parametrize(
    ("argument", "text"),
    [
        ("--port=abc", "--port: expected a whole number"),
        ("--port=70000", "65535"),
        ("--limits=memory=1", "no limit 'memory'"),
        ("--enable_batching=perhaps", "--enable_batching"),
        ("--batching_parameters_file=x", "needs --enable_batching"),
        ("--use_alts_credentials", "not supported"),
        ("--rest_api_port=8500", "must differ"),
    ],
)
def test_bad_usage(argument, text, tmp_path):
    done = run_program(f"--model_base_path={tmp_path}", argument)
    assert done.returncode == 2
    assert text in done.stderr


def test_help_and_version():
    assert run_program("--version").stdout.startswith("fuseline-server ")
    assert "--model_base_path or --model_config_file" in run_program().stderr
    docs = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("serving", "rest"))
    flags = set(re.findall(r"--\w+", run_program("--help").stdout)) - {"--help", "--version"}
    assert len(flags) > 30
    assert {flag for flag in flags if flag not in docs} == set()


@pytest.mark.parametrize(
    ("flag", "contents", "text"),
    [
        ("model_config_file", None, "cannot be opened"),
        ("model_config_file", "model_config_list {\n  confg {} }", 'no field named "confg"'),
        ("batching_parameters_file", "max_batch_size { value: 0 }", "max_batch_size"),
        ("monitoring_config_file", "prometheus", "line 1"),
        ("ssl_config_file", 'server_key: "/a/path"', "PEM"),
    ],
)
def test_a_bad_file_stops_it(base, serve, tmp_path, flag, contents, text):
    if contents:
        write(tmp_path / "file", contents)
    flags = {flag: tmp_path / "file"}
    server = serve(model_base_path=base, enable_batching=True, wait=False, **flags)
    assert server.process.wait(PATIENCE) == 1
    assert f"cannot serve: {tmp_path}/file: " in server.log
    assert text in server.log


@pytest.mark.parametrize("flag", ["port", "rest_api_port"])
def test_a_port_that_is_taken_stops_it(base, serve, flag):
    first = serve(model_base_path=base)
    second = serve(model_base_path=base, wait=False, **{flag: first.port})
    assert second.process.wait(PATIENCE) == 1
    assert "already in use" in second.log


def test_a_unix_socket_is_taken_over_only_from_a_dead_server(base, serve):
    with tempfile.TemporaryDirectory() as folder:  # pytest's own are too long for a socket.
        flags = {"model_base_path": base, "grpc_socket_path": f"{folder}/socket"}
        with socket.socket(socket.AF_UNIX) as dead:
            dead.bind(flags["grpc_socket_path"])
        serve(**flags)
        second = serve(wait=False, **flags)
        assert second.process.wait(PATIENCE) == 1
        assert "already in use" in second.log
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(flags["grpc_socket_path"])


@pytest.mark.parametrize("number", [-(2**31), -1, 2**31 - 1])
def test_numbers_that_tensorflow_serving_takes_are_taken(base, serve, tmp_path, number):
    flags = ["file_system_poll_wait_seconds", "model_config_file_poll_wait_seconds"]
    flags += ["max_num_load_retries", "num_request_iterations_for_warmup", "rest_api_timeout_in_ms"]
    fields = ["max_batch_size", "max_enqueued_batches", "num_batch_threads"]
    batching = " ".join(f"{field} {{ value: {2**63 - 1} }}" for field in fields)
    server = serve(
        model_base_path=base,
        load_retry_interval_micros=2**63 - 1,
        enable_batching=True,
        batching_parameters_file=write(tmp_path / "batching", batching),
        **dict.fromkeys(flags, number),
    )
    assert server.rest("/v1/models/default:predict", {"instances": [1]})[1] == {"predictions": [2]}


def test_metrics(base, serve, tmp_path):
    server = serve(
        model_config_file=write(tmp_path / "models", model_config(m=base, **{r"a\"\nb": base})),
        monitoring_config_file=write(
            tmp_path / "metrics", 'prometheus_config { enable: true path: "/metrics" }'
        ),
    )
    for name in ("m", "m", 'a"\nb'):
        server.predict({"x": [1.0]}, name=name)
    server.rest("/v1/models/m:predict", {"instances": [1]})
    with refused("INVALID_ARGUMENT"):
        server.predict({}, name="m")
    with refused("NOT_FOUND"):
        server.predict({}, name='forged"} 1\n')

    status, page = server.rest("/metrics")
    assert status == 200 and "forged" not in page
    lines = [line.removeprefix(":tensorflow:serving:") for line in page.splitlines()]
    samples = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    over_grpc = 'model_name="m",API="Predict",entrypoint="GRPC"'
    assert {
        'request_count{model_name="m",status="OK"}': "3",
        'request_count{model_name="m",status="INVALID_ARGUMENT"}': "1",
        'request_count{model_name="",status="NOT_FOUND"}': "1",
        r'request_count{model_name="a\"\nb",status="OK"}': "1",
        f"request_latency_count{{{over_grpc}}}": "2",
        f'request_latency_bucket{{{over_grpc},le="+Inf"}}': "2",
        'request_latency_count{model_name="m",API="predict",entrypoint="REST"}': "1",
        'runtime_latency_count{model_name="m",API="Predict",runtime="Fuseline"}': "3",
        ':fuseline:serving:load_count{model_name="m",status="OK"}': "1",
    }.items() <= samples.items()


def test_a_drain_finishes_the_requests_under_way(base, serve, tmp_path):
    server = serve(model_base_path=base, **batches_of(2, tmp_path))
    with socket.create_connection(("127.0.0.1", server.rest_port), PATIENCE) as rest:
        body, replies = b'{"instances": [2]}', rest.makefile("rb")
        head = b"POST /v1/models/default:predict HTTP/1.1\r\nExpect: 100-continue\r\n"
        rest.sendall(head + b"Content-Length: %d\r\n\r\n" % len(body))
        assert b"100 Continue" in replies.readline()
        call = server.prediction.Predict.future(predict_request({"x": [1.0]}), PATIENCE)
        server.states()  # On the same connection, so the call above has arrived.
        server.process.send_signal(signal.SIGTERM)
        wait_until(lambda: not any(map(listening_addresses, [server.port, server.rest_port])))
        assert not call.done()
        rest.sendall(body)  # Fills the batch.
        assert call.result().outputs["y"].float_val == [2]
        assert b"[3.0]" in replies.read()
        replies.close()
    assert server.process.wait(PATIENCE) == 0
    assert server.log.endswith("info: stopped\n")


@pytest.mark.parametrize("is_signalled_again", [False, True])
def test_a_drain_ends_at_its_limit_or_a_second_signal(serve, tmp_path, is_signalled_again):
    def build():
        n = tf.compat.v1.placeholder("int64", [])
        endless = tf.while_loop(lambda i: tf.not_equal(i, n), lambda i: [i * 3 % 7 + 1], [n * 0])
        return {"serving_default": ({"n": n}, {"y": endless[0]})}

    save_model(tmp_path / "1", build)
    server = serve(
        model_base_path=tmp_path, drain_timeout_seconds=600 if is_signalled_again else 0.2
    )
    call = server.prediction.Predict.future(predict_request({"n": np.int64(-1)}))
    server.states()
    if is_signalled_again:
        server.process.send_signal(signal.SIGINT)
        server.wait_for_log("draining")
    assert server.stop() == (128 + signal.SIGTERM if is_signalled_again else 0)
    assert call.code().name in ("UNAVAILABLE", "CANCELLED")


def test_it_stops_while_it_waits_for_a_model(serve, tmp_path):
    server = serve(model_base_path=save_adder(tmp_path / "model", 1), wait=False)
    server.wait_for_log("is itself a SavedModel")
    assert server.stop() == 0
