#include "extension/attributes.h"

#include <algorithm>

#include "core/check.h"

namespace fuseline::extension {
namespace {

template <typename... Held>
Value value_among(const ops::Attr& attr) {
  Value value;
  const auto take = [&](const auto* held) {
    if (held != nullptr) value = Value(*held);
    return held != nullptr;
  };
  (take(attr.get_if<Held>()) || ...);
  return value;
}

template <typename... Kinds>
bool holds_only(const Value::List& items) {
  return std::ranges::all_of(items, [](const Value& item) { return (item.is<Kinds>() || ...); });
}

ops::Attr attr_of(std::string_view name, const Value& value) {
  if (value.is<bool>()) return value.as<bool>();
  if (value.is<std::int64_t>()) return value.as<std::int64_t>();
  if (value.is<double>()) return value.as<float>();
  if (value.is<std::string>()) return value.as<std::string>();
  if (value.is<DType>()) return value.as<DType>();
  if (value.is_none()) return PartialShape();
  if (const auto* tensor = value.get_if<Tensor>(); tensor != nullptr && !tensor->is_traced()) {
    return tensor->clone();
  }
  if (const auto* items = value.get_if<Value::List>()) {
    if (holds_only<std::int64_t>(*items)) return value.as<ops::Ints>();
    if (holds_only<std::int64_t, double>(*items)) return value.as<ops::Floats>();
    if (holds_only<std::string>(*items)) return value.as<ops::Strings>();
    if (holds_only<DType>(*items)) return value.as<ops::DTypes>();
  }
  fail(ErrorCode::kBadType,
       "the attribute '{}' must be a number, a string, a dtype, a list of one of those or a "
       "constant tensor, but is {}",
       name, value.describe());
}

}  // namespace

Attributes attributes_of(const ops::Attrs& attrs) {
  Attributes attributes;
  for (const ops::Attrs::Entry& entry : attrs.entries()) {
    if (entry.name.starts_with('_')) continue;
    attributes[entry.name] =
        value_among<bool, std::int64_t, float, std::string, DType, PartialShape, Tensor, ops::Ints,
                    ops::Floats, ops::Strings, ops::DTypes, ops::PartialShapes>(entry.value);
  }
  return attributes;
}

ops::Attrs attrs_of(const Attributes& attributes) {
  ops::Attrs attrs;
  for (const auto& [name, value] : attributes) {
    FL_CHECK(!name.starts_with('_'), "the name of the attribute '{}' starts with an underscore",
             name);
    attrs.set(name, attr_of(name, value));
  }
  return attrs;
}

}  // namespace fuseline::extension
