"""The package's modules import one another in no circle, even for type checkers alone."""

import ast
import graphlib
from pathlib import Path

ROOT = Path(__file__).parents[2] / "python"
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "fuseline").rglob("*.py*")
    if path.suffix in (".py", ".pyi")
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in MODULES else node.module


def test_there_is_no_circle():
    graph = {name: MODULES.keys() & imports_of(path) for name, path in MODULES.items()}
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index("fuseline._tensor") < order.index("fuseline.math") < order.index("fuseline")
