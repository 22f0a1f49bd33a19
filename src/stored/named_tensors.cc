#include "stored/named_tensors.h"

#include <algorithm>
#include <set>

#include "core/messages.h"

namespace fuseline::stored {
namespace {

std::size_t position_named(const std::vector<TensorSpec>& ports, const std::string& name,
                           std::string_view side) {
  auto found = std::ranges::find(ports, name, &TensorSpec::key);
  for (const std::string& tensor : {name, name + ":0"}) {
    if (found == ports.end()) found = std::ranges::find(ports, tensor, &TensorSpec::tensor_name);
  }
  if (found == ports.end()) {
    fail(ErrorCode::kNotFound,
         "expected an {} named {}, but found {}; to choose other tensors, name them when you "
         "compile the model",
         side, name, listed_keys(ports));
  }
  return found - ports.begin();
}

void rename_inputs(const std::vector<std::string>& names, Signature& signature) {
  std::vector<TensorSpec> renamed = signature.inputs;
  std::set<std::size_t> named;
  for (const std::string& name : names) {
    const std::size_t position = position_named(signature.inputs, name, "input");
    if (named.insert(position).second) renamed[position].key = name;
  }
  FL_CHECK(named.size() == renamed.size(), "expected all of the inputs to be named, which are {}",
           listed_keys(signature.inputs));
  signature.inputs = std::move(renamed);
  signature.composite_inputs.clear();
}

void choose_outputs(const std::vector<std::string>& names, SelectedGraph& selected) {
  FL_CHECK(!names.empty(), "expected at least one output, but found none");
  Signature& signature = selected.signature;
  ir::Region& root = selected.graph->root();
  std::vector<TensorSpec> outputs;
  ir::Operands results;
  for (const std::string& name : names) {
    if (std::ranges::count(outputs, name, &TensorSpec::key) > 0) continue;
    const std::size_t position = position_named(signature.outputs, name, "output");
    outputs.emplace_back(signature.outputs[position]).key = name;
    results.push_back(root.results()[position]);
  }
  // The next values of the state follow.
  results.insert(results.end(), root.results().begin() + std::ssize(signature.outputs),
                 root.results().end());
  root.set_results(results);
  signature.outputs = std::move(outputs);
  signature.composite_outputs.clear();
}

}  // namespace

void keep_named_tensors(const Selection& selection, SelectedGraph& selected) {
  if (!selection.inputs && !selection.outputs) return;
  selected.signature.name.clear();
  selected.signature.method.clear();
  if (selection.inputs) rename_inputs(*selection.inputs, selected.signature);
  if (selection.outputs) choose_outputs(*selection.outputs, selected);
}

}  // namespace fuseline::stored
