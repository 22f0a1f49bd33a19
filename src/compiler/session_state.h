#pragma once

#include <cstdint>
#include <span>

#include "fuseline/model.h"
#include "graph/program.h"

// The values of a session's variables and tables: as it keeps them, and as its user sees them.
namespace fuseline {

// What a session keeps of the value that a call has left in a variable.
Tensor value_to_keep(const StateVariable& variable, Tensor value);
std::int64_t memory_of(const Tensor& value);

// `changed` has what differs from the file. In `state`, a table is its keys and its values.
const Tensor& current_value(const StateVariable& variable, const TensorMap& changed);
TensorMap exported_state(std::span<const StateVariable> variables, const TensorMap& changed);
TensorMap imported_state(std::span<const StateVariable> variables, const TensorMap& state);

}  // namespace fuseline
