#include "ops/axis_map.h"
#include "ops/registry.h"
#include "ops/strings/text.h"

namespace fuseline::ops {
namespace {

class Const final : public Op {
 public:
  explicit Const(AttrReader& attrs) : value_(attrs.get<Tensor>("value")) {}

  Types infer(const OperandTypes& /*in*/) const override { return {Type::of_constant(value_)}; }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override { call.output() = value_; }

 private:
  Tensor value_;
};

class Identity final : public Op {
 public:
  Types infer(const OperandTypes& in) const override { return {in[0]}; }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(0), Out());
    map.copy(0);
  }

  void run(Call& call) const override { call.output() = call.take(0); }
};

// Ends a region. Whoever runs the region reads its operands.
class Yield final : public Op {
 public:
  Types infer(const OperandTypes& /*in*/) const override { return {}; }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& /*call*/) const override {}
};

// Assert(condition, data...)
class Assert final : public Op {
 public:
  explicit Assert(AttrReader& attrs) : summarize_(attrs.get<std::int64_t>("summarize", 3)) {}

  Types infer(const OperandTypes& in) const override {
    FL_CHECK(in[0].dtype == DType::kBool, "expected a bool condition, found {}", in[0].dtype);
    return {};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    for (int i = 1; i < in.size(); ++i) map.use(i, AxisMap::Use::kNothing);
  }

  void run(Call& call) const override {
    if (call[0].item<bool>()) return;
    std::string message = "assertion failed:";
    for (int i = 1; i < call.size() && message.size() < kLongestMessage; ++i) {
      message += ' ' + shown(call[i]);
    }
    fail(ErrorCode::kInvalidArgument, "{}", message);
  }

 private:
  static constexpr std::size_t kLongestMessage = 1 << 16;
  static constexpr std::int64_t kMostShown = 1000;

  std::string shown(const Tensor& data) const {
    if (data.dtype() == DType::kString && data.size() == 1) {
      return std::string(data.item<std::string_view>().substr(0, kLongestMessage));
    }
    return excerpt(data, summarize_ < 0 ? kMostShown : std::min(summarize_, kMostShown));
  }

  std::int64_t summarize_;
};

const OpFamily kValuesFamily{
    "control",
    {
        define<Const>("Const"_op),
        define<Identity>("Identity"_op, {.operands = {"input"}}),
        define<Yield>("Yield"_op, {.operands = {variadic("results")}, .internal = true}),
        define<Assert>("Assert"_op,
                       {.operands = {"condition", variadic("data")}, .purity = Purity::kEffect}),
    }};

}  // namespace
}  // namespace fuseline::ops
