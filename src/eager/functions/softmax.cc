#include <numeric>

#include "eager/function.h"
#include "eager/run_op.h"
#include "fuseline/array.h"
#include "fuseline/nn.h"
#include "ops/operand_checks.h"

namespace fuseline {
namespace eager {
namespace {

constinit const SharedOp kSoftmax("Softmax"_op);
constinit const SharedOp kLogSoftmax("LogSoftmax"_op);

// The ops work on the last axis, so another one trades places with it.
template <const SharedOp& kOp>
Tensor along_axis(const Tensor& logits, std::optional<std::int64_t> axis) {
  const int last = logits.rank() - 1;
  const int along = ops::checked_axis(axis.value_or(-1), logits.rank());
  if (along == last) return apply(kOp, logits);
  ops::Ints swapped(logits.rank());
  std::iota(swapped.begin(), swapped.end(), 0);
  std::swap(swapped[along], swapped[last]);
  return transpose(apply(kOp, transpose(logits, swapped).as<Tensor>()), swapped);
}

}  // namespace
}  // namespace eager

Value nn::softmax(const Value& logits, const Value& axis, std::string_view name) {
  return eager::call<"nn.softmax", "logits axis name", eager::along_axis<eager::kSoftmax>>(
      logits, axis, name);
}

Value nn::log_softmax(const Value& logits, const Value& axis, std::string_view name) {
  return eager::call<"nn.log_softmax", "logits axis name", eager::along_axis<eager::kLogSoftmax>>(
      logits, axis, name);
}

}  // namespace fuseline
