"""Models from today's libraries, where the shared cases are beside the checkout."""

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from serving.cases import CONFORMANCE, read_case, saved_model_of
from serving.test_batching import batches, batching_flags, send_together

# Its decibels have a floor under the loudest value of the whole batch.
MIXES_ROWS = {"modern_keras3_streaming_mel"}


@pytest.mark.parametrize(
    "folder", sorted(CONFORMANCE.glob("wider/modern_*")), ids=lambda folder: folder.name
)
def test_rows_sent_apart_run_as_one_batch(serve, folder, tmp_path):
    case, runs = read_case(folder)
    model = fuseline.load(saved_model_of(folder), **case["load"])
    if model.stateful:
        pytest.skip("each client has state of its own")
    inputs = max(
        (run["inputs"] for run in runs if "outputs" in run),
        key=lambda inputs: len(next(iter(inputs.values()))),
    )
    rows = len(next(iter(inputs.values())))
    requests = [{key: array[i : i + 1] for key, array in inputs.items()} for i in range(rows)]
    answers = [model.run(request) for request in requests]
    if any(len({answer[key].shape for answer in answers}) > 1 for key in answers[0]):
        pytest.skip("an output is as long as the longest row, so no two requests may share it")
    (tmp_path / "base").mkdir()
    (tmp_path / "base/1").symlink_to(saved_model_of(folder))
    parameters = f"max_batch_size {{ value: {rows} }} batch_timeout_micros {{ value: 600000000 }}"
    server = serve(model_base_path=tmp_path / "base", **batching_flags(tmp_path, parameters))

    calls = send_together(server, requests, signature=case["load"]["signature"])
    for answer, call in zip(answers, calls, strict=True):
        for key, alone in answer.items():
            batched = tf.make_ndarray(call.result().outputs[key])
            if alone.dtype.kind == "f":
                np.testing.assert_allclose(batched, alone, rtol=1e-5, atol=1e-6, strict=True)
            else:
                np.testing.assert_array_equal(batched, alone)
    assert batches(server).tolist() == ([0, 0] if folder.name in MIXES_ROWS else [1, rows])
