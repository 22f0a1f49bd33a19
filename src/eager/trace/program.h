#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "eager/trace/tracing.h"
#include "fuseline/model.h"

namespace fuseline {
class Program;
}

// The front end for traced functions.
namespace fuseline::eager {

// One argument or result: a tensor, or a composite tensor's components.
struct Port {
  std::string key;
  std::optional<CompositeSpec::Kind> kind;  // Of a sparse or ragged one.
  // Each one's key is what follows the port's and a slash, or is empty.
  std::vector<TensorSpec> parts;
};

// What a function returns: its ports, of whose parts only the keys are read, and their tensors.
struct PortValues {
  std::vector<Port> ports;
  Tensors tensors;
};

// Calls `body` once, with a traced tensor for each part of `inputs`. Keys that repeat get a number.
std::shared_ptr<Program> trace_program(const std::vector<Port>& inputs,
                                       const std::function<PortValues(const Tensors&)>& body);

// Runs a model of such a program, with its inputs and outputs in the order of their parts. Throws
// kBadType for an argument that does not fit. No result points into borrowed memory.
Tensors call_in_order(const Model& model, Tensors arguments);

}  // namespace fuseline::eager
