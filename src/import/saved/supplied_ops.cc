#include "import/saved/supplied_ops.h"

#include <algorithm>

#include "base/tensor_proto.h"
#include "base/wire.h"
#include "import/saved/output_names.h"

namespace fuseline::importer {
namespace {

namespace op_def {
enum Field : std::uint32_t { kName = 1, kOutputs = 3, kAttrs };
enum ArgumentField : std::uint32_t { kType = 3, kTypeAttr, kNumberAttr, kTypeListAttr };
enum AttrField : std::uint32_t { kDefault = 3 };
}  // namespace op_def

}  // namespace

ops::Attrs SuppliedOp::attrs_of(const SavedNode& node) const {
  ops::Attrs attrs = node.attrs();
  for (const std::string_view attr : repeated_bytes(definition_, op_def::kAttrs)) {
    const std::string_view name = field_bytes(attr, op_def::kName);
    const WireField fallback = find_field(attr, op_def::kDefault);
    if (fallback.number == 0 || name.starts_with('_') || attrs.find(name) != nullptr) continue;
    if (auto value = read_attr_value(fallback.bytes)) attrs.set(name, std::move(*value));
  }
  return attrs;
}

std::vector<SuppliedOp::Output> SuppliedOp::outputs_of(const SavedNode& node) const {
  const ops::Attrs attrs = attrs_of(node);
  std::vector<Output> outputs;
  std::int64_t total = 0;
  for (const std::string_view message : repeated_bytes(definition_, op_def::kOutputs)) {
    const std::string_view type = field_bytes(message, op_def::kTypeAttr);
    const std::string_view number = field_bytes(message, op_def::kNumberAttr);
    const std::string_view types = field_bytes(message, op_def::kTypeListAttr);
    Output output{field_bytes(message, op_def::kName), {}};
    if (types.empty()) {
      const std::int64_t count = number.empty() ? 1 : attrs.get<std::int64_t>(number);
      FL_CHECK(count >= 0 && count <= kLongestList - total, "{}={} is no length of a list", number,
               count);
      output.dtypes.assign(count, type.empty()
                                      ? read_dtype(find_field(message, op_def::kType).integer())
                                      : attrs.get<DType>(type));
    } else {
      output.dtypes = attrs.get<ops::DTypes>(types);
    }
    total += std::ssize(output.dtypes);
    outputs.push_back(std::move(output));
  }
  return outputs;
}

std::optional<ops::DTypes> SuppliedOp::output_dtypes_of(const SavedNode& node) const {
  if (definition_.empty()) return std::nullopt;
  ops::DTypes dtypes;
  for (const Output& output : outputs_of(node)) {
    dtypes.insert(dtypes.end(), output.dtypes.begin(), output.dtypes.end());
  }
  return dtypes;
}

std::optional<std::int64_t> SuppliedOp::first_output_named(const SavedNode& node,
                                                           std::string_view name) {
  if (!definition_.empty()) {
    std::int64_t index = 0;
    for (const Output& output : outputs_of(node)) {
      if (output.name == name) return index;
      index += std::ssize(output.dtypes);
    }
    return std::nullopt;
  }
  if (entry_->outputs.empty()) {
    has_unplaced_output_ |= !has_listed_outputs(node.op);
    return importer::first_output_named(node, name);
  }
  const std::optional<std::int64_t> index =
      first_output_among({entry_->outputs.begin(), entry_->outputs.end()}, node, name);
  FL_CHECK(index, "{} ({}): {}: the model reads its output '{}', which is not among its `outputs`",
           node.name, node.op, entry_->label, name);
  return index;
}

SuppliedOp* SuppliedOps::find(std::string_view op) {
  const OpEntry* entry = extensions_.op(op);
  if (entry == nullptr) return nullptr;
  if (const auto known = found_.find(entry); known != found_.end()) return &known->second;
  const std::vector<std::string_view> all = repeated_bytes(definitions_, 1);
  const auto own = std::ranges::find(
      all, op, [](std::string_view definition) { return field_bytes(definition, op_def::kName); });
  return &found_.try_emplace(entry, *entry, own != all.end() ? *own : "").first->second;
}

}  // namespace fuseline::importer
