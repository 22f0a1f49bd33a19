"""Builds the benchmark models, about 2 GB of them. Needs TensorFlow, Keras 3 and tf_keras."""

import argparse
from functools import partial
from pathlib import Path

import authoring
import dense
import rankers
import recurrent
import retrieval
import sparse
import text
from workload import Workloads

MODELS = {
    "lstm_small": partial(recurrent.lstm, size=64, steps=100),
    "lstm_medium": partial(recurrent.lstm, size=256, steps=100),
    "lstm_large": partial(recurrent.lstm, size=512, steps=50),
    "keras_gru": recurrent.keras_gru,
    "bilstm_tagger": recurrent.bilstm_tagger,
    "text_cnn": text.text_cnn,
    "dien": recurrent.dien,
    "wide_deep": sparse.wide_deep,
    "many_columns": sparse.many_columns,
    "bag_cached": partial(sparse.bag, rows=10_000),
    # 512 MB, and several sets of ids, so that its rows come from main memory.
    "bag_dram": partial(sparse.bag, rows=2_000_000, weighted=True, variants=8),
    "din": rankers.din,
    "bst": rankers.bst,
    "deepfm": rankers.deepfm,
    "autoint": rankers.autoint,
    "mmoe": rankers.mmoe,
    "dlrm": rankers.dlrm,
    "one_hot_fields": rankers.one_hot_fields,
    "sasrec": retrieval.sasrec,
    "two_towers": retrieval.two_towers,
}
# Built only when named, for startup.py. The first takes TensorFlow minutes to write.
EXTRA_MODELS = {
    "many_columns_x10": partial(sparse.many_columns, 2000),
    "deep_dense": dense.deep_dense,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "models", nargs="*", help=f"of {', '.join(MODELS | EXTRA_MODELS)}; default: those missing"
    )
    args = parser.parse_args()
    for name in args.models or [name for name in MODELS if not (args.folder / name).exists()]:
        authoring.write((MODELS | EXTRA_MODELS)[name](), Workloads(args.folder / name))
        print("wrote", name, flush=True)


if __name__ == "__main__":
    main()
