#include "records/inputs.h"

#include <utility>

#include "core/check.h"
#include "core/messages.h"

namespace fuseline::records {

const TensorSpec* find_input(std::span<const TensorSpec> inputs, std::string_view key) {
  const TensorSpec* near = nullptr;
  for (const TensorSpec& input : inputs) {
    if (input.key == key) return &input;
    if (input.key.starts_with(key) && std::string_view(input.key).substr(key.size()) == ":0") {
      near = &input;
    }
  }
  return near;
}

const TensorSpec& input_named(std::span<const TensorSpec> inputs, std::string_view key) {
  if (const TensorSpec* input = find_input(inputs, key)) return *input;
  fail(ErrorCode::kInvalidArgument, "the model has no input '{}'; it has {}", key,
       listed_keys(inputs));
}

void add_input(TensorMap& tensors, const TensorSpec& input, Tensor tensor) {
  const bool is_new = tensors.emplace(input.key, std::move(tensor)).second;
  FL_CHECK(is_new, "input '{}' is given twice", input.key);
}

}  // namespace fuseline::records
