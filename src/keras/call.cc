#include "keras/call.h"

#include <algorithm>

#include "keras/layer.h"
#include "keras/tracer.h"

namespace fuseline::keras {

Call::Call(Tracer& tracer, ir::Region& region, Layer& layer, std::string scope,
           std::vector<Datum> arguments, Config keywords)
    : Emitter(region),
      tracer_(&tracer),
      layer_(&layer),
      scope_(std::move(scope)),
      arguments_(std::move(arguments)),
      keywords_(std::move(keywords)) {
  set_name(scope_);
}

const Release& Call::release() const { return tracer_->release(); }
const std::string& Call::class_name() const { return layer_->class_name; }
const Config& Call::config() const { return layer_->config; }

DType Call::dtype() const {
  return declared_dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
}

std::optional<DType> Call::declared_dtype() const { return layer_->declared_dtype(); }

Masked Call::input() const {
  const std::vector<Masked> all = inputs();
  FL_CHECK(all.size() == 1, "expected one input, but found {}", all.size());
  return all[0];
}

Masked Call::float_input() const {
  const auto [x, mask] = input();
  return {cast(x, dtype()), mask};
}

std::vector<Masked> Call::inputs() const { return argument(0, "inputs").tensors(); }

const Datum& Call::argument(std::size_t position, std::string_view keyword) const {
  return position < arguments_.size() ? arguments_[position] : keywords_.get(keyword);
}

Tensor Call::weight_tensor(std::string_view name, const Ints& shape) const {
  Tensor weight = find_weight(name);
  if (!weight.defined()) {
    fail(ErrorCode::kDataLoss, "expected the weight {}, but the file does not hold it", name);
  }
  if (!is_compatible(shape, weight.shape()) || !is_numeric(weight.dtype())) {
    fail(ErrorCode::kDataLoss, "expected the weight {} to be numbers of shape {}, but found {}{}",
         name, fuseline::to_string(PartialShape(shape)), weight.dtype(), weight.shape());
  }
  if (!is_floating(weight.dtype()) || weight.dtype() == dtype()) return weight;
  return computed("Cast"_op, {weight}, {{"DstT", dtype()}});
}

Value* Call::named_constant(const Tensor& value, std::string_view name) const {
  Value* named = constant(value);
  if (named->name().empty()) named->set_name(fmt::format("{}/{}:0", scope_, name));
  return named;
}

Tensor Call::find_weight(std::string_view name) const {
  const auto found = layer_->weights.find(name);
  return found != layer_->weights.end() ? found->second->get() : Tensor();
}

std::optional<std::string> Call::asset(std::string_view name) const {
  const auto found = layer_->assets.find(name);
  if (found == layer_->assets.end()) return std::nullopt;
  return found->second;
}

Call Call::inside(ir::Region& body) const {
  Call call(*tracer_, body, *layer_, scope_, arguments_, keywords_);
  call.training_ = training_;
  call.set_name(scope_ + "/while");
  return call;
}

}  // namespace fuseline::keras
