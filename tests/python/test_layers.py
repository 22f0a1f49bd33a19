"""The check on layers finds what it is for. `make lint` runs it on the sources."""

import runpy
from pathlib import Path

import pytest

fault_of = runpy.run_path(str(Path(__file__).parents[2] / "tools/check_layers.py"))["fault_of"]


@pytest.mark.parametrize(
    ("file", "allowed", "refused"),
    [
        ("ops/a.cc", "core/check.h", "graph/graph.h"),
        ("ops/a.cc", "kernels/matrix.h", "hwy/highway.h"),
        ("passes/a.cc", "graph/graph.h", "import/saved_program.h"),
        ("passes/a.cc", "fuseline/tensor.h", "fuseline/model.h"),
        ("graph/a.cc", "graph/edit.h", "../passes/pipeline.h"),
        ("import/a.cc", "model.pb.h", "boost/asio.hpp"),
        ("runtime/a.cc", "fuseline/model.h", "google/protobuf/message.h"),
        ("runtime/a.cc", "graph/graph.h", "passes/pipeline.h"),
        ("runtime/a.cc", "graph/program.h", "import/saved_program.h"),
        ("cli/a.cc", "compiler/internal.h", "compiler/compiler.h"),
        ("serving/a.cc", "base/file.h", "import/saved_program.h"),
        ("diagnostics/a.cc", "fuseline/model.h", "graph/graph.h"),
        ("bindings/a.cc", "eager/api.h", "ops/registry.h"),
        ("serving/a.cc", "grpcpp/server.h", "fuseline/math.h"),
        ("bindings/a.cc", "nanobind/nanobind.h", "grpc/grpc.h"),
        ("fuseline/value.h", "fuseline/tensor.h", "core/check.h"),
        ("fuseline/tensor.h", "string_view", "fmt/core.h"),
    ],
)
def test_includes(file, allowed, refused):
    assert fault_of(file, allowed) is None
    assert fault_of(file, refused)
