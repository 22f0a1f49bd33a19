"""A published model, with the answers that TensorFlow gave for it."""

import base64
import csv
import gzip
import io
import json

import numpy as np
import pytest
import tensorflow as tf
from commands import ROOT
from oracle import assert_same

CASE = ROOT.parent / "shared/conformance/cases/real_tfx_taxi"
pytestmark = pytest.mark.skipif(not CASE.exists(), reason="needs the conformance cases")


def trip_in(record):
    trip = {}
    for name, feature in tf.train.Example.FromString(record).features.feature.items():
        kind = feature.WhichOneof("kind")
        for value in getattr(feature, kind).value if kind else ():
            trip[name] = value.decode() if kind == "bytes_list" else value
    return trip


def as_csv(records, _):
    trips = [trip_in(record) for record in records]
    out = io.StringIO()
    writer = csv.DictWriter(out, sorted(set().union(*trips)))
    writer.writeheader()
    writer.writerows(trips)
    return out.getvalue()


def as_json_lines(records, _):
    return "".join(json.dumps(trip_in(record)) + "\n" for record in records)


def as_tfrecord(records, folder):
    with tf.io.TFRecordWriter(str(folder / "written"), "GZIP") as writer:
        for record in records:
            writer.write(record)
    return (folder / "written").read_bytes()


@pytest.mark.parametrize(
    ("name", "write"),
    [("trips.csv", as_csv), ("trips.jsonl", as_json_lines), ("trips.tfrecord.gz", as_tfrecord)],
)
def test_trips_get_tensorflows_answers(score, tmp_path, name, write):
    runs = json.loads(gzip.decompress((CASE / "runs.json.gz").read_bytes()))
    runs = [run for run in runs if "outputs" in run]
    records = [
        base64.b64decode(record["b64"]) if isinstance(record, dict) else record.encode()
        for run in runs
        for record in run["inputs"]["examples"]["data"]
    ]
    assert len(records) > 16
    flags = ["--signature", "predict", "--empty-rows", "score"]
    scored = score(write(records, tmp_path), *flags, name=name, model=CASE / "model")
    for key, first in runs[0]["outputs"].items():
        dtype = str if first["dtype"] == "string" else first["dtype"]
        data = [value for run in runs for value in run["outputs"][key]["data"]]
        want = np.array(data, dtype).reshape(len(records), -1)
        assert_same(np.array(scored.column(key), dtype), want)
