"""A traced function is saved, served in batches, and scores files."""

import json

import fuseline
import numpy as np
import tensorflow as tf
from commands import command
from oracle import assert_same
from serving.harness import PATIENCE, Server, batches_of, predict_request

TABLE = np.random.default_rng(0).normal(size=(16, 4)).astype("float32")


def saved(function, spec, folder):
    (folder / "1").mkdir(parents=True)
    fuseline.function(function, [spec]).model.save(folder / "1/model.fuseline")
    return folder


def test_text_is_served_in_batches(tmp_path):
    inner = saved(lambda x: fuseline.tanh(x @ TABLE[:4]), fuseline.TensorSpec([None, 4]), tmp_path)
    head = fuseline.load(inner / "1/model.fuseline")

    def score(text):
        words = fuseline.strings.split(fuseline.strings.strip(text))
        rows = fuseline.gather(TABLE, fuseline.strings.to_hash_bucket_fast(words, 16))
        weights = fuseline.nn.softmax(fuseline.reduce_sum(rows, 2))
        pooled = fuseline.reduce_sum(rows * fuseline.expand_dims(weights, 2), 1)
        return head.run({"x": pooled})

    folder = saved(score, fuseline.TensorSpec([None], "string"), tmp_path / "model")
    requests = [[" Oslo to Rome", "from Lisbon"], ["to Paris by train"]]
    with Server(model_base_path=folder, **batches_of(3, tmp_path)) as server:
        assert "is not batched" not in server.log
        send = server.prediction.Predict.future
        calls = [send(predict_request({"text": text}), PATIENCE) for text in requests]
        for text, call in zip(requests, calls, strict=True):
            for key, want in score(text).items():
                assert_same(tf.make_ndarray(call.result().outputs[key]), np.asarray(want))


def test_ragged_arguments_are_scored_from_a_file(tmp_path):
    def pool(ids):
        return {"y": fuseline.nn.safe_embedding_lookup_sparse(TABLE, ids, combiner="sum")}

    folder = saved(pool, fuseline.RaggedTensorSpec([None, None], "int64"), tmp_path)
    rows = '{"ids": [1, 2]}\n{"ids": []}\n'
    lines = command("run", folder / "1/model.fuseline", "--input", "-", stdin=rows).splitlines()
    found = np.float32([json.loads(line)["y"] for line in lines])
    assert_same(found, np.float32([TABLE[1] + TABLE[2], [0] * 4]))
