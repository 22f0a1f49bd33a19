// Models and their inputs, as layers.
#include <algorithm>

#include "keras/tracer.h"

namespace fuseline::keras {
namespace {

// A nested model's input takes the dtype that it declares, and gains or loses a last axis of 1.
Outputs input_layer(const Call& call) {
  const Config& config = call.config();
  config.ignore({"sparse", "optional"});  // They are fed as dense tensors, and always.
  if (config.flag("ragged")) config.refuse("ragged");
  auto [x, mask] = call.input();
  if (const std::optional<DType> dtype = call.declared_dtype()) {
    x = call.cast(x, is_floating(*dtype) ? call.dtype() : *dtype);
  }
  const Datum& shape = config.get("batch_shape");
  if (!shape.is_list() || shape.items().empty()) return {{x, mask}};
  const std::int64_t excess = rank_of(x) - std::ssize(shape.items());
  const Datum& last = shape.items().back();
  if (excess == 1 && size_or_unknown(x, -1) == 1) x = call.squeeze(x, -1);
  if (excess == -1 && last.is_int() && last.integer() == 1) x = call.expand_dims(x, -1);
  return {{x, mask}};
}

Outputs sequential_model(const Call& call) {
  Outputs outputs = call.inputs();
  for (Layer& layer : call.layer().inner) {
    outputs = call.tracer().call(call, layer, {as_argument(outputs)});
  }
  return outputs;
}

// A dict is matched by the model's own keys, or by its inputs' names.
std::vector<Masked> fed_inputs(const Call& call) {
  const Layer& model = call.layer();
  const Datum& given = call.argument(0, "inputs");
  std::vector<Masked> fed;
  for (const auto& [key, source] : model.topology.inputs()) {
    const Datum& item = given[key.empty() ? model.inner[source.made_by.layer].name : key];
    if (item.is_tensor()) fed.push_back(item.tensor());
  }
  const std::size_t count = model.topology.inputs().size();
  if (fed.size() != count) fed = given.tensors();
  FL_CHECK(fed.size() == count, "expected {} inputs, but found {}", count, fed.size());
  return fed;
}

Outputs functional_model(const Call& call) {
  Layer& model = call.layer();
  const Topology& topology = model.topology;
  std::map<Topology::CallId, Outputs> made;
  const auto lookup = [&](const Topology::Source& source) {
    const Outputs& outputs = made.at(source.made_by);
    FL_CHECK(source.output < outputs.size(), "output {} of layer '{}' is read, but it has only {}",
             source.output, model.inner[source.made_by.layer].name, outputs.size());
    return call.tracer().mask_removals().current(call, outputs[source.output]);
  };
  const std::vector<Masked> fed = fed_inputs(call);
  for (std::size_t i = 0; i < fed.size(); ++i) {
    const Topology::CallId id = topology.inputs()[i].source.made_by;
    made[id] = call.tracer().call(call, model.inner[id.layer], {Datum::of_tensor(fed[i])});
  }
  for (const Topology::CallId& id : topology.steps()) {
    auto [positional, keywords] = topology.arguments_of(id, lookup);
    made[id] =
        call.tracer().call(call, model.inner[id.layer], std::move(positional), std::move(keywords));
  }
  Outputs outputs;
  for (const Topology::Port& port : topology.outputs()) outputs.push_back(lookup(port.source));
  return outputs;
}

}  // namespace

Family model_layers() {
  return {"Models",
          {{"Functional", functional_model},
           {"InputLayer", input_layer},
           {"Sequential", sequential_model}}};
}

}  // namespace fuseline::keras
