#include "import/saved/structured_value.h"

#include <array>
#include <map>
#include <optional>
#include <span>

#include "core/check.h"

namespace fuseline::importer {
namespace {

// Absent for other composite tensors, whose parts are only numbered.
std::optional<CompositeSpec::Kind> composite_kind(std::string_view spec, std::size_t parts) {
  const std::int64_t spec_class = find_field(spec, TypeSpec::kClass).integer();
  if (spec_class == TypeSpec::kSparse && parts == 3) return CompositeSpec::Kind::kSparse;
  if (spec_class == TypeSpec::kRagged && parts >= 2) return CompositeSpec::Kind::kRagged;
  return std::nullopt;
}

// Finds the sparse and ragged tensors among the fields of an extension type, by walking its spec in
// the order in which TensorFlow flattens it.
class NestedComposites {
 public:
  // Each is named by its path, such as "KEY/tokens". None if the spec does not tally with `parts`.
  static std::vector<CompositeSpec> of(std::string_view spec, const std::string& key,
                                       std::span<const TensorSpec> parts) {
    NestedComposites walk(parts);
    walk.visit_spec(spec, key, 0);
    return walk.next_ == parts.size() ? std::move(walk.found_) : std::vector<CompositeSpec>();
  }

 private:
  explicit NestedComposites(std::span<const TensorSpec> parts) : parts_(parts) {}

  void visit_spec(std::string_view spec, const std::string& key, int depth) {
    if (find_field(spec, TypeSpec::kClass).integer() == TypeSpec::kExtension) {
      for (const auto field : repeated_bytes(
               field_bytes(field_bytes(spec, TypeSpec::kState), StructuredValue::kTuple), 1)) {
        const std::vector<std::string_view> pair =
            repeated_bytes(field_bytes(field, StructuredValue::kTuple), 1);
        if (pair.size() == 2)
          visit(pair[1], key, field_bytes(pair[0], StructuredValue::kText), depth + 1);
      }
      return;
    }
    const std::size_t first = next_;
    const auto count = static_cast<std::uint32_t>(find_field(spec, TypeSpec::kPartCount).integer());
    next_ += count;
    const std::optional<CompositeSpec::Kind> kind = composite_kind(spec, count);
    if (!kind || next_ > parts_.size()) return;
    found_.push_back({key, *kind, {}});
    for (const TensorSpec& part : parts_.subspan(first, count))
      found_.back().parts.push_back(part.key);
  }

  void visit(std::string_view value, std::string_view parent, std::string_view name, int depth) {
    constexpr int kDeepest = 32;
    FL_CHECK(depth <= kDeepest, "the fields of an extension type may nest {} deep", kDeepest);
    const std::string key = fmt::format("{}/{}", parent, name);
    if (find_field(value, StructuredValue::kTensorSpec).number != 0) ++next_;
    if (const WireField spec = find_field(value, StructuredValue::kTypeSpec); spec.number != 0)
      visit_spec(spec.bytes, key, depth);
    for (const MapEntry& entry : read_map(field_bytes(value, StructuredValue::kDict), 1))
      visit(entry.value, key, entry.key, depth + 1);
    int index = 0;
    for (const auto sequence : {StructuredValue::kList, StructuredValue::kTuple}) {
      for (const std::string_view item : repeated_bytes(field_bytes(value, sequence), 1))
        visit(item, key, std::to_string(index++), depth + 1);
    }
  }

  std::span<const TensorSpec> parts_;
  std::size_t next_ = 0;
  std::vector<CompositeSpec> found_;
};

std::string part_name(std::optional<CompositeSpec::Kind> kind, std::size_t index) {
  if (!kind) return std::to_string(index);
  if (kind == CompositeSpec::Kind::kSparse) {
    return std::array{"indices", "values", "dense_shape"}[index];
  }
  if (index < 2) return index == 0 ? "values" : "row_splits";
  return fmt::format("row_splits_{}", index - 1);
}

void add_parts(const Ports& ports, const std::string& key, std::optional<CompositeSpec::Kind> kind,
               std::vector<TensorSpec>& parts) {
  if (kind) ports.composites.push_back({.key = key, .kind = *kind});
  for (std::size_t i = 0; i < parts.size(); ++i) {
    parts[i].key = fmt::format("{}/{}", key, part_name(kind, i));
    if (kind) ports.composites.back().parts.push_back(parts[i].key);
  }
  ports.tensors.insert(ports.tensors.end(), parts.begin(), parts.end());
}

}  // namespace

std::vector<MapEntry> read_map(std::string_view message, std::uint32_t number) {
  std::map<std::string_view, std::string_view> by_key;
  for (const std::string_view bytes : repeated_bytes(message, number)) {
    const MapEntry entry = read_map_entry(bytes);
    by_key[entry.key] = entry.value;
  }
  std::vector<MapEntry> entries;
  entries.reserve(by_key.size());
  for (const auto& [key, value] : by_key) entries.push_back({key, value});
  return entries;
}

void Ports::add_sparse(const std::string& key, std::vector<TensorSpec> parts) const {
  add_parts(*this, key, CompositeSpec::Kind::kSparse, parts);
}

void Ports::add_composite(const std::string& key, std::string_view type_spec,
                          std::vector<TensorSpec> parts) const {
  const std::optional<CompositeSpec::Kind> kind = composite_kind(type_spec, parts.size());
  add_parts(*this, key, kind, parts);
  if (kind) return;
  for (CompositeSpec& nested : NestedComposites::of(type_spec, key, parts)) {
    composites.push_back(std::move(nested));
  }
}

}  // namespace fuseline::importer
