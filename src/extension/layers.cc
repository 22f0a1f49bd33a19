// Between a call of a Keras layer and the LayerCall that users see.
#include "extension/layers.h"

#include <algorithm>
#include <map>

#include "base/json_writer.h"
#include "extension/user_code.h"
#include "graph/copy.h"
#include "keras/layer.h"

namespace fuseline::extension {
namespace {

using keras::Datum;
using Kind = Datum::Kind;

// The traced tensor for each value that the layer is given.
using StandIns = std::map<const ir::Value*, Tensor>;

void write_json(const Datum& datum, JsonWriter& json) {
  switch (datum.kind()) {
    case Kind::kNone:
    case Kind::kTensor: return json.null();
    case Kind::kBool: return json.boolean(datum.flag());
    case Kind::kInt: return json.integer(datum.integer());
    case Kind::kFloat: return json.number(datum.number());
    case Kind::kText: return json.string(datum.text());
    case Kind::kList:
      return json.array(datum.items(), [&](const Datum& item) { write_json(item, json); });
    case Kind::kDict:
      return json.object([&] {
        for (std::size_t i = 0; i < datum.keys().size(); ++i) {
          write_json(datum.items()[i], json.key(datum.keys()[i]));
        }
      });
  }
}

// A dict becomes the list of its values, by sorted key.
Value value_of(const Datum& datum, const StandIns& stand_ins) {
  switch (datum.kind()) {
    case Kind::kNone: return {};
    case Kind::kBool: return datum.flag();
    case Kind::kInt: return datum.integer();
    case Kind::kFloat: return datum.number();
    case Kind::kText: return datum.text();
    case Kind::kTensor: return stand_ins.at(datum.tensor().value);
    case Kind::kList:
    case Kind::kDict: break;
  }
  Value::List items;
  for (const std::size_t i : datum.flat_order()) {
    items.push_back(value_of(datum.items()[i], stand_ins));
  }
  return items;
}

bool holds_dict(const Datum& datum) {
  return datum.is_dict() || (datum.is_list() && std::ranges::any_of(datum.items(), holds_dict));
}

// This counts as reading each: the function answers for what it leaves out.
Datum all_of(const keras::Config& settings) {
  std::vector<Datum> items;
  for (const std::string& key : settings.keys()) items.push_back(settings.get(key));
  return Datum::of_dict(settings.keys(), std::move(items));
}

LayerCall settings_and_weights_of(const keras::Call& call) {
  LayerCall given{.name = call.layer().name, .weight_names = call.layer().listed_weights};
  const Datum config = all_of(call.config());
  JsonWriter json(given.config_json);
  write_json(config, json);
  for (const std::string& key : config.keys()) {
    if (!holds_dict(config[key])) given.config[key] = value_of(config[key], {});
  }
  for (const std::string& name : given.weight_names) {
    const Tensor weight = call.find_weight(name);
    given.weights.push_back(is_floating(weight.dtype())
                                ? call.weight_tensor(name, ops::Ints(weight.rank(), -1))
                                : weight);
  }
  return given;
}

LayerCall layer_call_of(const keras::Call& call, const StandIns& stand_ins) {
  LayerCall given = settings_and_weights_of(call);
  for (const Datum& argument : call.arguments()) {
    given.arguments.push_back(value_of(argument, stand_ins));
  }
  const auto add_keywords = [&](const Datum& dict) {
    for (const std::string& key : dict.keys()) given.keywords[key] = value_of(dict[key], stand_ins);
  };
  const Datum& bound = call.config().get("arguments");
  if (call.class_name() == "Lambda" && bound.is_dict()) add_keywords(bound);
  add_keywords(all_of(call.keywords()));
  given.keywords.erase("mask");
  given.keywords["training"] = call.training();
  for (const keras::Masked& input : call.inputs()) {
    given.masks.push_back(input.mask != nullptr ? stand_ins.at(input.mask) : Tensor());
  }
  return given;
}

ir::Operands operands_of(const keras::Call& call) {
  std::vector<Datum> all = call.arguments();
  all.push_back(all_of(call.keywords()));
  ir::Operands operands;
  for (const keras::Masked& tensor : Datum::of_list(std::move(all)).tensors()) {
    operands.emplace_back(tensor.value);
    if (tensor.mask != nullptr) operands.emplace_back(tensor.mask);
  }
  return operands;
}

keras::Outputs emit_layer(const std::string& label, const LayerFunction& function,
                          const keras::Call& call) {
  const ir::Operands operands = operands_of(call);
  ir::Types types;
  for (const ir::Operand& operand : operands) types.push_back(operand->type());
  std::vector<bool> has_mask;  // Of each output. The masks follow the outputs.
  const auto traced = trace(label, types, [&](const std::vector<Tensor>& tensors) {
    StandIns stand_ins;
    for (std::size_t i = 0; i < tensors.size(); ++i) stand_ins[operands[i].value] = tensors[i];
    auto [results, masks] = function(layer_call_of(call, stand_ins));
    FL_CHECK(!results.empty() && masks.size() <= results.size(), "it gives {} outputs and {} masks",
             results.size(), masks.size());
    masks.resize(results.size());
    for (const Tensor& mask : masks) {
      has_mask.push_back(mask.defined());
      if (!mask.defined()) continue;
      FL_CHECK(mask.dtype() == DType::kBool, "expected a mask of bools, but it gives {}",
               mask.dtype());
      results.push_back(mask);
    }
    return results;
  });
  const ir::Operands results =
      ir::inline_graph(*traced, operands, call.region().yield(), call.scope());
  keras::Outputs outputs;
  for (std::size_t i = 0, next_mask = has_mask.size(); i < has_mask.size(); ++i) {
    outputs.emplace_back(results[i].value, has_mask[i] ? results[next_mask++].value : nullptr);
  }
  return outputs;
}

ops::Ints sizes_of_states(const std::string& label, const StateSizes& state_sizes,
                          const keras::Call& call) {
  return blaming(label, [&] {
    ops::Ints sizes = state_sizes(settings_and_weights_of(call));
    FL_CHECK(!sizes.empty() && std::ranges::min(sizes) > 0 &&
                 std::ranges::max(sizes) <= std::numeric_limits<std::int32_t>::max(),
             "expected at least one state, and positive sizes below 2^31");
    return sizes;
  });
}

}  // namespace

LayerEntry layer_entry(const std::string& label, LayerFunction function, StateSizes state_sizes) {
  LayerEntry entry{label, std::bind_front(emit_layer, label, std::move(function))};
  if (state_sizes) {
    entry.state_sizes = std::bind_front(sizes_of_states, label, std::move(state_sizes));
  }
  return entry;
}

}  // namespace fuseline::extension
