#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/object.h"
#include "fuseline/extension.h"
#include "ops/attrs.h"
#include "ops/type.h"

// The op "Kernel" runs an extension's code. It holds that as a value, so nothing is registered.
namespace fuseline::ops {

// The attribute that holds a NamedKernel. All others are the kernel's own.
inline constexpr std::string_view kKernelAttr = "_kernel";

// A kernel with the attributes of one node: see fuseline::Kernel.
struct BoundKernel {
  std::function<std::vector<TensorType>(std::span<const TensorType> inputs)> infer;
  std::function<void(std::span<const Tensor> inputs, std::span<Tensor> outputs)> compute;
};

struct NamedKernel final : Object {
  static constexpr std::string_view kName = "a kernel";

  // For messages: "extension 'mine', kernel 'Cell'".
  std::string label() const;

  std::string extension;
  std::string name;
  std::vector<int> row_inputs;
  std::function<BoundKernel(const Attrs& attrs)> bind;
};

// Of a node's attributes, or an op's.
const NamedKernel& kernel_in(const Attrs& attrs);

TensorType tensor_type_of(const Type& type);
TensorType tensor_type_of(const Tensor& tensor);
// Whether one tensor could have both.
bool could_agree(const TensorType& a, const TensorType& b);
// For example "float32[?,7]".
std::string describe(const TensorType& type);

}  // namespace fuseline::ops
