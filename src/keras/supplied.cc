#include "keras/supplied.h"

#include "graph/copy.h"
#include "keras/tracer.h"
#include "ops/extension/kernel.h"

namespace fuseline::keras {
namespace {

const LayerSpec kSuppliedSpec{"",
                              [](const Call& call) { return call.layer().supplied->emit(call); }};

std::vector<std::string> names_of_class(const Datum& saved, const Layer& layer) {
  std::vector<std::string> names;
  const auto add = [&](const Datum& name) {
    if (name.is_text()) names.push_back(name.text());
  };
  add(saved["registered_name"]);
  names.push_back(layer.class_name);
  // That of an anonymous function is its bytecode, which matches nothing.
  const Datum& function = saved["config"]["function"];
  if (layer.class_name == "Lambda") add(function.is_dict() ? function["config"] : function);
  return names;
}

}  // namespace

bool find_supplier(const Extensions& extensions, const Datum& saved, Layer& layer) {
  if ((layer.spec != nullptr && layer.is_model()) || layer.is_input()) return false;
  layer.supplied = extensions.layer(layer.name);
  for (const std::string& name : names_of_class(saved, layer)) {
    if (layer.supplied == nullptr && layer.spec == nullptr) layer.supplied = extensions.layer(name);
  }
  if (layer.supplied != nullptr) layer.spec = &kSuppliedSpec;
  return layer.supplied != nullptr;
}

Value* apply_supplied_activation(const Call& call, std::string_view name, Value* x) {
  const ActivationEntry* entry = call.tracer().extensions().activation(name);
  if (entry == nullptr) return nullptr;
  const std::unique_ptr<ir::Graph> traced = entry->trace({x->type()});
  const ir::Operands& results = traced->root().results();
  FL_CHECK(results.size() == 1, "{}: expected 1 result, but it gives {}", entry->label,
           results.size());
  FL_CHECK(results[0]->type().dtype == dtype_of(x), "{}: expected a result of {}, but it is {}",
           entry->label, dtype_of(x), results[0]->type().dtype);
  return ir::inline_graph(*traced, {x}, call.region().yield(), call.scope())[0].value;
}

std::vector<Value*> step_supplied_cell(const Call& call, Value* x, std::vector<Value*> states) {
  const LayerEntry& entry = *call.layer().supplied;
  std::vector<Datum> given(states.size());
  std::ranges::transform(states, given.begin(), Datum::of_tensor);
  const Outputs results =
      entry.emit(Call(call.tracer(), call.region(), call.layer(), call.scope(),
                      {Datum::of_tensor(x), Datum::of_list(std::move(given))}, Config()));
  FL_CHECK(results.size() == 1 + states.size(),
           "{}: expected an output and {} states, but it gives {} results", entry.label,
           states.size(), results.size());
  for (std::size_t i = 0; i < states.size(); ++i) {
    const TensorType before = ops::tensor_type_of(states[i]->type());
    states[i] = results[1 + i].value;
    const TensorType after = ops::tensor_type_of(states[i]->type());
    FL_CHECK(ops::could_agree(before, after), "{}: expected state {} to be {}, but it is {}",
             entry.label, i, ops::describe(before), ops::describe(after));
  }
  const ir::Type& output = results[0].value->type();
  FL_CHECK(output.rank() == 2 && output.dim(1).is_known(),
           "{}: expected an output of rank 2 and a known width, but it is {}", entry.label, output);
  states.insert(states.begin(), results[0].value);
  return states;
}

}  // namespace fuseline::keras
