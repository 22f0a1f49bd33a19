#include "fuseline/extension.h"

#include <algorithm>

#include "core/messages.h"
#include "extension/attributes.h"
#include "extension/kernels.h"
#include "extension/layers.h"
#include "extension/user_code.h"
#include "ops/extension/kernel.h"
#include "passes/pipeline.h"

namespace fuseline {
namespace {

using Definition = Extension::Definition;

std::string label_of(const Definition& definition, std::string_view kind, std::string_view name,
                     bool has_functions) {
  std::string label = fmt::format("extension '{}', {} '{}'", definition.name, kind, name);
  FL_CHECK(!name.empty() && has_functions, "{}: it lacks a name or a function", label);
  return label;
}

// Copies of the extension keep the definition as it was.
template <typename Entry>
void add_entry(std::shared_ptr<const Definition>& definition,
               Definition::ByName<Entry> Definition::* entries, const std::string& name,
               Entry entry) {
  FL_CHECK(!((*definition).*entries).contains(name), "{}: it is given twice", entry.label);
  auto grown = std::make_shared<Definition>(*definition);
  ((*grown).*entries).emplace(name, std::move(entry));
  definition = std::move(grown);
}

TraceFunction bind_op(const std::string& label, const OpFunction& function,
                      const ir::Attrs& attrs) {
  return extension::tracer_of(label, [function, attributes = extension::attributes_of(attrs)](
                                         const std::vector<Tensor>& inputs) {
    return function({inputs.begin(), inputs.end()}, attributes);
  });
}

ir::Types example_types(const std::string& label, const FusionRule& rule) {
  if (rule.examples.empty()) {
    return ir::Types(rule.operands.size(), ir::Type::of_rank(DType::kFloat32, 2));
  }
  FL_CHECK(rule.examples.size() == rule.operands.size(),
           "{}: expected the types of {} operands, but found {}", label, rule.operands.size(),
           rule.examples.size());
  ir::Types types;
  for (const TensorType& example : rule.examples) {
    types.push_back(ir::Type::declared(example.dtype, example.shape));
  }
  return types;
}

}  // namespace

Extension::Extension(std::string name)
    : definition_(std::make_shared<const Definition>(Definition{std::move(name)})) {
  FL_CHECK(!definition_->name.empty(), "an extension needs a name");
}

const std::string& Extension::name() const { return definition_->name; }

Extension& Extension::add_op(const std::string& op, OpFunction function,
                             std::vector<std::string> outputs) {
  const std::string label = label_of(*definition_, "op", op, function != nullptr);
  add_entry(definition_, &Definition::ops, op,
            OpEntry{.label = label,
                    .outputs = std::move(outputs),
                    .bind = std::bind_front(bind_op, label, std::move(function))});
  return *this;
}

Extension& Extension::add_layer(const std::string& layer, LayerFunction function) {
  const std::string label = label_of(*definition_, "layer", layer, function != nullptr);
  add_entry(definition_, &Definition::layers, layer,
            extension::layer_entry(label, std::move(function), nullptr));
  return *this;
}

Extension& Extension::add_cell(const std::string& cell, StateSizes state_sizes,
                               LayerFunction step) {
  const std::string label = label_of(*definition_, "cell", cell, state_sizes && step);
  add_entry(definition_, &Definition::layers, cell,
            extension::layer_entry(label, std::move(step), std::move(state_sizes)));
  return *this;
}

Extension& Extension::add_activation(const std::string& activation, TensorFunction function) {
  const std::string label = label_of(*definition_, "activation", activation, function != nullptr);
  add_entry(definition_, &Definition::activations, activation,
            ActivationEntry{label, extension::tracer_of(label, std::move(function))});
  return *this;
}

Extension& Extension::add_fusion(const std::string& pass_name, FusionRule rule) {
  const std::string label =
      label_of(*definition_, "pass", pass_name, rule.pattern && rule.replacement);
  FL_CHECK(std::ranges::count(definition_->fusions, pass_name, &FusionEntry::pass_name) == 0,
           "{}: it is given twice", label);
  FL_CHECK(std::ranges::count(passes::standard_pass_names(), pass_name) == 0,
           "{}: one of Fuseline's own passes has that name", label);
  FusionEntry entry{label,
                    pass_name,
                    rule.operands,
                    example_types(label, rule),
                    extension::tracer_of(label + ", its pattern", std::move(rule.pattern)),
                    extension::tracer_of(label, std::move(rule.replacement)),
                    nullptr};
  if (rule.condition) {
    entry.condition = [label = label + ", its condition",
                       condition = std::move(rule.condition)](const ir::Types& operands) {
      std::vector<TensorType> types;
      for (const ir::Type& operand : operands) types.push_back(ops::tensor_type_of(operand));
      return extension::blaming(label, [&] { return condition(types); });
    };
  }
  auto grown = std::make_shared<Definition>(*definition_);
  grown->fusions.push_back(std::move(entry));
  definition_ = std::move(grown);
  return *this;
}

Extension& Extension::add_kernel(const std::string& kernel_name, Kernel kernel) {
  FL_CHECK(!kernel_name.empty(), "extension '{}': a kernel needs a name", name());
  add_entry(definition_, &Definition::kernels, kernel_name,
            extension::kernel_entry(name(), kernel_name, std::move(kernel)));
  return *this;
}

std::vector<std::string> Extension::kernel_names() const {
  std::vector<std::string> names;
  names.reserve(definition_->kernels.size());
  for (const auto& [kernel_name, entry] : definition_->kernels) names.push_back(kernel_name);
  return names;
}

std::vector<Tensor> Extension::call(std::string_view kernel_name, const std::vector<Tensor>& inputs,
                                    const Attributes& attributes) const {
  const auto found = definition_->kernels.find(kernel_name);
  if (found == definition_->kernels.end()) {
    fail(ErrorCode::kNotFound, "extension '{}' has no kernel '{}'; its kernels are {}", name(),
         kernel_name, listing(kernel_names()));
  }
  return extension::call_kernel(found->second, inputs, attributes);
}

}  // namespace fuseline
