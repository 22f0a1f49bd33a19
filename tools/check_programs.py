"""Checks that installed programs score a Keras file from Parquet, and serve it once compiled.

Usage: check_programs.py BIN_FOLDER [--no-server], in a scratch folder, with Keras and pyarrow.
"""

import argparse
import json
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

MODEL, ROWS, EXPECTED = Path("ranker.keras"), Path("rows.parquet"), Path("expected.npy")
START_SECONDS = 60


def save_model_and_rows() -> None:
    import keras

    keras.utils.set_random_seed(0)
    items = keras.Input([3], dtype="int32", name="items")
    pooled = keras.layers.GlobalAveragePooling1D()(keras.layers.Embedding(50, 8)(items))
    model = keras.Model({"items": items}, {"score": keras.layers.Dense(1, name="score")(pooled)})
    model.save(MODEL)
    ids = np.random.default_rng(0).integers(50, size=(100, 3))
    pq.write_table(pa.table({"id": range(len(ids)), "items": ids.tolist()}), ROWS)
    np.save(EXPECTED, model({"items": ids})["score"])


def expect_keras_answers(scores: Any) -> None:
    np.testing.assert_allclose(scores, np.load(EXPECTED), rtol=1e-4, atol=1e-6)


def check_scoring(programs: Path) -> None:
    flags = ["--input", ROWS, "--keep", "id", "--output", "scores.parquet"]
    subprocess.run([programs / "fuseline", "run", MODEL, *flags], check=True)
    scores = pq.read_table("scores.parquet")
    np.testing.assert_array_equal(scores["id"], pq.read_table(ROWS)["id"])
    expect_keras_answers(scores["score"].to_pylist())


def free_ports() -> tuple[int, int]:
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return a.getsockname()[1], b.getsockname()[1]


def predictions_of(server: "subprocess.Popen[bytes]", port: int) -> Any:
    """Asks again until the server is ready."""
    url = f"http://127.0.0.1:{port}/v1/models/ranker:predict"
    body = json.dumps({"instances": pq.read_table(ROWS)["items"].to_pylist()}).encode()
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            with without_proxy.open(url, body, START_SECONDS) as response:
                return json.load(response)["predictions"]
        except urllib.error.URLError as error:
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"the server gave no answer: {error}\n{Path('server.log').read_text()}")
            time.sleep(0.1)


def check_serving(programs: Path) -> None:
    compiled = Path("served/1/ranker.fuseline").absolute()
    compiled.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run([programs / "fuseline", "compile", MODEL, "--output", compiled], check=True)
    grpc_port, rest_port = free_ports()
    flags = [f"--port={grpc_port}", f"--rest_api_port={rest_port}", "--model_name=ranker"]
    command = [programs / "fuseline-server", *flags, f"--model_base_path={compiled.parents[1]}"]
    with open("server.log", "wb") as log, subprocess.Popen(command, stderr=log) as server:
        try:
            expect_keras_answers(predictions_of(server, rest_port))
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path)
    parser.add_argument("--no-server", action="store_true", help="where it was not built")
    arguments = parser.parse_args()
    if not EXPECTED.exists():
        save_model_and_rows()
    check_scoring(arguments.programs)
    if not arguments.no_server:
        check_serving(arguments.programs)


if __name__ == "__main__":
    main()
