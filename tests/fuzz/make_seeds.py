"""Writes the fuzzers' first inputs, a folder for each target: make_seeds.py FOLDER.

The top of each file in targets/ says how its input is laid out.
"""

import sys
from pathlib import Path

import compiled_seeds
import input_seeds
import keras_seeds
import model_seeds

PART_MARK = b"\n=|=\n"  # As in support/parts.h.

MAKERS = {
    "checkpoint": model_seeds.checkpoints,
    "compiled": compiled_seeds.files,
    "graph": model_seeds.graphs,
    "keras": keras_seeds.configs,
    "example": input_seeds.example_batches,
    "tfrecord": input_seeds.record_files,
    "npz": input_seeds.npz_files,
    "csv": input_seeds.text_files,
    "rest": input_seeds.requests,
}


def main():
    for target, make in MAKERS.items():
        folder = Path(sys.argv[1]) / target
        folder.mkdir(parents=True, exist_ok=True)
        for number, parts in enumerate(make()):
            (folder / str(number)).write_bytes(PART_MARK.join(parts))


if __name__ == "__main__":
    main()
