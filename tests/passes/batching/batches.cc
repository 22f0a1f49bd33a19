#include "passes/batching/batches.h"

#include <array>

#include "core/tensor_values.h"
#include "graph/evaluator.h"
#include "support/tensors.h"

namespace fuseline::test {
namespace {

using Tensors = std::vector<Tensor>;

// Integers are from 0 to 3, and dynamic dimensions after the first are `length`.
Tensor random_rows(const ir::Type& type, std::int64_t rows, std::int64_t length,
                   std::mt19937& random) {
  Shape shape{rows};
  for (int axis = 1; axis < type.rank(); ++axis) {
    shape.push_back(type.dim(axis).is_known() ? type.dim(axis).value() : length);
  }
  if (type.dtype == DType::kString) {
    constexpr std::array<std::string_view, 6> kTexts{"a", "b c", "c a b a", "d d", "b a c", ""};
    std::vector<std::string_view> texts(shape.element_count());
    for (std::string_view& text : texts) text = kTexts[random() % kTexts.size()];
    return Tensor::from<std::string_view>(texts, shape);
  }
  std::vector<double> values(shape.element_count());
  for (double& value : values) value = static_cast<double>(random() % 64) / 16;
  return from_doubles(type.dtype, shape, values);
}

Tensors joined(const std::vector<Tensors>& calls, std::size_t count) {
  Tensors all;
  for (std::size_t i = 0; i < count; ++i) {
    Tensors parts;
    for (const Tensors& call : calls) parts.push_back(call[i]);
    parts.push_back(Tensor::scalar(0));
    all.push_back(run_op("ConcatV2", parts)[0]);
  }
  return all;
}

}  // namespace

std::optional<::testing::AssertionResult> batch_equals_calls(const ir::Graph& graph, bool has_guard,
                                                             std::mt19937& random) {
  const auto length = static_cast<std::int64_t>(1 + random() % 4);
  std::vector<Tensors> calls(2 + random() % 2);
  for (Tensors& call : calls) {
    const auto rows = static_cast<std::int64_t>(1 + random() % 3);
    for (const ir::Value* input : graph.root().arguments()) {
      call.push_back(random_rows(input->type(), rows, length, random));
    }
  }
  Context context;
  const Tensors inputs = joined(calls, calls[0].size());
  Tensors batch;
  try {
    batch = ir::evaluate(graph, inputs, context);
  } catch (const Error&) {
    return std::nullopt;
  }
  if (has_guard && !batch.back().item<bool>()) return std::nullopt;
  if (has_guard) batch.pop_back();
  for (const Tensor& output : batch) {
    if (output.rank() == 0 || output.dim(0) != inputs[0].dim(0)) return std::nullopt;
  }

  try {
    for (Tensors& call : calls) call = ir::evaluate(graph, call, context);
    const Tensors apart = joined(calls, batch.size());
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (auto same = close(batch[i], apart[i]); !same) return same;
    }
  } catch (const Error& error) {
    return ::testing::AssertionFailure() << "only the batch runs: " << error.what();
  }
  return ::testing::AssertionSuccess();
}

}  // namespace fuseline::test
