#include "keras/tracer.h"

#include <functional>

#include "core/interruption.h"
#include "core/messages.h"
#include "keras/quantization.h"

namespace fuseline::keras {
namespace {

// Visits them in the order of Datum::tensors().
Datum map_tensors(const Datum& datum, const std::function<Masked(Masked)>& change) {
  if (datum.is_tensor()) return Datum::of_tensor(change(datum.tensor()));
  if (!datum.is_list() && !datum.is_dict()) return datum;
  std::vector<Datum> items(datum.items().size());
  for (const std::size_t i : datum.flat_order()) items[i] = map_tensors(datum.items()[i], change);
  return datum.with_items(std::move(items));
}

// Null for None.
void add_given_masks(const Call& call, const Datum& given, std::vector<Value*>& masks) {
  if (given.is_list() || given.is_dict()) {
    for (const std::size_t i : given.flat_order()) add_given_masks(call, given.items()[i], masks);
  } else {
    masks.push_back(given.is_none() ? nullptr : call.cast(given.tensor().value, DType::kBool));
  }
}

std::string scope_in(const Call& outer, const Layer& layer) {
  return outer.scope().empty() ? layer.name : outer.scope() + "/" + layer.name;
}

// The 16-bit dtype that Keras computes the layer in, if it does.
std::optional<DType> narrow_dtype(const Layer& layer) {
  const std::optional<DType> dtype = layer.declared_dtype();
  return dtype == DType::kFloat16 || dtype == DType::kBFloat16 ? dtype : std::nullopt;
}

std::optional<DType> narrow_output_dtype(const Layer& layer) {
  // An RNN casts what its cell gives, and the other wrappers pass it on.
  if (!layer.inner.empty() && layer.class_name != "RNN")
    return narrow_output_dtype(layer.inner.back());
  return narrow_dtype(layer);
}

// A quantised Embedding with a mixed policy gives float32 inside a model that has such a policy
// too, and otherwise 16 bits. A Functional model takes the global policy, and does not save it.
bool hides_output_dtype(const Layer& layer) {
  return layer.class_name == "Embedding" && is_quantized(layer.config) &&
         layer.policy().find("mixed_") != std::string::npos;
}

}  // namespace

Datum as_argument(const Outputs& outputs) {
  if (outputs.size() == 1) return Datum::of_tensor(outputs[0]);
  std::vector<Datum> items(outputs.size());
  std::ranges::transform(outputs, items.begin(), Datum::of_tensor);
  return Datum::of_list(std::move(items));
}

Outputs Tracer::trace(Layer& model, const Datum& inputs) {
  Call call(*this, graph_.root(), model, "", {inputs}, {});
  Outputs outputs = run(call);
  for (const Call& cell : cells_) note_unread(cell, cell.config());
  if (!unread_.empty()) {
    fail(ErrorCode::kUnimplemented,
         "these settings may change the answer, and are not understood: {}. To run the model, {}",
         printable(listing(unread_)), kExportAdvice);
  }
  mask_removals_.expect_settled(outputs);
  return outputs;
}

Outputs Tracer::call(const Call& outer, Layer& layer, std::vector<Datum> arguments,
                     Config keywords) {
  Call call(*this, outer.region(), layer, scope_in(outer, layer), std::move(arguments),
            std::move(keywords));
  // Keras 3 writes training=False into calls that did not ask for it, and overrides that.
  call.training_ = call.keywords().flag("training", outer.training()) ||
                   (outer.training() && release_.at_least(3));
  return run(call);
}

Call Tracer::call_of_cell(const Call& outer, Layer& cell) {
  Call& call = cells_.emplace_back(*this, outer.region(), cell, scope_in(outer, cell),
                                   outer.arguments(), Config());
  call.training_ = outer.training();
  return call;
}

Outputs Tracer::run(Call& call) {
  const Layer& layer = call.layer();
  return naming_layer(call.scope().empty() ? layer.name : call.scope(), layer.saved_class, [&] {
    Interruption::poll_current();
    if (++call_count_ > limits_.nodes || graph_.node_id_limit() > limits_.nodes) {
      fail(ErrorCode::kResourceExhausted, "the graph is over the limit nodes={}", limits_.nodes);
    }
    prepare_arguments(call);
    Outputs outputs = layer.spec->emit(call);
    note_outputs(call, outputs);
    note_unread(call, call.config());
    note_unread(call, call.keywords());
    return outputs;
  });
}

void Tracer::prepare_arguments(Call& call) {
  if (call.layer().is_operation) return;
  if (call.keywords().has("mask") && !call.arguments_.empty()) {
    std::vector<Value*> masks;
    add_given_masks(call, call.keywords().get("mask"), masks);
    auto next = masks.begin();
    call.arguments_[0] = map_tensors(call.arguments_[0], [&](Masked x) {
      Value* given = next != masks.end() ? *next++ : nullptr;
      return given != nullptr ? Masked(x.value, given) : x;
    });
  }
  const std::optional<DType> declared = call.declared_dtype();
  if (call.layer().is_model() || (declared && !is_floating(*declared))) return;
  for (Datum& argument : call.arguments_) {
    argument =
        map_tensors(argument, [&](Masked x) { return Masked(autocast(call, x.value), x.mask); });
  }
}

Value* Tracer::autocast(const Call& call, Value* x) {
  if (!is_floating(dtype_of(x))) return x;
  if (dtype_of(x) != call.dtype()) return call.cast(x, call.dtype());
  const std::optional<DType> narrow = narrow_dtype(call.layer());
  if (of_unknown_dtype_.contains(x)) {
    Value* copy = call.op("Identity"_op, {x});
    if (narrow) narrow_dtypes_.emplace(copy, *narrow);
    mask_removals_.note_possible_copy(copy, x);
    return copy;
  }
  const auto found = narrow_dtypes_.find(x);
  const auto own = found != narrow_dtypes_.end() ? std::optional(found->second) : std::nullopt;
  return own == narrow ? x : call.op("Identity"_op, {x});
}

void Tracer::note_outputs(const Call& call, const Outputs& outputs) {
  FL_CHECK(!outputs.empty(), "expected it to have an output, but found none");
  const std::optional<DType> narrow = narrow_output_dtype(call.layer());
  for (std::size_t i = 0; i < outputs.size() && !call.scope().empty(); ++i) {
    Value* value = outputs[i].value;
    const std::string name = fmt::format("{}:{}", call.scope(), i);
    outputs_.emplace(name, value);
    if (value->name().empty()) value->set_name(name);
    Value* mask = outputs[i].mask;
    if (mask != nullptr && mask->name().empty()) mask->set_name(call.scope() + "/mask:0");
    if (call.layer().is_model()) continue;
    if (hides_output_dtype(call.layer())) of_unknown_dtype_.insert(value);
    narrow_dtypes_.erase(value);
    if (narrow && is_floating(dtype_of(value))) narrow_dtypes_.emplace(value, *narrow);
  }
}

void Tracer::note_unread(const Call& call, const Config& settings) {
  for (const std::string& setting : settings.unread()) {
    unread_.insert(
        fmt::format("{} of layer '{}' ({})", setting, call.scope(), call.layer().saved_class));
  }
}

Value*& Tracer::state(const Call& call, std::string_view name, const Shape& shape) {
  const std::string key = fmt::format("{}/{}", call.scope(), name);
  Value*& value = states_[key];
  if (value == nullptr) {
    const PartialShape declared(Ints(shape.begin(), shape.end()));
    variables_.push_back({key, Tensor::zeros(call.dtype(), shape), declared});
    value = graph_.root().add_argument(ir::Type::declared(call.dtype(), declared), key + ":0");
  }
  return value;
}

GraphState Tracer::finish_state(ir::Operands& results) const {
  for (const StateVariable& variable : variables_) results.emplace_back(states_.at(variable.name));
  return {.written = variables_};
}

Value* Tracer::find_output(std::string_view name) const {
  const auto found = outputs_.find(name);
  return found != outputs_.end() ? found->second : nullptr;
}

Value* Tracer::as_result(Value* value) const {
  const auto found = narrow_dtypes_.find(value);
  if (found == narrow_dtypes_.end()) return value;
  Emitter emitter(graph_.root());
  emitter.set_name(value->name().substr(0, value->name().rfind(':')));
  return emitter.cast(value, found->second);
}

}  // namespace fuseline::keras
