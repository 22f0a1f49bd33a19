"""The compiled files that are kept for good, and the JSON that has their calls and answers."""

import json
import subprocess
import sys
from pathlib import Path

import fuseline
import numpy as np

FOLDER = Path(__file__).parents[2] / "data/compiled"
FILES = sorted(FOLDER.glob("*/*.fuseline"))


def build_extension(folder):
    flags = subprocess.check_output([sys.executable, "-m", "fuseline.sysconfig"], text=True).split()
    library = folder / "libscale.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", FOLDER / "scale.c", "-o", library, *flags], check=True
    )
    return fuseline.Extension.open(library)


def to_json(arrays):
    def spelled(array):
        values = array.ravel().tolist()
        if array.dtype == object:
            values = [text.decode("latin-1") for text in values]
        return {"dtype": array.dtype.name, "shape": array.shape, "values": values}

    return {key: spelled(np.asarray(array)) for key, array in sorted(arrays.items())}


def _from_json(arrays):
    def array(dtype, shape, values):
        if dtype == "object":
            values = [text.encode("latin-1") for text in values]
        return np.array(values, dtype).reshape(shape)

    return {key: array(**spelled) for key, spelled in arrays.items()}


def calls_and_answers(path):
    lines = list(map(json.loads, path.with_suffix(".jsonl").read_text().splitlines()))
    calls = [(line["signature"], _from_json(line["inputs"])) for line in lines]
    return calls, [_from_json(line["outputs"]) for line in lines]
