"""fuseline.spark.predict, on a cluster of two executor processes on this machine."""

import os
import re
import shutil
import sys
from pathlib import Path

import fuseline
import numpy as np
import pyarrow as pa
import pyspark
import pytest
import tensorflow as tf
from fuseline.errors import InvalidArgumentError
from oracle import tf1
from pyspark.errors import PythonException
from pyspark.sql import SparkSession

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")

ROOT = Path(__file__).parents[3]
QUICK_START = (
    "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC "
    "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
)
SETTINGS = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.extraJavaOptions": QUICK_START,
    "spark.executor.extraJavaOptions": QUICK_START,
    "spark.executor.memory": "512m",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.task.maxFailures": "1",
    "spark.scheduler.minRegisteredResourcesRatio": "1",
    "spark.scheduler.maxRegisteredResourcesWaitingTime": "300s",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "4",
}


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    # The workers write under Spark's home, so it gets one of its own. Without the archive of
    # PySpark in it, they import the installed package, which is compiled already.
    home = tmp_path_factory.mktemp("spark")
    for part in ("bin", "jars"):
        (home / part).symlink_to(Path(pyspark.__file__).parent / part)
    (home / "RELEASE").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", str(home))
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("PYTHONPATH", str(Path(fuseline.__file__).absolute().parents[1]))
        builder = SparkSession.builder.master("local-cluster[2,1,512]").config(map=SETTINGS)
        session = builder.config("spark.sql.warehouse.dir", home / "warehouse").getOrCreate()
    java = session.sparkContext._gateway.proc
    yield session
    session.stop()
    java.stdin.close()
    java.wait()


def test_taxi_trips_get_tensorflows_answers(taxi, spark):
    trips = pa.table(taxi.columns)
    df = spark.createDataFrame(trips.append_column("id", [range(len(trips))]))
    scored = fuseline.spark.predict(df, taxi.path, keep="id", signature="predict")
    assert scored.columns[0] == "id" and "fare" not in scored.columns
    taxi.check(scored.toArrow().sort_by("id").to_pydict())


def test_workers_map_a_compiled_file(spark, tmp_path):
    path, specs = tmp_path / "model.fuseline", [fuseline.TensorSpec([None], fuseline.int64, "id")]
    table = list(range(0, 3000, 3))
    fuseline.function(lambda id: {"y": fuseline.gather(table, id)}, specs).model.save(path)
    scored = fuseline.spark.predict(spark.range(4, numPartitions=2), path, ["y"], mmap=True)
    assert dict(scored.collect()) == {i: 3 * i for i in range(4)}


def test_each_of_two_workers_loads_a_model_once_until_it_changes(spark, save, tmp_path):
    def scale_by(factor):
        def build():
            x = tf1.placeholder(tf.int64, [None])
            return {"id": x}, {"y": x * factor}

        shutil.rmtree(tmp_path / "model", ignore_errors=True)
        return save(build, tmp_path / "model")

    def loads_by_worker():
        def report(batches):
            list(batches)
            loads = fuseline.spark._worker_model.cache_info().misses
            yield pa.record_batch({"worker": [os.getpid()], "loads": [loads]})

        # A barrier stage runs on both executors at once.
        both = spark.range(2, numPartitions=2).mapInArrow(report, "worker long, loads long", True)
        return dict(both.collect())

    df = spark.range(60, numPartitions=6)
    before = loads_by_worker()
    path = scale_by(2)
    for _ in range(2):
        assert dict(fuseline.spark.predict(df, path).collect()) == {i: 2 * i for i in range(60)}
    assert len(before) == 2
    assert loads_by_worker() == {worker: loads + 1 for worker, loads in before.items()}
    assert dict(fuseline.spark.predict(df, scale_by(3)).collect()) == {i: 3 * i for i in range(60)}


def test_a_job_uses_the_version_that_the_driver_found(spark, save, tmp_path):
    def save_version(version, factor):
        def build():
            x = tf1.placeholder(tf.int64, [None])
            return {"id": x}, {"y": x * factor}

        shutil.rmtree(tmp_path / version, ignore_errors=True)
        save(build, tmp_path / version)

    df = spark.range(1, 3, numPartitions=2)
    save_version("1", 5)
    first = fuseline.spark.predict(df, tmp_path)
    save_version("2", 7)
    assert dict(first.collect()) == {1: 5, 2: 10}
    second = fuseline.spark.predict(df, tmp_path)
    save_version("2", 9)
    with pytest.raises(PythonException, match="this file has changed"):
        second.collect()


def test_the_workers_take_the_precision(spark, save):
    def build():
        ids, rng = tf1.placeholder(tf.int64, [None]), np.random.default_rng(0)
        table, kernel = rng.standard_normal((2, 64, 64), np.float32)
        return {"id": ids}, {"y": tf.gather(table, ids) @ kernel}

    path, options = save(build), {"precision": "int8", "table_precision": "float16"}
    found = dict(fuseline.spark.predict(spark.range(4, numPartitions=1), path, **options).collect())
    model = fuseline.load(path, **options)
    assert [each.format.name for each in model.weights] == ["float16", "int8"]
    assert found == dict(enumerate(model.run({"id": [0, 1, 2, 3]})["y"].tolist()))


def test_odd_names_and_types_that_spark_lacks(spark, save):
    def build():
        x, text = tf1.placeholder(tf.int64, None), tf1.placeholder(tf.string, [None])
        outputs = {"a.b": tf.cast(x, tf.uint64), "half": tf.cast(x, tf.float16), "raw": text}
        return {"x.y": x, "text": text}, outputs

    df = spark.sql("select array(1, 2) `x.y`, x'ff' text, 3 twin, date'2020-01-02' twin")
    scored = fuseline.spark.predict(df, save(build))
    assert scored.dtypes == [
        *df.dtypes,
        ("a.b", "array<decimal(20,0)>"),
        ("half", "array<float>"),
        ("raw", "string"),
    ]
    row = scored.withColumn("raw", scored.raw.cast("binary")).first()
    assert tuple(row) == (*df.first(), [1, 2], [1, 2], b"\xff")


def test_the_driver_checks_the_columns(spark):
    model = ROOT / "examples/demo/model"
    with pytest.raises(InvalidArgumentError, match="words"):
        fuseline.spark.predict(spark.sql("select array('a') wrds"), model)
    with pytest.raises(InvalidArgumentError, match="'tags' has the name of an output"):
        fuseline.spark.predict(spark.sql("select array('a') words, 1 tags"), model)
    with pytest.raises(TypeError, match=r"fuseline\.spark\.predict"):
        fuseline.load(model).predict(spark.range(1))


def test_the_example_in_the_docs(spark, monkeypatch):
    monkeypatch.chdir(ROOT)
    page = (ROOT / "docs/data-frames.md").read_text()
    namespace = {"fuseline": fuseline}
    exec(re.search(r"^def tag_requests.*?(?=^```)", page, re.DOTALL | re.MULTILINE)[0], namespace)
    rows = namespace["tag_requests"](spark).collect()
    assert [row.tags for row in rows] == [["FROM", "-", "TO"], ["-", "TO"]]
