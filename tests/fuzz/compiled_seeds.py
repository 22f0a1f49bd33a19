"""The compiled files that are kept as tests, each as one message of its directory and blobs."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))

from compiled.layout import ROOT, Layout, message_class


def files():
    for path in sorted((ROOT / "tests/data/compiled").glob("*/*.fuseline")):
        layout = Layout.read(path)
        seed = message_class("Seed")(directory=layout.directory, blobs=layout.blobs)
        yield [seed.SerializeToString()]
