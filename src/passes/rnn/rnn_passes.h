#pragma once

#include <string_view>

#include "graph/graph.h"

namespace fuseline::passes {

inline constexpr std::string_view kLstmPassName = "ScopeDynamicLSTMPass";
inline constexpr std::string_view kGruPassName = "ScopeDynamicGRUPass";
inline constexpr std::string_view kSimpleRnnPassName = "ScopeDynamicRNNPass";
inline constexpr std::string_view kUnrolledPassName = "ScopeUnrolledRNNPass";

// These lift each layer that they can prove out of its Scan, as a DynamicLSTM, a DynamicGRU or a
// DynamicRNN, and let it absorb the transposes and reversals around it. A layer waits for the one
// below it, so a loop that stacks several kinds takes the passes in turn.
bool fuse_lstm_layers(ir::Graph& graph);
bool fuse_gru_layers(ir::Graph& graph);
bool fuse_simple_rnn_layers(ir::Graph& graph);

// Fuses the LSTM and GRU steps that no such loop holds: an unrolled layer as one op, and a lone
// cell, as in a decoder's loop, as a layer of one step.
bool fuse_unrolled_layers(ir::Graph& graph);

}  // namespace fuseline::passes
