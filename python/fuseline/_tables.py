"""Hands pandas, Polars and Arrow tables to the engine, through Arrow's C interface.

None of these libraries is imported unless the caller's table needs it.
"""

import base64
import itertools
import json
import sys
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fuseline import _core
from fuseline._pandas_columns import arrow_column, pandas_frame
from fuseline.errors import InvalidArgumentError


@dataclass(frozen=True)
class Answers:
    """The engine's answers, for one library to take over."""

    capsules: tuple[object, object]

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self.capsules


@dataclass(frozen=True)
class Prediction:
    """One call of `Model.predict`."""

    model: _core.Model
    threads: int | None
    outputs: list[str] | None
    keep: list[Any]
    timeout: float | None = None
    stream: bool | str = False
    context: Mapping[str, Any] | None = None
    group_by: str | None = None

    def of(self, table: Any) -> Any:
        if _is_instance(table, "pandas", "DataFrame"):
            return self._of_pandas(table)
        if _is_instance(table, "polars", "DataFrame"):
            return self._of_polars(table)
        if _is_instance(table, "pyarrow", "Table") or _is_instance(table, "pyarrow", "RecordBatch"):
            return self._of_arrow(table)
        if _is_instance(table, "pyarrow", "RecordBatchReader"):
            return self._of_reader(table)
        if _is_other_table(table):
            return self._of_arrow(_pyarrow().table(table))
        kind = type(table)
        hint = _HINTS.get(kind.__name__) or _HINTS.get(kind.__module__.partition(".")[0], "")
        raise TypeError(f"expected a pandas, Polars or Arrow table, found {kind.__name__}{hint}")

    def scorer_for(self, columns: Sequence[Any]) -> _core.TableScorer:
        """Matches the columns with what the model reads."""
        for name in self.keep:
            if self.keep.count(name) > 1:
                raise InvalidArgumentError(f"the column {name!r} is to be kept twice")
            if (count := columns.count(name)) != 1:
                raise InvalidArgumentError(f"expected one column {name!r} to keep, found {count}")
        if self.outputs == []:
            raise InvalidArgumentError("expected at least one output, found none")
        by = [] if isinstance(self.stream, bool) else [self.stream]
        if by and (count := columns.count(self.stream)) != 1:
            raise InvalidArgumentError(
                f"expected one column {self.stream!r} to stream by, found {count}"
            )
        query = [] if self.group_by is None else [self.group_by]
        if query and (count := columns.count(self.group_by)) != 1:
            raise InvalidArgumentError(
                f"expected one column {self.group_by!r} to group by, found {count}"
            )
        has_queries = bool(query) or self.context is not None
        context = {} if self.context is None else dict(self.context)
        scorer = _core.TableScorer(
            self.model,
            list(map(str, columns)),
            list(map(str, self.keep + by + query)),
            self.outputs,
            has_streams=self.stream is not False,
            stream_column=columns.index(self.stream) if by else None,
            context=json.dumps(context, default=_as_json) if has_queries else None,
            query_column=columns.index(self.group_by) if query else None,
        )
        check_distinct(self.keep, scorer.result_columns())
        return scorer

    def score_arrow(
        self, scorer: _core.TableScorer, table: Any, progress: "_core.TableProgress | None" = None
    ) -> Any:
        """A record batch of the answers alone."""
        sources = table.select([position for position, *_ in scorer.sources()])
        return _pyarrow().record_batch(self._score(scorer, sources, progress))

    def _of_arrow(self, table: Any) -> Any:
        answers = self.score_arrow(self._announced_scorer(table.column_names), table)
        return self._with_kept(table, answers)

    def _with_kept(self, table: Any, answers: Any) -> Any:
        return type(table).from_arrays(
            [*map(table.column, self.keep), *answers.columns],
            schema=_pyarrow().schema([*map(table.field, self.keep), *answers.schema]),
        )

    def _of_reader(self, reader: Any) -> Any:
        """The first rows are scored at once, as only answers show the type of some outputs."""
        pyarrow = _pyarrow()
        parts = self._scored_parts(self._announced_scorer(reader.schema.names), reader)
        first = next(parts)
        batches = (batch for part in itertools.chain([first], parts) for batch in part.to_batches())
        return pyarrow.RecordBatchReader.from_batches(first.schema, batches)

    def _scored_parts(self, scorer: _core.TableScorer, reader: Any) -> Iterator[Any]:
        """At least one table. All have the same types."""
        pyarrow = _pyarrow()
        progress, prediction, schema = _core.TableProgress(), self, None
        for batches in self._parts_of(filter(len, reader)):
            part = pyarrow.Table.from_batches(batches, reader.schema)
            start = time.monotonic()
            answers = prediction.score_arrow(scorer, part, progress)
            if prediction.timeout is not None:
                left = prediction.timeout - (time.monotonic() - start)
                prediction = replace(self, timeout=max(left, sys.float_info.min))
            schema = schema or answers.schema
            columns = list(map(as_first_rows, answers.columns, schema))
            yield self._with_kept(part, pyarrow.record_batch(columns, schema=schema))
        if schema is None:
            empty = pyarrow.Table.from_batches([], reader.schema)
            yield self._with_kept(empty, self.score_arrow(scorer, empty))

    def _parts_of(self, batches: Iterable[Any]) -> Iterator[list[Any]]:
        """The rows of a query wait for its last, as they are scored together."""
        if self.group_by is None and self.context is None:
            yield from ([batch] for batch in batches)
            return
        waiting: list[Any] = []
        last_key = None
        for batch in batches:
            keys = [None] if self.group_by is None else batch.column(self.group_by).to_pylist()
            start = len(keys) - 1  # Of its last query.
            while start > 0 and keys[start - 1] == keys[-1]:
                start -= 1
            if start > 0 or (waiting and keys[-1] != last_key):
                yield [*waiting, batch.slice(0, start)]
                waiting = []
            waiting.append(batch.slice(start))
            last_key = keys[-1]
        if waiting:
            yield waiting

    def _of_polars(self, frame: Any) -> Any:
        scorer = self._announced_scorer(frame.columns)
        polars = sys.modules["polars"]
        read = [frame.to_series(at) for at, *_ in scorer.sources()]
        for column in read:
            # Polars would hand over their addresses, as bytes.
            if column.dtype == polars.Object:
                raise InvalidArgumentError(
                    f"column '{column.name}': expected a Polars type, found Object"
                )
        # The column of streams may be an input too, and names must differ.
        sources = polars.DataFrame([column.alias(str(i)) for i, column in enumerate(read)])
        answers = polars.DataFrame(self._score(scorer, sources))
        return polars.DataFrame([*map(frame.get_column, self.keep), *answers.get_columns()])

    def _of_pandas(self, frame: Any) -> Any:
        scorer = self._announced_scorer(list(frame.columns))
        pyarrow = _pyarrow()
        columns = [arrow_column(frame.iloc[:, at], *needs) for at, *needs in scorer.sources()]
        sources = pyarrow.table(columns, names=list(map(str, range(len(columns)))))
        answers = pandas_frame(pyarrow.record_batch(self._score(scorer, sources)))
        answers.index = frame.index
        for position, name in enumerate(self.keep):
            answers.insert(position, name, frame[name])
        return answers

    def _announced_scorer(self, columns: Sequence[Any]) -> _core.TableScorer:
        scorer = self.scorer_for(columns)
        if note := scorer.note():
            warnings.warn(note, stacklevel=5)
        return scorer

    def _score(
        self, scorer: _core.TableScorer, sources: Any, progress: "_core.TableProgress | None" = None
    ) -> Answers:
        stream, progress = sources.__arrow_c_stream__(), progress or _core.TableProgress()
        return Answers(scorer.score(stream, progress, self.threads, self.timeout))


_HINTS = {
    "LazyFrame": "; collect() it first",
    "dict": "; Model.run takes a dict",
    "pyspark": " of Spark; fuseline.spark.predict takes that",
}


def check_distinct(kept: Sequence[Any], outputs: Sequence[str]) -> None:
    for name in outputs:
        if name in kept:
            raise InvalidArgumentError(
                f"the column {name!r} has the name of an output; rename it, or do not keep it"
            )


def as_first_rows(answers: Any, field: Any) -> Any:
    """Gives an output the type that it had before. Strings may be text in one part, or binary."""
    try:
        return answers if answers.type == field.type else answers.cast(field.type)
    except _pyarrow().ArrowInvalid:
        raise InvalidArgumentError(
            f"output '{field.name}': its first rows made it a column of text, but a later one is "
            "not UTF-8"
        ) from None


def _as_json(value: Any) -> Any:
    """Of a context's feature, as the server takes it."""
    if isinstance(value, bytes):
        return {"b64": base64.b64encode(value).decode()}
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"expected numbers, text or lists in a context, found {type(value).__name__}")


def _is_instance(value: object, library: str, kind: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


def _is_other_table(value: object) -> bool:
    """Such as the result of a query."""
    is_spark = type(value).__module__.startswith("pyspark")  # It would be collected whole.
    is_column = type(value).__name__ in ("Series", "ChunkedArray")
    return hasattr(value, "__arrow_c_stream__") and not is_spark and not is_column


def _pyarrow() -> Any:
    try:
        import pyarrow
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("this kind of table needs `pip install pyarrow`") from error
    return pyarrow
