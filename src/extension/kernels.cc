#include "extension/kernels.h"

#include <algorithm>

#include "eager/run_op.h"
#include "extension/attributes.h"
#include "extension/user_code.h"
#include "ops/extension/kernel.h"

namespace fuseline::extension {
namespace {

void check_declared(const std::vector<TensorType>& outputs) {
  FL_CHECK(!outputs.empty(), "it declares no output");
  for (const TensorType& output : outputs) {
    FL_CHECK(is_numeric(output.dtype) || output.dtype == DType::kBool,
             "expected outputs of numbers or bools, but it declares {}", output.dtype);
    FL_CHECK(!output.shape || std::ranges::all_of(*output.shape, [](auto n) { return n >= -1; }),
             "it declares an output with a size below -1");
  }
}

struct LabelledKernel {
  std::string label;
  Kernel kernel;
};

ops::BoundKernel bind_kernel(const std::shared_ptr<const LabelledKernel>& own,
                             const ops::Attrs& attrs) {
  const auto attributes = std::make_shared<const Attributes>(attributes_of(attrs));
  const auto infer = [own, attributes](std::span<const TensorType> inputs) {
    return blaming(own->label, [&] {
      std::vector<TensorType> outputs = own->kernel.infer(inputs, *attributes);
      check_declared(outputs);
      return outputs;
    });
  };
  const auto compute = [own, attributes](std::span<const Tensor> inputs,
                                         std::span<Tensor> outputs) {
    blaming(own->label, [&] { own->kernel.compute(inputs, *attributes, outputs); });
  };
  return {infer, compute};
}

}  // namespace

OpEntry kernel_entry(const std::string& extension, const std::string& name, Kernel kernel) {
  auto named = std::make_unique<ops::NamedKernel>();
  named->extension = extension;
  named->name = name;
  named->row_inputs = kernel.row_inputs;
  const std::string label = named->label();
  FL_CHECK(kernel.infer && kernel.compute, "{}: it needs both `infer` and `compute`", label);
  std::ranges::sort(named->row_inputs);
  FL_CHECK(std::ranges::adjacent_find(named->row_inputs) == named->row_inputs.end() &&
               (named->row_inputs.empty() || named->row_inputs[0] >= 0),
           "{}: expected `row_inputs` to be distinct positions, from 0", label);
  named->bind = std::bind_front(bind_kernel, std::make_shared<const LabelledKernel>(
                                                 LabelledKernel{label, std::move(kernel)}));
  return {.label = label, .kernel = Object::wrap(DType::kResource, std::move(named))};
}

std::vector<Tensor> call_kernel(const OpEntry& entry, const std::vector<Tensor>& inputs,
                                const Attributes& attributes) {
  FL_CHECK(std::ranges::all_of(inputs, &Tensor::defined), "{}: an input is an undefined Tensor",
           entry.label);
  const ops::Attrs attrs = blaming(
      entry.label, [&] { return attrs_of(attributes).with(ops::kKernelAttr, entry.kernel); });
  std::vector<TensorType> types;
  types.reserve(inputs.size());
  for (const Tensor& input : inputs) types.push_back(ops::tensor_type_of(input));
  std::vector<Tensor> outputs(ops::kernel_in(attrs).bind(attrs).infer(types).size());
  eager::run_op(ops::instantiate("Kernel"_op, attrs), inputs, outputs);
  return outputs;
}

}  // namespace fuseline::extension
