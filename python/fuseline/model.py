"""Loading and running saved models."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fuseline import _core
from fuseline._descriptions import (
    CompositeSpec,
    FeatureSpec,
    Fusion,
    NearMiss,
    Signature,
    StoredWeights,
    TensorSpec,
    shape_of,
    signature_of,
)
from fuseline._extension import Extension, keeping_causes, snapshots_of
from fuseline._origin import Origin
from fuseline._ragged_tensor import RaggedTensor
from fuseline._sparse_tensor import SparseTensor
from fuseline._tables import Prediction
from fuseline.dtypes import as_dtype

__all__ = [
    "CompositeSpec",
    "FeatureSpec",
    "Fusion",
    "Limits",
    "Model",
    "NearMiss",
    "Session",
    "Signature",
    "StoredWeights",
    "TensorSpec",
    "load",
]

_Path = str | os.PathLike[str]
_Precision = Literal["exact", "float16", "int8"] | None


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Limits on a model's memory, size and time. None keeps the default: see docs/security.md.

    Attributes:
        call_memory: bytes of tensors that one call holds at a time, not counting its inputs and the
            weights.
        load_memory: the same for a load, weights included.
        nesting_depth: how deeply function calls, loops and branches may nest.
        nodes: nodes in the graph, after function calls are inlined.
        setup_timeout: seconds for all init ops together, and again for constant folding.
    """

    call_memory: int | None = None
    load_memory: int | None = None
    nesting_depth: int | None = None
    nodes: int | None = None
    setup_timeout: float | None = None


class Model:
    """A loaded model, made by `load`. It is immutable, and any number of threads may call it.

    A pickle holds its path, its options and the checksums of its files. Unpickling loads the same
    version again, and raises FailedPreconditionError if its files have changed.
    """

    def __init__(self, core: _core.Model, origin: Origin) -> None:
        self._core = core
        self._origin = origin
        self._other_signatures: dict[str, Model] = {}

    def __getstate__(self) -> dict[str, Any]:
        self._origin.expect_file()
        return asdict(self._origin)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._origin = Origin(**state)
        self._core = self._origin.load_again()
        self._other_signatures = {}

    def __copy__(self) -> "Model":
        return self

    def __deepcopy__(self, memo: Any) -> "Model":
        return self

    def run(
        self,
        inputs: Mapping[str, Any],
        outputs: Iterable[str] | None = None,
        timeout: float | None = None,
        *,
        context: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """Runs the model, with the GIL released, and returns NumPy arrays by output key.

        A sparse or ragged input may be given whole, as a SparseTensor or RaggedTensor (Fuseline's
        or TensorFlow's) under its key, or as its component tensors. Such an output is returned
        both whole and as its components. Inside `function`, the model becomes part of the trace,
        and the outputs are Tensors.

        Args:
            inputs: lists, NumPy arrays or DLPack tensors by input key. Those whose dtype and
                layout fit are not copied. Strings are str or bytes.
            outputs: the keys to compute; by default, all. Only their inputs need be given.
            timeout: seconds after which the call raises DeadlineExceededError.
            context: inputs that every row shares, such as a user's, given once. Each is one row,
                with or without a first axis of size 1.

        Raises:
            fuseline.errors.FailedPreconditionError: if the call would write state; see `session`.
        """
        given = inputs if type(inputs) is dict else dict(inputs)
        wanted = None if outputs is None else _names(outputs)
        return self._core.run(given, wanted, timeout, None if context is None else dict(context))

    @property
    def stateful(self) -> bool:
        """Whether a call can write something that a later call reads."""
        return self._core.stateful()

    def session(self) -> "Session":
        """A stream of calls with state of its own, which starts as it is in the file."""
        return Session(self)

    def predict(
        self,
        table: Any,
        outputs: Iterable[str] | None = None,
        *,
        keep: Iterable[str] = (),
        stream: bool | str = False,
        context: Mapping[str, Any] | None = None,
        group_by: str | None = None,
        timeout: float | None = None,
    ) -> Any:
        """Scores each row of a pandas, Polars or Arrow table, and returns the same kind of table.

        Columns are matched by name with the model's inputs or, if it takes tf.Example, with its
        features. A cell may be a list, and a null is a missing feature. Each row gets the answer
        that it would get alone. The result has a column for each output, and the rows in order.

        Args:
            table: a DataFrame of pandas or Polars, or a pyarrow Table or RecordBatch. A pyarrow
                RecordBatchReader gives a reader, which scores each batch as it is read. Any other
                table with `__arrow_c_stream__` gives a pyarrow Table.
            outputs: the keys to compute; by default, all.
            keep: columns of `table` to carry into the result, before the outputs.
            stream: for a model that writes state, True scores the rows in order as the calls of
                one new session. A column's name makes a session for each value of that column.
            context: for a model that takes lists of documents, a query's features. The rows are
                then its documents, and are ranked together.
            group_by: for such a model, the column that tells the documents of one query from those
                of the next.
            timeout: seconds for all the rows, after which it raises DeadlineExceededError.
        """
        wanted = None if outputs is None else _names(outputs)
        prediction = Prediction(
            self._core,
            self._origin.threads,
            wanted,
            _names(keep),
            timeout,
            stream,
            context,
            group_by,
        )
        return prediction.of(table)

    def save(self, path: _Path) -> None:
        """Writes a compiled file, such as "model.fuseline", which `load` takes.

        It holds all signatures, tables and assets, and this signature is its default. The file
        appears whole or not at all. See docs/compiled-file.md.
        """
        with keeping_causes():
            self._core.save(os.fsencode(path))

    def with_signature(self, name: str) -> "Model":
        """Another of the file's signatures, over the same weights, tables and threads."""
        with keeping_causes():
            core = self._core.with_signature(name)
        return Model(core, replace(self._origin, later_signature=name))

    @property
    def signature(self) -> Signature:
        """The signature that `run` follows."""
        return signature_of(*self._core.signature())

    @property
    def inputs(self) -> Mapping[str, TensorSpec]:
        return self.signature.inputs

    @property
    def outputs(self) -> Mapping[str, TensorSpec]:
        return self.signature.outputs

    @property
    def signatures(self) -> Mapping[str, Signature]:
        """All of the file's signatures, by name."""
        return {fields[0]: signature_of(*fields) for fields in self._core.signatures()}

    @property
    def features(self) -> list[FeatureSpec]:
        """The tf.Example features that the signature reads."""
        return [
            FeatureSpec(name, kind, in_sequence, as_dtype(dtype), shape_of(shape), default, record)
            for name, kind, in_sequence, dtype, shape, default, record in self._core.features()
        ]

    @property
    def fusions(self) -> list[Fusion]:
        return [
            Fusion(pass_name, op, scope, replaced, dict(inputs), dict(outputs))
            for pass_name, op, scope, replaced, inputs, outputs in self._core.fusions()
        ]

    @property
    def declined(self) -> list[NearMiss]:
        return [NearMiss(*fields) for fields in self._core.declined()]

    @property
    def weights(self) -> list[StoredWeights]:
        """The format and size of each layer's weights and of each table."""
        return [
            StoredWeights(name, op, is_table, as_dtype(dtype), count, size, reason or None)
            for name, op, is_table, dtype, count, size, reason in self._core.weights()
        ]

    @property
    def saved_node_count(self) -> int:
        """How many nodes of the saved graph the signature needs."""
        return self._core.saved_node_count()

    def fusion_counts(self) -> dict[str, int]:
        """How many fusions there are of each kind, also of those that `fusions` does not list."""
        return self._core.fusion_counts()

    def op_counts(self) -> dict[str, int]:
        """How many of each op really run, bodies included. Any loop is "While"."""
        return self._core.op_counts()

    def __repr__(self) -> str:
        return f"<fuseline.Model inputs={list(self.inputs)} outputs={list(self.outputs)}>"

    def _compiled_once(self, signature: str) -> "Model":
        if signature not in self._other_signatures:
            self._other_signatures[signature] = self.with_signature(signature)
        return self._other_signatures[signature]


class Session:
    """One stream of calls, with the variables and tables that they write. See docs/state.md.

    Any thread may use it, and its calls run one at a time. A copy or a pickle has its state, and
    goes on by itself.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._core = model._core.session()

    def __reduce__(self) -> tuple[Any, ...]:
        return Session, (self._model,), (self.state,)

    def __setstate__(self, saved: tuple[Mapping[str, Any]]) -> None:
        (self.state,) = saved

    @property
    def model(self) -> Model:
        return self._model

    def run(
        self,
        inputs: Mapping[str, Any],
        outputs: Iterable[str] | None = None,
        timeout: float | None = None,
        *,
        context: Mapping[str, Any] | None = None,
        signature: str | None = None,
    ) -> dict[str, Any]:
        """As `Model.run`. A call that fails leaves the state as it was.

        Args:
            signature: another of the file's signatures, to run over the same state.
        """
        model = self._model if signature is None else self._model._compiled_once(signature)
        given = inputs if type(inputs) is dict else dict(inputs)
        wanted = None if outputs is None else _names(outputs)
        shared = None if context is None else dict(context)
        return model._core.run(given, wanted, timeout, shared, self._core)

    def reset(self) -> None:
        """Goes back to the state in the file."""
        self._core.reset()

    @property
    def state(self) -> dict[str, NDArray[Any]]:
        """A copy of each variable that a signature may write, by name.

        A table is two arrays, "NAME/keys" and "NAME/values". To set the state, assign all of it:
        from this or any other session of the model, in any process.
        """
        return self._core.state()

    @state.setter
    def state(self, state: Mapping[str, Any]) -> None:
        self._core.set_state(dict(state))

    @property
    def state_bytes(self) -> int:
        """The memory of what this session has changed."""
        return self._core.state_bytes()

    def __repr__(self) -> str:
        return f"<fuseline.Session of {self._model!r}>"


def load(
    path: _Path,
    *,
    signature: str | None = None,
    tags: Iterable[str] | None = None,
    inputs: Iterable[str] | None = None,
    outputs: Iterable[str] | None = None,
    threads: int | None = None,
    precision: _Precision = None,
    table_precision: _Precision = None,
    fuse: bool = True,
    disable_passes: Iterable[str] = (),
    asset_dirs: Iterable[_Path] = (),
    limits: Limits | None = None,
    mmap: bool = False,
    extensions: Extension | _Path | Iterable[Extension | _Path] = (),
) -> Model:
    """Loads a model as TensorFlow saved it, and prepares it to run.

    Args:
        path: a SavedModel folder, a Keras file (.h5 or .keras), a GraphDef (.pb or .pbtxt), a
            checkpoint's .meta file, or a compiled file that `Model.save` wrote.
        signature: of a SavedModel, or the path of a saved function, such as "en.tokenize". By
            default "serving_default", "__call__" or the only one.
        tags: which graph of a SavedModel; by default the only one, or the one tagged "serve".
        inputs: tensor names such as "x:0". Left out, they are `signature`'s, or inferred.
        outputs: likewise.
        threads: by default, what the affinity mask and the container's CPU quota allow.
        precision: "float16" or "int8" narrows the weights of products and tables, trading digits
            for speed. By default they are exact, or as a compiled file holds them.
        table_precision: the same for tables alone; by default as `precision`.
        fuse: False runs the imported graph with no pass at all.
        disable_passes: the names of passes to leave out.
        asset_dirs: where to look for asset files, after the model's own folder.
        limits: the memory and time that the model may take.
        mmap: uses a compiled file's tables where they lie, so that processes share them and they
            may be larger than memory. They are not checked, and the file must not be written to.
        extensions: each an `Extension`, or the path of a native one, whose code is then run.

    Raises:
        fuseline.errors.OpError: if the model is missing, damaged or unsupported.
    """
    origin = Origin(
        path=os.fsdecode(path),
        signature=signature,
        tags=None if tags is None else tuple(_names(tags)),
        inputs=None if inputs is None else tuple(_names(inputs)),
        outputs=None if outputs is None else tuple(_names(outputs)),
        threads=threads,
        precision=precision,
        table_precision=table_precision,
        fuse=bool(fuse),
        disable_passes=tuple(_names(disable_passes)),
        asset_dirs=tuple(map(os.fsdecode, _folders(asset_dirs))),
        limits=() if limits is None else tuple(_assignments(limits)),
        mmap=bool(mmap),
        extensions=snapshots_of(extensions),
    )
    return Model(*origin.load())


def _names(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _assignments(limits: Limits) -> list[str]:
    return [f"{name}={value}" for name, value in asdict(limits).items() if value is not None]


def _folders(paths: Iterable[_Path]) -> list[_Path]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def _own_composite(value: Any) -> Any:
    """Another library's sparse or ragged tensor as ours, by its attributes. `_core` calls this."""
    if all(hasattr(value, part) for part in ("indices", "values", "dense_shape")):
        return SparseTensor(*map(np.asanyarray, (value.indices, value.values, value.dense_shape)))
    if all(hasattr(value, part) for part in ("flat_values", "nested_row_splits")):
        splits = list(map(np.asanyarray, value.nested_row_splits))
        return RaggedTensor.from_nested_row_splits(np.asanyarray(value.flat_values), splits)
    return value
