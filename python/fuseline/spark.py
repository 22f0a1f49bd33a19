"""Scoring Spark DataFrames. The driver and the workers need Fuseline, PySpark and pyarrow."""

import functools
import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from fuseline._origin import Origin
from fuseline._tables import Prediction, check_distinct
from fuseline.errors import InvalidArgumentError
from fuseline.model import Model, _names, _Path, load

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

__all__ = ["predict"]


def predict(
    df: "DataFrame",
    model_path: _Path,
    outputs: Iterable[str] | None = None,
    *,
    keep: Iterable[str] | None = None,
    **load_options: Any,
) -> "DataFrame":
    """Returns `df` with a column for each output, computed lazily on the workers.

    Columns are matched as in `Model.predict`, and the driver checks their names at once. Each
    worker process loads the model once, and only the version that the driver finds now.

    Args:
        df: a Spark DataFrame.
        model_path: as for `load`. The driver and every worker must find the model at this path.
        outputs: the keys to compute; by default, all. For a graph file, names like "y:0".
        keep: the columns of `df` to carry into the result; by default, all.
        load_options: those of `load`, such as `signature`. `threads` is spark.task.cpus by default.
    """
    from pyspark.sql.types import StructField, StructType

    wanted = None if outputs is None else _names(outputs)
    names_tensors = os.path.isfile(model_path) and all(":" in key for key in wanted or [])
    if names_tensors or load_options.get("inputs") is not None:
        load_options["outputs"] = wanted
    model = load(model_path, **load_options)
    names = df.columns
    chosen = [] if keep is None else _names(keep)
    model._origin.expect_file()
    scorer = Prediction(model._core, 1, wanted, chosen).scorer_for(names)
    if note := scorer.note():
        warnings.warn(note, stacklevel=2)

    # Only what is read or kept travels, and under its position: names may repeat, or hold dots.
    read = [position for position, *_ in scorer.sources()]
    kept = list(range(len(names))) if keep is None else list(map(names.index, chosen))
    check_distinct([names[position] for position in kept], scorer.result_columns())
    sent = df.toDF(*map(_alias, range(len(names)))).select(*map(_alias, sorted({*read, *kept})))
    task = _Task(
        origin=model._origin,
        outputs=wanted,
        read={_alias(position): names[position] for position in read},
        kept=list(map(_alias, kept)),
    )

    answers = task.answers(model, _sample(sent, model)).schema
    fields = [sent.schema[alias] for alias in task.kept]
    fields += [StructField(f"out{i}", _types(field.type)[1]) for i, field in enumerate(answers)]
    scored = sent.mapInArrow(functools.partial(task.run, answers), StructType(fields))
    return scored.toDF(*(names[position] for position in kept), *answers.names)


@dataclass(frozen=True)
class _Task:
    """What a worker does with one partition."""

    origin: Origin
    outputs: list[str] | None
    read: dict[str, str]  # The name behind each alias.
    kept: list[str]

    def run(self, promised: Any, batches: Iterable[Any]) -> Iterator[Any]:
        import pyarrow
        from pyspark import TaskContext

        context = TaskContext.get()
        cpus = max(int(context.cpus()), 1) if context else 1
        model = _worker_model(replace(self.origin, threads=self.origin.threads or cpus))
        for batch in batches:
            columns = list(map(batch.column, self.kept))
            fields = list(map(batch.field, self.kept))
            for i, answer in enumerate(self.answers(model, batch).columns):
                columns.append(_as_promised(answer, promised[i]))
                fields.append(pyarrow.field(f"out{i}", columns[-1].type))
            yield pyarrow.record_batch(columns, schema=pyarrow.schema(fields))

    def answers(self, model: Model, batch: Any) -> Any:
        prediction = Prediction(model._core, model._origin.threads, self.outputs, [])
        scorer = prediction.scorer_for(list(self.read.values()))
        return prediction.score_arrow(scorer, batch.select(list(self.read)))


@functools.lru_cache(maxsize=4)
def _worker_model(origin: Origin) -> Model:
    """Spark reuses its Python workers, from task to task and from job to job."""
    return Model(origin.load_again(), origin)


def _alias(position: int) -> str:
    return f"in{position}"


def _sample(sent: "DataFrame", model: Model) -> Any:
    """Rows that show the type of each output: none, where the signature tells."""
    import pyarrow

    shapes = [spec.shape for spec in model.outputs.values()]
    is_declared = all(shape is not None and shape[:1] in [(), (None,), (1,)] for shape in shapes)
    if is_declared or sent.isStreaming:
        return pyarrow.table({alias: pyarrow.nulls(0) for alias in sent.columns})
    return sent.limit(1).toArrow()


def _types(arrow_type: Any) -> tuple[Any, Any]:
    """The nearest type that Spark has, in Arrow's terms and in its own."""
    import pyarrow as pa
    from pyspark.sql import types

    if pa.types.is_large_list(arrow_type):
        item, spark_item = _types(arrow_type.value_type)
        return pa.list_(item), types.ArrayType(spark_item)
    nearest = [
        (pa.bool_(), types.BooleanType(), []),
        (pa.int8(), types.ByteType(), []),
        (pa.int16(), types.ShortType(), [pa.uint8()]),
        (pa.int32(), types.IntegerType(), [pa.uint16()]),
        (pa.int64(), types.LongType(), [pa.uint32()]),
        (pa.decimal128(20), types.DecimalType(20), [pa.uint64()]),
        (pa.float32(), types.FloatType(), []),
        (pa.float64(), types.DoubleType(), []),
        (pa.string(), types.StringType(), [pa.large_string(), pa.large_binary()]),
    ]
    return next((own, spark) for own, spark, others in nearest if arrow_type in [own, *others])


def _as_promised(answer: Any, promised: Any) -> Any:
    arrow_type, spark_type = _types(promised.type)
    if (found := _types(answer.type)[1]) != spark_type:
        raise InvalidArgumentError(
            f"output '{promised.name}': expected {spark_type.simpleString()}, found "
            f"{found.simpleString()}; Spark needs an output to have one row for each input row"
        )
    # Unchecked, so that a string keeps bytes that are not UTF-8, as Spark's strings can.
    return answer.cast(arrow_type, safe=False)
