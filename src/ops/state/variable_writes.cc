// A write to a variable, as a function from its value to its next value.
#include <algorithm>
#include <array>

#include "ops/array/gather.h"
#include "ops/array/scatter.h"
#include "ops/array/strided_copy.h"
#include "ops/choices.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/supported_dtypes.h"

namespace fuseline::ops {
namespace {

constexpr std::array kCombines{"replace", "add", "subtract", "multiply", "divide", "min", "max"};
static_assert(static_cast<std::size_t>(Combine::kMax) + 1 == kCombines.size());

class Update : public Op {
 public:
  explicit Update(AttrReader& attrs)
      : combine_(read_choice<Combine>(attrs, "combine", kCombines)) {}

  Types infer(const OperandTypes& in) const override {
    if (combine_ == Combine::kReplace) {
      expect_supported(ElementTypes{}, in[0].dtype);
    } else {
      expect_supported(NumberTypes{}, in[0].dtype);
    }
    return {in[0].layout()};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

 protected:
  // In place if nothing else holds the value, as after the first write of a call.
  void update(Call& call, const Tensor& updates, std::span<const std::int64_t> rows) const {
    expect_dtype(updates, call[0].dtype(), "updates");
    if (combine_ == Combine::kDivide && is_integer(updates.dtype())) {
      visit(IntegerTypes{}, updates.dtype(), [&]<typename T>() {
        FL_CHECK(std::ranges::count(updates.data<T>(), 0) == 0, "integer division by zero");
      });
    }
    Tensor value = call.take(0);
    if (!value.is_exclusive()) value = copied(call.context(), value);
    scatter_rows(combine_, updates, rows, value);
    call.output() = std::move(value);
  }

 private:
  Combine combine_;
};

// Unlike arithmetic, it does not broadcast.
class UpdateAll final : public Update {
 public:
  using Update::Update;

  void run(Call& call) const override {
    expect_shape(call[1], call[0].shape(), "updates");
    update(call, call[1], std::array<std::int64_t, 1>{0});
  }
};

// `updates` has a row for each index, or is a scalar.
class UpdateRows final : public Update {
 public:
  using Update::Update;

  void run(Call& call) const override {
    expect_min_rank(call[0], 1, "the variable");
    const Tensor& indices = call[1];
    const Tensor rows =
        flat_positions(call.context(), indices.reshaped({indices.size(), 1}), call[0].shape());
    Shape shape = indices.shape();
    shape.append(call[0].shape().slice(1, call[0].rank()));
    const Tensor updates = call[2].rank() == 0 ? filled(call.context(), shape, call[2]) : call[2];
    expect_shape(updates, shape, "updates");
    update(call, updates, rows.data<std::int64_t>());
  }
};

const OpFamily kVariableWritesFamily{
    "state",
    {define<UpdateAll>("UpdateAll"_op, {.operands = {"value", "updates"}, .internal = true}),
     define<UpdateRows>("UpdateRows"_op,
                        {.operands = {"value", "indices", "updates"}, .internal = true})}};

}  // namespace
}  // namespace fuseline::ops
