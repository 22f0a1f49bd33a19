"""Checks that each #include points down the layers, and keeps to its layer's libraries."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# What each layer is built on. It may also use whatever those are built on.
BELOW = {
    "core": [],
    "base": ["core"],
    "kernels": ["core"],
    "ops": ["base", "kernels"],
    "graph": ["ops"],
    "import": ["graph"],
    "keras": ["import"],
    "stored": ["graph"],
    "passes": ["graph"],
    "runtime": ["graph"],
    "compiler": ["keras", "stored", "passes", "runtime"],
    "eager": ["compiler"],
    "extension": ["eager"],
    "records": ["compiler"],
    "diagnostics": ["records"],
    "c_api": ["extension"],
    "serving": ["records"],
    "cli": ["diagnostics"],
    "bindings": ["diagnostics", "eager"],
}
# These layers see the engine only through the public headers and this one.
TOOLS = {"diagnostics", "c_api", "serving", "cli", "bindings"}
ENGINE = {"kernels", "ops", "graph", "import", "keras", "stored", "passes", "runtime", "compiler"}
INTERNAL_HEADER = "compiler/internal.h"
# The layer of each public header that is not the eager API's.
PUBLIC_HEADERS = {
    **dict.fromkeys(
        ["dtype", "error", "fusion", "half", "limits", "precision", "shape", "signature", "tensor"],
        "core",
    ),
    # LoadOptions holds extensions, so any layer may see these. Their code lies in higher ones.
    **dict.fromkeys(["composite_tensor", "extension", "value"], "core"),
    "c_api": "c_api",
    "model": "runtime",
    "session": "runtime",
}
# Libraries that only some layers may include.
CONFINED = {
    r"hwy/": ["kernels"],
    r"hdf5\.h": ["keras"],
    r"google/protobuf/|\w+\.pb\.h": ["ops", "import", "records", "serving"],
    r"grpc(pp)?/|boost/": ["serving"],
    r"CLI/": ["cli", "serving"],
    r"nanobind/|Python\.h": ["bindings"],
}


def reach_of(layer: str) -> set[str]:
    return {layer}.union(*map(reach_of, BELOW[layer]))


def layer_of(header: str) -> str | None:
    """Of a header as it is included. None for another project's."""
    folder = header.partition("/")[0]
    if folder == "fuseline":
        return PUBLIC_HEADERS.get(Path(header).stem, "eager")
    return folder if folder in BELOW else None


def fault_of(file: str, header: str) -> str | None:
    """What is wrong with `file` including `header`. Both are named as includes name them."""
    layer, needed = layer_of(file), layer_of(header)
    if layer is None:
        return "its folder is no layer"
    if ".." in header:
        return "an include starts at a layer's folder"
    if file.startswith("fuseline/") and not re.fullmatch(r"fuseline/.*|\w+|std\w+\.h", header):
        return "a public header includes only public and standard ones"
    if needed is not None and needed not in reach_of(layer):
        return f"{layer} is not built on {needed}"
    if layer in TOOLS and header.partition("/")[0] in ENGINE and header != INTERNAL_HEADER:
        return f"{layer} uses the engine only through the public API and {INTERNAL_HEADER}"
    for pattern, layers in CONFINED.items():
        if re.match(pattern, header) and layer not in layers:
            return f"that library is only for {', '.join(layers)}"
    return None


def faults() -> Iterator[str]:
    for top in (ROOT / "include", ROOT / "src", ROOT / "python"):
        for path in sorted([*top.rglob("*.h"), *top.rglob("*.cc")]):
            for header in re.findall(r'^# *include [<"](.+?)[>"]', path.read_text(), re.MULTILINE):
                if fault := fault_of(path.relative_to(top).as_posix(), header):
                    yield f"{path.relative_to(ROOT)} includes {header}: {fault}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
