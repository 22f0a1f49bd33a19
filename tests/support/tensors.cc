#include "support/tensors.h"

#include "core/denormals.h"
#include "core/tensor_values.h"
#include "graph/text.h"
#include "ops/invoke.h"

namespace fuseline::test {
namespace {

void expect_inferred(const ops::Type& type, const Tensor& value) {
  EXPECT_EQ(to_string(type.dtype), to_string(value.dtype()));
  EXPECT_TRUE(is_compatible(type.partial_shape(), value.shape()))
      << "inferred " << to_string(type) << " for " << to_string(value);
  if (!is_integer(value.dtype()) && value.dtype() != DType::kBool) return;
  const std::vector<std::int64_t> values = to_ints(value);
  for (const std::int64_t element : values) {
    EXPECT_TRUE(element >= type.range.min && element <= type.range.max)
        << element << " is outside the inferred range";
  }
  if (type.ints()) {
    EXPECT_EQ(*type.ints(), values);
  }
}

}  // namespace

Tensor tensor(std::string_view text) {
  static int random_tensors = 0;
  std::string spelled(text);
  if (spelled.ends_with("{...}"))
    spelled.insert(spelled.size() - 1, std::to_string(++random_tensors));
  return *ir::parse("() { yield " + spelled + " }")->root().results()[0]->constant();
}

std::vector<Tensor> run_op(std::string_view name, const std::vector<Tensor>& inputs,
                           const ops::Attrs& attrs) {
  const ops::OpId op = ops::op_named(name);
  const FlushDenormals flush;
  Context context;
  std::vector<Tensor> outputs = ops::invoke(op, context, inputs, attrs);
  ops::Types constants;
  constants.reserve(inputs.size());
  for (const Tensor& input : inputs) constants.push_back(ops::Type::of_constant(input));
  const ops::Types inferred = ops::infer(ops::instantiate(op, attrs), constants);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    SCOPED_TRACE(fmt::format("output {} of {}", i, name));
    expect_inferred(inferred[i], outputs[i]);
    outputs[i] = Context::detach(outputs[i]);
  }
  return outputs;
}

}  // namespace fuseline::test
