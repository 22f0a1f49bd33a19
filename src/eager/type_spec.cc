#include "fuseline/type_spec.h"

#include <algorithm>
#include <typeinfo>

#include "core/check.h"
#include "eager/constants.h"
#include "eager/convert.h"
#include "eager/ragged/parts.h"
#include "fuseline/extension_type.h"
#include "fuseline/math.h"

namespace fuseline {
namespace {

using detail::HasFields;
using Sizes = std::vector<std::int64_t>;

PartialShape partial(const Shape& shape) { return Sizes(shape.begin(), shape.end()); }

bool are_equal(const PartialShape& a, const PartialShape& b) { return a == b; }

bool are_compatible(const PartialShape& a, const PartialShape& b) {
  return !a || !b || std::ranges::equal(*a, *b, [](std::int64_t x, std::int64_t y) {
    return x == y || x < 0 || y < 0;
  });
}

PartialShape common_shape(PartialShape a, const PartialShape& b) {
  if (!a || !b || a->size() != b->size()) return std::nullopt;
  for (std::size_t axis = 0; axis < a->size(); ++axis) {
    if ((*a)[axis] != (*b)[axis]) (*a)[axis] = -1;
  }
  return a;
}

bool is_within(const PartialShape& a, const PartialShape& b) { return common_shape(a, b) == b; }

bool is_any_tensor(const Value& value) { return value.is<Tensor>() || value.is<CompositeTensor>(); }

const HasFields& as_extension(const Value& value) {
  const auto* extension = value.get_if<HasFields>();
  if (extension == nullptr) {
    fail(ErrorCode::kBadType,
         "{} does not say which tensors it is made of; derive its type from ExtensionType",
         value.describe());
  }
  return *extension;
}

// Calls `visit` on each tensor among `fields`, of any type, which it may replace.
template <typename Visit>
void visit_tensors(Value::List& fields, const Visit& visit) {
  for (Value& field : fields) {
    if (is_any_tensor(field)) {
      visit(field);
    } else if (field.is<Value::List>()) {
      Value::List items = field.items();
      visit_tensors(items, visit);
      field = std::move(items);
    }
  }
}

Value::List tensors_in(const Value& extension) {
  Value::List fields = as_extension(extension).field_values();
  Value::List tensors;
  visit_tensors(fields, [&](const Value& tensor) { tensors.push_back(tensor); });
  return tensors;
}

// A spec lives as long as its trace, and must not keep a first call's tensors alive.
Value emptied(const Value& value) {
  const Tensor none = Tensor::zeros(DType::kInt64, {0});
  if (value.is<Tensor>()) return none;
  const Tensor zero = Tensor::zeros(DType::kInt64, {1});
  if (value.is<SparseTensor>()) return SparseTensor(none.reshaped({0, 1}), none, zero);
  if (value.is<RaggedTensor>()) return RaggedTensor::from_row_splits(none, zero);
  Value::List fields = as_extension(value).field_values();
  visit_tensors(fields, [](Value& tensor) { tensor = emptied(tensor); });
  return as_extension(value).with_field_values(fields);
}

// Whether two fields differ only in their tensors.
bool have_same_constants(const Value& a, const Value& b) {
  if (a.is<Value::List>() && b.is<Value::List>()) {
    return std::ranges::equal(a.items(), b.items(), have_same_constants);
  }
  return (is_any_tensor(a) && is_any_tensor(b)) || eager::are_same_constant(a, b);
}

bool are_alike(const HasFields& a, const HasFields& b) {
  return typeid(a) == typeid(b) && have_same_constants(a.field_values(), b.field_values());
}

Value ragged_from(std::span<const Tensor> components, const PartialShape& shape) {
  Value values = components[0];
  for (std::size_t level = components.size() - 1; level > 0; --level) {
    const Tensor& splits = components[level];
    eager::RaggedParts parts = eager::RaggedParts::of(values);
    if (splits.is_traced()) {
      parts = group(eager::RowPartition::from_splits(eager::cast_tensor(splits, DType::kInt64)),
                    std::move(parts));
      parts.splits_dtype = splits.dtype();
    } else {
      parts = RaggedTensor::from_row_splits(values, splits).parts();
    }
    if (shape && (*shape)[level] >= 0) {
      eager::RowPartition& rows = parts.partitions[0];
      rows.uniform_length = (*shape)[level];
      eager::require(equal(rows.lengths(), (*shape)[level]),
                     "the rows of a uniform dimension must have the length in its spec");
    }
    values = std::move(parts).to_value();
  }
  return values;
}

}  // namespace

TypeSpec::TypeSpec(Kind kind, PartialShape shape, DType dtype)
    : kind_(kind), shape_(std::move(shape)), dtype_(dtype) {
  if (shape_ && std::ranges::any_of(*shape_, [](std::int64_t size) { return size < -1; })) {
    fail(ErrorCode::kBadValue, "a size in a spec must be -1 or more, found {}", Shape(*shape_));
  }
}

TypeSpec TypeSpec::tensor(PartialShape shape, DType dtype, std::string name) {
  TypeSpec spec(Kind::kTensor, std::move(shape), dtype);
  spec.name_ = std::move(name);
  return spec;
}

TypeSpec TypeSpec::sparse(PartialShape shape, DType dtype) {
  return {Kind::kSparse, std::move(shape), dtype};
}

TypeSpec TypeSpec::ragged(PartialShape shape, DType dtype, std::optional<int> ragged_rank,
                          DType row_splits_dtype) {
  const int levels = ragged_rank.value_or(shape ? static_cast<int>(shape->size()) - 1 : 0);
  if (levels < 1 || (shape && levels >= std::ssize(*shape))) {
    fail(ErrorCode::kBadValue, "shape {} cannot have a ragged rank of {}", to_string(shape),
         levels);
  }
  if (row_splits_dtype != DType::kInt32 && row_splits_dtype != DType::kInt64) {
    fail(ErrorCode::kBadValue, "row splits must be int32 or int64, found {}", row_splits_dtype);
  }
  TypeSpec spec(Kind::kRagged, std::move(shape), dtype);
  spec.ragged_rank_ = levels;
  spec.row_splits_dtype_ = row_splits_dtype;
  return spec;
}

TypeSpec TypeSpec::extension(const Value& example, std::vector<TypeSpec> tensor_fields) {
  const std::size_t count = tensors_in(example).size();
  if (tensor_fields.size() != count) {
    fail(ErrorCode::kBadValue, "{} has {} tensors in its fields, but {} specs were given",
         example.describe(), count, tensor_fields.size());
  }
  TypeSpec spec(Kind::kExtension, std::nullopt, DType::kInvalid);
  spec.example_ = emptied(example);
  spec.fields_ = std::move(tensor_fields);
  return spec;
}

TypeSpec TypeSpec::of(const Value& value) {
  if (const auto* given = value.get_if<SparseTensor>()) {
    return sparse(given->known_shape(), given->dtype());
  }
  if (const auto* given = value.get_if<RaggedTensor>()) {
    return ragged(partial(given->shape()), given->dtype(), given->ragged_rank(),
                  given->parts().splits_dtype);
  }
  if (value.is<CompositeTensor>()) {
    std::vector<TypeSpec> fields;
    for (const Value& field : tensors_in(value)) fields.push_back(of(field));
    return extension(value, std::move(fields));
  }
  const Tensor given = eager::to_tensor(value);
  return tensor(partial(given.shape()), given.dtype());
}

std::vector<TensorSpec> TypeSpec::component_specs() const {
  std::vector<TensorSpec> specs;
  const auto add = [&](std::string key, DType dtype, PartialShape shape) {
    specs.push_back({std::move(key), {}, dtype, std::move(shape)});
  };
  const std::int64_t rank = shape_ ? std::ssize(*shape_) : -1;
  if (kind_ == Kind::kTensor) add({}, dtype_, shape_);
  if (kind_ == Kind::kSparse) {
    add("indices", DType::kInt64, Sizes{-1, rank});
    add("values", dtype_, Sizes{-1});
    add("dense_shape", DType::kInt64, Sizes{rank});
  }
  if (kind_ == Kind::kRagged) {
    PartialShape flat;
    if (shape_) flat.emplace(shape_->begin() + ragged_rank_, shape_->end()).front() = -1;
    add("flat_values", dtype_, flat);
    for (int level = 0; level < ragged_rank_; ++level) {
      const bool is_known = level == 0 && shape_ && shape_->front() >= 0;
      add(fmt::format("row_splits_{}", level), row_splits_dtype_,
          Sizes{is_known ? shape_->front() + 1 : -1});
    }
  }
  for (std::size_t field = 0; field < fields_.size(); ++field) {
    for (const TensorSpec& part : fields_[field].component_specs()) {
      add(fmt::format("{}{}{}", field, part.key.empty() ? "" : "_", part.key), part.dtype,
          part.shape);
    }
  }
  return specs;
}

std::size_t TypeSpec::component_count() const {
  if (kind_ != Kind::kExtension) return kind_ == Kind::kSparse ? 3 : 1 + ragged_rank_;
  std::size_t count = 0;
  for (const TypeSpec& field : fields_) count += field.component_count();
  return count;
}

std::vector<Tensor> TypeSpec::to_components(const Value& value) const {
  const bool converts = kind_ == Kind::kTensor && !is_any_tensor(value);
  const Value given = converts ? Value(eager::to_tensor(value, dtype_)) : value;
  if (const TypeSpec found = of(given); !found.is_compatible_with(*this)) {
    fail(ErrorCode::kBadType, "expected a value of {}, found one of {}", to_string(*this),
         to_string(found));
  }
  if (kind_ == Kind::kTensor) return {given.as<Tensor>()};
  if (const auto* entries = given.get_if<SparseTensor>()) {
    return {entries->indices(), entries->values(), entries->dense_shape()};
  }
  std::vector<Tensor> components;
  if (const auto* rows = given.get_if<RaggedTensor>()) {
    components = rows->nested_row_splits();
    components.insert(components.begin(), rows->flat_values());
    return components;
  }
  const Value::List tensors = tensors_in(given);
  for (std::size_t field = 0; field < fields_.size(); ++field) {
    std::ranges::move(fields_[field].to_components(tensors[field]), std::back_inserter(components));
  }
  return components;
}

Value TypeSpec::from_components(std::span<const Tensor> components) const {
  if (components.size() != component_count()) {
    fail(ErrorCode::kBadValue, "{} has {} components, found {}", to_string(*this),
         component_count(), components.size());
  }
  if (kind_ == Kind::kTensor) return components[0];
  if (kind_ == Kind::kRagged) return ragged_from(components, shape_);
  if (kind_ == Kind::kSparse) {
    return SparseTensor(components[0], components[1], components[2], shape_);
  }
  Value::List fields = as_extension(example_).field_values();
  auto spec = fields_.begin();
  visit_tensors(fields, [&](Value& tensor) {
    const std::size_t count = spec->component_count();
    tensor = (spec++)->from_components(components.first(count));
    components = components.subspan(count);
  });
  return as_extension(example_).with_field_values(fields);
}

bool TypeSpec::matches(const TypeSpec& other,
                       bool (*fits)(const PartialShape&, const PartialShape&)) const {
  return kind_ == other.kind_ && dtype_ == other.dtype_ && ragged_rank_ == other.ragged_rank_ &&
         row_splits_dtype_ == other.row_splits_dtype_ && fits(shape_, other.shape_) &&
         (kind_ != Kind::kExtension ||
          are_alike(as_extension(example_), as_extension(other.example_))) &&
         std::ranges::equal(fields_, other.fields_, [&](const TypeSpec& a, const TypeSpec& b) {
           return a.matches(b, fits);
         });
}

bool TypeSpec::is_compatible_with(const TypeSpec& other) const {
  return matches(other, are_compatible);
}

bool TypeSpec::is_subtype_of(const TypeSpec& other) const { return matches(other, is_within); }

std::optional<TypeSpec> TypeSpec::common_supertype(const TypeSpec& other) const {
  if (!matches(other, [](const PartialShape& /*a*/, const PartialShape& /*b*/) { return true; })) {
    return std::nullopt;
  }
  TypeSpec common = *this;
  common.shape_ = common_shape(shape_, other.shape_);
  if (name_ != other.name_) common.name_.clear();
  for (std::size_t field = 0; field < fields_.size(); ++field) {
    common.fields_[field] = fields_[field].common_supertype(other.fields_[field]).value();
  }
  return common;
}

bool operator==(const TypeSpec& a, const TypeSpec& b) {
  return a.name_ == b.name_ && a.matches(b, are_equal);
}

std::string to_string(const TypeSpec& spec) {
  if (spec.kind_ == TypeSpec::Kind::kExtension) {
    std::string fields;
    for (const TypeSpec& field : spec.fields_) {
      fields += (fields.empty() ? "" : ", ") + to_string(field);
    }
    return fmt::format("{}.Spec({})", as_extension(spec.example_).type_name(), fields);
  }
  const std::string type = fmt::format("{}{}", spec.dtype_, to_string(spec.shape_));
  if (spec.kind_ == TypeSpec::Kind::kTensor) return fmt::format("TensorSpec({})", type);
  if (spec.kind_ == TypeSpec::Kind::kSparse) return fmt::format("SparseTensorSpec({})", type);
  return fmt::format("RaggedTensorSpec({}, ragged rank {}, {} splits)", type, spec.ragged_rank_,
                     spec.row_splits_dtype_);
}

}  // namespace fuseline
