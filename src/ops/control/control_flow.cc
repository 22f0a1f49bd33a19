#include "ops/control/control_flow.h"

#include <algorithm>

#include "core/tensor_values.h"
#include "ops/registry.h"

namespace fuseline::ops {

bool condition_holds(const Tensor& condition) {
  if (condition.rank() != 0) return condition.size() != 0;
  if (condition.dtype() == DType::kBool) return condition.item<bool>();
  if (condition.dtype() == DType::kString) return !condition.item<std::string_view>().empty();
  return to_doubles(condition).front() != 0;
}

namespace {

// Two lists of types that must agree in length and dtypes, joined one by one.
Types join_all(const Types& a, const Types& b, std::string_view what) {
  FL_CHECK(a.size() == b.size(), "expected {} {}, found {}", a.size(), what, b.size());
  Types joined;
  for (std::size_t i = 0; i < a.size(); ++i) {
    FL_CHECK(a[i].dtype == b[i].dtype, "expected {} at position {} of the {}, found {}", a[i].dtype,
             i, what, b[i].dtype);
    joined.push_back(join(a[i], b[i]));
  }
  return joined;
}

// The shape alone. Contents would widen a little on each pass over a loop, and never settle.
Type carried_type(const Type& type) {
  Type carried = type.layout();
  if (type.stacked) carried.stacked = std::make_shared<const Type>(type.stacked->layout());
  return carried;
}

class While final : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    Types carried;
    for (int i = 0; i < in.size(); ++i) carried.push_back(carried_type(in[i]));
    // Each pass either forgets something or is the last.
    while (true) {
      Types joined = join_all(carried, in.infer_region(kBody, carried), "loop variables");
      if (joined == carried) break;
      carried = std::move(joined);
    }
    const std::size_t conditions = in.infer_region(kCondition, carried).size();
    FL_CHECK(conditions == 1, "expected one loop condition, found {}", conditions);
    return carried;
  }

  // Its regions say what becomes of axes.
  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const std::span<Tensor> carried(call.size() > 0 ? &call.output() : nullptr, call.size());
    for (int i = 0; i < call.size(); ++i) carried[i] = call.take(i);
    std::vector<Tensor> lent(carried.size());
    Tensor condition;
    while (true) {
      std::copy(carried.begin(), carried.end(), lent.begin());
      call.regions().run(kCondition, lent, {&condition, 1});
      if (!condition_holds(condition)) return;
      call.regions().run(kBody, carried, carried);
    }
  }

 private:
  static constexpr int kCondition = 0;
  static constexpr int kBody = 1;
};

class If final : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    return join_all(in.infer_region(0, {}), in.infer_region(1, {}), "branch results");
  }

  // Its regions say what becomes of axes.
  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const int count = call.output_count();
    call.regions().run(condition_holds(call[0]) ? 0 : 1, {},
                       std::span(count > 0 ? &call.output() : nullptr, count));
  }
};

const OpFamily kControlFlowFamily{
    "control",
    {
        define<While>("While"_op,
                      {.operands = {variadic("initial")}, .internal = true, .regions = 2}),
        define<If>("If"_op, {.operands = {"cond"}, .internal = true, .regions = 2}),
    }};

}  // namespace
}  // namespace fuseline::ops
