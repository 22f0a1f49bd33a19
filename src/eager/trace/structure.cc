#include "eager/trace/structure.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "core/check.h"
#include "eager/constants.h"
#include "eager/convert.h"
#include "fuseline/tensor_array.h"

namespace fuseline::eager {
namespace {

std::string describe(const Structure& structure) {
  if (structure.items) return fmt::format("a list of {}", structure.items->size());
  return structure.spec ? to_string(*structure.spec) : structure.other.describe();
}

[[noreturn]] void refuse_structure(const Structure& expected, const Structure& found) {
  fail(ErrorCode::kBadType, "expected {}, found {}", describe(expected), describe(found));
}

bool is_dense(const Structure& structure) {
  return structure.spec && structure.spec->kind() == TypeSpec::Kind::kTensor;
}

}  // namespace

Structure Structure::of(const Value& value) {
  if (const auto* list = value.get_if<Value::List>()) {
    Structure structure{.items = std::vector<Structure>()};
    for (const Value& item : *list) structure.items->push_back(of(item));
    return structure;
  }
  const bool has_tensors = value.is<Tensor>() || value.is<detail::Literal>() ||
                           (value.is<CompositeTensor>() && !value.is<TensorArray>());
  return has_tensors ? Structure{.spec = TypeSpec::of(value)} : Structure{.other = value};
}

Structure Structure::of(const std::vector<TypeSpec>& specs) {
  Structure structure{.items = std::vector<Structure>()};
  for (const TypeSpec& each : specs) structure.items->push_back({.spec = each});
  return structure;
}

std::vector<TypeSpec*> Structure::specs() {
  if (spec) return {&*spec};
  std::vector<TypeSpec*> all;
  for (std::size_t i = 0; items && i < items->size(); ++i) {
    std::ranges::copy((*items)[i].specs(), std::back_inserter(all));
  }
  return all;
}

void Structure::split(const Value& value, Tensors& tensors) const {
  if (is_dense(*this)) {
    tensors.push_back(to_operand(value, spec->dtype()));
  } else if (spec) {
    std::ranges::move(spec->to_components(value), std::back_inserter(tensors));
  } else if (items) {
    const auto* list = value.get_if<Value::List>();
    if (list == nullptr || list->size() != items->size()) refuse_structure(*this, of(value));
    for (std::size_t i = 0; i < list->size(); ++i) (*items)[i].split((*list)[i], tensors);
  } else if (other.is<TensorArray>()) {
    tensors.push_back(value.as<TensorArray>().flow());
  } else if (!are_same_constant(other, value)) {
    refuse_structure(*this, of(value));
  }
}

Value Structure::rebuilt(std::span<const Tensor>& tensors) const {
  const auto take = [&tensors](std::size_t count) {
    return std::exchange(tensors, tensors.subspan(count)).first(count);
  };
  if (is_dense(*this)) return take(1)[0];
  if (spec) return spec->from_components(take(spec->component_specs().size()));
  if (const auto* array = other.get_if<TensorArray>()) return array->with_flow(take(1)[0]);
  if (!items) return other;
  Value::List list;
  for (const Structure& item : *items) list.push_back(item.rebuilt(tensors));
  return list;
}

Value Structure::rebuilt_from(const Tensors& tensors) const {
  std::span<const Tensor> rest = tensors;
  return rebuilt(rest);
}

void Structure::append_shapes(std::vector<PartialShape>& shapes) const {
  if (spec) {
    for (const TensorSpec& part : spec->component_specs()) shapes.push_back(part.shape);
  } else if (items) {
    for (const Structure& item : *items) item.append_shapes(shapes);
  } else if (other.is<TensorArray>()) {
    shapes.emplace_back(std::in_place);
  }
}

bool Structure::is_covered_by(const Structure& wider) const {
  if (spec || wider.spec) return spec && wider.spec && spec->is_subtype_of(*wider.spec);
  if (!items && !wider.items) return are_same_constant(other, wider.other);
  return items && wider.items &&
         std::ranges::equal(*items, *wider.items, std::mem_fn(&Structure::is_covered_by));
}

Structure Structure::joined(const Structure& second) const {
  if (is_dense(*this) && is_dense(second)) return *this;
  Structure either = *this;
  if (spec && second.spec) {
    either.spec = spec->common_supertype(*second.spec);
    if (!either.spec) refuse_structure(*this, second);
  } else if (items && second.items && items->size() == second.items->size()) {
    for (std::size_t i = 0; i < items->size(); ++i) {
      (*either.items)[i] = (*items)[i].joined((*second.items)[i]);
    }
  } else if (other.is<TensorArray>() && second.other.is<TensorArray>()) {
    either.other = other.as<TensorArray>().joined(second.other.as<TensorArray>());
  } else if (!is_covered_by(second)) {
    refuse_structure(*this, second);
  }
  return either;
}

Value with_tensors(const Value& value, const Value& like) {
  if (value.is_none() || value.is<CompositeTensor>()) return value;
  const auto* list = value.get_if<Value::List>();
  if (const auto* tensor = like.get_if<Tensor>()) return to_tensor_like(value, tensor->dtype());
  if (list == nullptr) return to_tensor(value);
  const auto* others = like.get_if<Value::List>();
  Value::List converted;
  for (std::size_t i = 0; i < list->size(); ++i) {
    const bool has_other = others != nullptr && i < others->size();
    converted.push_back(with_tensors((*list)[i], has_other ? (*others)[i] : Value()));
  }
  return converted;
}

}  // namespace fuseline::eager
