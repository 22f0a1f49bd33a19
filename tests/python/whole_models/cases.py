"""Whole models with TensorFlow's answers.

There is one of each of KINDS, and the conformance cases join them where they lie beside the
checkout.
"""

import functools
import json
import runpy
import tempfile
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import tensorflow as tf
from commands import ROOT
from keras_files.against_keras import randomize, saved
from oracle import ATOL, RTOL, dialect
from whole_models.kinds import KINDS

tf1 = tf.compat.v1

CONFORMANCE = ROOT.parent / "shared/conformance"
_FOLDER = tempfile.TemporaryDirectory()


@dataclass(frozen=True)
class Case:
    model: Path
    runs: list[dict]  # Each has "inputs", and TensorFlow's "outputs" or its "error".
    load: dict = field(default_factory=lambda: {"signature": "serving_default"})
    rtol: float = RTOL
    atol: float = ATOL
    keras_file: Path | None = None

    @property
    def signature(self):
        return self.load["signature"]


def _save_graph(build, feeds, folder, rng):
    with tf.Graph().as_default(), dialect(1), tf1.Session() as session:
        inputs, outputs = build()
        for variable in tf1.global_variables():
            variable.load(rng.normal(0, 0.5, variable.shape), session)
        tables = tf1.tables_initializer()
        session.run(tables)
        tf1.saved_model.simple_save(session, str(folder / "1"), inputs, outputs, tables)
        return [session.run(outputs, {inputs[k]: x for k, x in feed.items()}) for feed in feeds]


def _save_keras(build, feeds, folder, rng):
    model = build()
    randomize(model, rng)
    model.export(str(folder / "1"))
    saved(model, folder)
    answers = [model({key: tf.constant(x) for key, x in feed.items()}) for feed in feeds]
    return [{key: y.numpy() for key, y in answer.items()} for answer in answers]


def _own_case(name):
    kind, folder, rng = KINDS[name], Path(_FOLDER.name, name), np.random.default_rng(0)
    feeds = [kind.draw(rng, rows) for rows in (1, 9)]
    with warnings.catch_warnings(action="ignore"):
        answers = (_save_graph if kind.is_graph else _save_keras)(kind.build, feeds, folder, rng)
    runs = [{"inputs": x, "outputs": y} for x, y in zip(feeds, answers, strict=True)]
    return Case(folder / "1", runs, keras_file=None if kind.is_graph else folder / "model.keras")


def _conformance_case(name):
    (folder,) = CONFORMANCE.glob(f"*/{name}")
    case, runs = runpy.run_path(str(CONFORMANCE / "casefile.py"))["read"](folder)
    tolerances = {key: case[key] for key in ("rtol", "atol") if key in case}
    return Case(folder / case["model"], runs, case.get("load", {}), **tolerances)


@functools.cache
def case_named(name):
    return _own_case(name) if name in KINDS else _conformance_case(name)


def case_names(pattern, *, only_saved_models=False):
    """Those of KINDS, and of the conformance cases that match."""
    files = sorted(CONFORMANCE.glob(f"{pattern}/case.json"))
    if only_saved_models:
        files = [f for f in files if (f.parent / json.loads(f.read_text())["model"]).is_dir()]
    return [*KINDS, *(file.parent.name for file in files)]
