#include "passes/mixed/mixed_precision_pass.h"

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <numbers>
#include <vector>

#include "core/interruption.h"
#include "core/tensor_values.h"
#include "graph/builder.h"
#include "graph/edit.h"
#include "ops/math/cast.h"
#include "passes/mixed/op_kinds.h"
#include "passes/mixed/plan.h"

namespace fuseline::passes {
namespace mixed {
namespace {

ir::Type widened_type(ir::Type type) {
  type.dtype = ops::widened(type.dtype);
  if (type.stacked) type.stacked = std::make_shared<const ir::Type>(widened_type(*type.stacked));
  return type;
}

ir::Attrs widened_attrs(const ir::Attrs& attrs) {
  ir::Attrs wide = attrs;
  for (const ir::Attrs::Entry& entry : attrs.entries()) {
    const auto* dtype = entry.value.get_if<DType>();
    if (dtype != nullptr && is_half(*dtype)) wide.set(entry.name, DType::kFloat32);
  }
  return wide;
}

// The factors in the definitions of GELU get their digits back, so that it is recognised.
std::optional<double> gelu_factor_in(const ir::Value& value) {
  using std::numbers::sqrt2;
  const Tensor* constant = value.constant();
  if (constant == nullptr || constant->rank() != 0) return std::nullopt;
  for (const double factor : {sqrt2, 1 / sqrt2, sqrt2 * std::numbers::inv_sqrtpi, 0.044715}) {
    if (identical(*constant, from_doubles(constant->dtype(), {}, {&factor, 1}))) return factor;
  }
  return std::nullopt;
}

// A penalty swallows the low digits of the score that it is added to, which decides the weights of
// a row whose keys are all masked. It swallows the same ones in float32 once it is scaled by the
// digits that `dtype` lacks. A softmax cannot tell the two sizes apart.
ir::Value* stretched_penalty(const ir::Builder& builder, ir::Operand penalty, DType dtype) {
  constexpr double kFarFromOverflow = -1e30;
  ir::Value* factor = builder.float_scalar(dtype == DType::kFloat16 ? 0x1p13 : 0x1p16);
  ir::Value* scaled = builder.op("Maximum"_op, {builder.op("Mul"_op, {penalty, factor}),
                                                builder.float_scalar(kFarFromOverflow)});
  ir::Value* masks = builder.op("LessEqual"_op, {penalty, builder.float_scalar(-kLeastPenalty)});
  return builder.op("SelectV2"_op, {masks, builder.op("Minimum"_op, {penalty, scaled}), penalty});
}

// Each value that becomes float32 is followed by a cast back, which its readers see at first. Those
// that are widened in their turn go past it, and the casts that nothing reads are dropped.
class Widener {
 public:
  explicit Widener(WideningPlan plan) : plan_(std::move(plan)) {}

  void widen(const ir::Graph& graph) {
    widen_region(graph.root());
    for (ir::Node* cast : roundings_) {
      if (!cast->is_erased()) ir::erase_if_dead(*cast);
    }
    for (ir::Node* node : graph.root().nodes()) {
      if (node->is("Const"_op) && !node->has_uses()) node->erase();
    }
  }

 private:
  void widen_region(const ir::Region& region) {
    for (ir::Node* node : region.nodes()) {
      Interruption::poll_current();
      if (plan_.nodes.contains(node)) {
        rebuild(*node);
      } else if (node->region_count() > 0) {
        widen_regions_of(*node);
      } else {
        measure_wide_operands(*node);
      }
    }
  }

  ir::Operand wide(const ir::Builder& builder, ir::Operand operand) {
    if (!is_half(operand.value)) return operand;
    if (const auto found = wide_.find(operand.value); found != wide_.end())
      return {found->second, operand.name};
    const Tensor* constant = operand->constant();
    if (constant == nullptr)
      return {builder.op("Cast"_op, {operand}, {{"DstT", DType::kFloat32}}), operand.name};
    ir::Value* copy = builder.constant(ops::cast(Context(), *constant, DType::kFloat32));
    if (copy->name().empty()) copy->set_name(operand->name());
    wide_.emplace(operand.value, copy);
    return {copy, operand.name};
  }

  // The readers of `value` get it as `dtype`.
  void round_for_readers(const ir::Builder& builder, ir::Value* value, DType dtype) {
    if (!is_half(dtype)) return;
    ir::Node& cast = builder.node("Cast"_op, {value}, {{"DstT", dtype}});
    value->replace_uses_with(cast.output());
    cast.set_operand(0, value);
    wide_.emplace(cast.output(), value);
    roundings_.push_back(&cast);
  }

  ir::Operand wide_operand(const ir::Builder& builder, const ir::Node& node, int index) {
    const ir::Operand narrow = node.operand(index);
    if (node.is_any({"Mul"_op, "RealDiv"_op})) {
      if (const auto factor = gelu_factor_in(*narrow.value)) return builder.float_scalar(*factor);
    }
    const ir::Operand operand = wide(builder, narrow);
    if (!plan_.penalties.contains(std::pair(&node, index))) return operand;
    const DType dtype = narrow->type().dtype;
    if (index == 0 || !node.is("Sub"_op)) return stretched_penalty(builder, operand, dtype);
    return builder.op("Neg"_op,
                      {stretched_penalty(builder, builder.op("Neg"_op, {operand}), dtype)});
  }

  void rebuild(ir::Node& node) {
    const ir::Builder builder(node);
    ir::Operands operands;
    for (int i = 0; i < node.operand_count(); ++i)
      operands.push_back(wide_operand(builder, node, i));
    const ir::Node& twin = builder.node(node.op(), operands, widened_attrs(node.attrs()));
    for (ir::Value* output : node.outputs()) {
      ir::Value* result = twin.output(output->index());
      output->replace_uses_with(result);
      round_for_readers(builder, result, output->type().dtype);
    }
    node.erase();
  }

  void measure_wide_operands(ir::Node& node) {
    for (int i = 0; i < node.operand_count(); ++i) {
      const ir::Operand operand = node.operand(i);
      if (wide_.contains(operand.value) && reads_shape_of(node, i))
        node.set_operand(i, {wide_.at(operand.value), operand.name});
    }
    if (node.is_stale()) node.infer();
  }

  void widen_regions_of(ir::Node& node) {
    std::vector<std::pair<int, DType>> carried;
    for (const ir::Value* output : node.outputs()) {
      if (plan_.carried.contains(output))
        carried.emplace_back(output->index(), output->type().dtype);
    }
    const bool is_loop = node.is("While"_op);
    for (int i = 0; i < node.region_count(); ++i) {
      ir::Region& region = node.region(i);
      for (const auto& [index, dtype] : carried) {
        if (!is_loop) break;
        ir::Value* argument = region.argument(index);
        argument->set_type(widened_type(argument->type()));
        round_for_readers(ir::Builder(region.front()), argument, dtype);
      }
      widen_region(region);
      if (is_loop && i == 0) continue;  // It yields the condition.
      for (const auto& [index, dtype] : carried)
        region.yield().set_operand(index, wide(ir::Builder(region), region.results()[index]));
    }
    for (const auto& [index, dtype] : carried) {
      if (is_loop) node.set_operand(index, wide(ir::Builder(node), node.operand(index)));
    }
    node.infer();
    ir::Builder after(*node.next());
    after.set_name(node.name());
    for (const auto& [index, dtype] : carried) round_for_readers(after, node.output(index), dtype);
  }

  const WideningPlan plan_;
  absl::flat_hash_map<const ir::Value*, ir::Value*> wide_;
  std::vector<ir::Node*> roundings_;
};

}  // namespace
}  // namespace mixed

bool widen_halves(ir::Graph& graph) {
  mixed::WideningPlan plan = mixed::plan_widening(graph);
  if (plan.nodes.empty()) return false;
  mixed::Widener(std::move(plan)).widen(graph);
  return true;
}

}  // namespace fuseline::passes
