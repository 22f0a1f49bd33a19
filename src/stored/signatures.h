#pragma once

#include <string>
#include <string_view>

#include "graph/program.h"
#include "stored/tensors.h"

// What a graph takes and gives: its signature and its state.
namespace fuseline::stored {

std::string encode_signature(const Signature& signature, TensorWriter& tensors);
Signature decode_signature(std::string_view message, TensorReader& tensors);

std::string encode_variable(const StateVariable& variable, TensorWriter& tensors);
StateVariable decode_variable(std::string_view message, TensorReader& tensors);

std::string encode_state(const GraphState& state, TensorWriter& tensors);
GraphState decode_state(std::string_view message, TensorReader& tensors);

// The types that the graph's arguments must have. Throws kDataLoss if no call could give them.
ir::Types argument_types(const Signature& signature, const GraphState& state);
// Throws kDataLoss unless the graph gives what its signature and its state say.
void expect_results(const SelectedGraph& selected);

}  // namespace fuseline::stored
