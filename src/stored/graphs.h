#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "fuseline/limits.h"
#include "graph/graph.h"
#include "stored/tensors.h"

// The body of a graph: its constants and nodes. Its arguments' types are not part of it, so graphs
// that differ only in those are stored once.
namespace fuseline::stored {

// A portable graph has only the ops of stored_ops.h. A cached one may have any but
// ElementwiseChain, and keeps its notes.
enum class Part : std::uint8_t { kPortable, kCache };

std::string encode_body(const ir::Graph& graph, Part part, TensorWriter& tensors);
std::unique_ptr<ir::Graph> decode_body(std::string_view body, const ir::Types& arguments, Part part,
                                       TensorReader& tensors, const Limits& limits);

}  // namespace fuseline::stored
