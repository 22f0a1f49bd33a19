#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fuseline/signature.h"
#include "fuseline/value.h"

namespace fuseline {

// Everything about a dense, sparse, ragged or ExtensionType value but its elements. In a shape, -1
// is a dynamic size or a ragged dimension. The factories throw kBadValue for what cannot be.
class TypeSpec {
 public:
  enum class Kind : std::uint8_t { kTensor, kSparse, kRagged, kExtension };

  static TypeSpec tensor(PartialShape shape, DType dtype = DType::kFloat32, std::string name = {});
  static TypeSpec sparse(PartialShape shape, DType dtype = DType::kFloat32);
  // By default every dimension but the first is ragged.
  static TypeSpec ragged(PartialShape shape, DType dtype = DType::kFloat32,
                         std::optional<int> ragged_rank = std::nullopt,
                         DType row_splits_dtype = DType::kInt64);
  // Like `example`, an ExtensionType, but with these specs for the tensors among its fields.
  static TypeSpec extension(const Value& example, std::vector<TypeSpec> tensor_fields);
  // Numbers and lists count as the Tensor that they convert to. Throws kBadType for a composite
  // tensor of your own that is no ExtensionType.
  static TypeSpec of(const Value& value);
  // NOLINTNEXTLINE(google-explicit-constructor): a model's input serves as it is, under its key.
  TypeSpec(const TensorSpec& spec) : TypeSpec(tensor(spec.shape, spec.dtype, spec.key)) {}

  Kind kind() const { return kind_; }
  // An extension type has neither a dtype nor a shape.
  DType dtype() const { return dtype_; }
  const PartialShape& shape() const { return shape_; }
  const std::string& name() const { return name_; }
  int ragged_rank() const { return ragged_rank_; }
  DType row_splits_dtype() const { return row_splits_dtype_; }
  const std::vector<TypeSpec>& tensor_fields() const { return fields_; }

  // The dense tensors that a value is made of, in the order of CompositeSpec::parts, and an
  // extension type's field by field. Each key names a part, and is empty for a dense tensor.
  std::vector<TensorSpec> component_specs() const;
  // Throws kBadType unless `value` is compatible. Numbers and lists take the spec's dtype.
  std::vector<Tensor> to_components(const Value& value) const;
  // Row splits are checked unless they are traced: the ops that read those check them.
  Value from_components(std::span<const Tensor> components) const;

  // Whether some value could fit both, and whether each value that fits this one fits `other`.
  // Names do not count.
  bool is_compatible_with(const TypeSpec& other) const;
  bool is_subtype_of(const TypeSpec& other) const;
  // The narrowest spec of which both are subtypes.
  std::optional<TypeSpec> common_supertype(const TypeSpec& other) const;

  friend bool operator==(const TypeSpec& a, const TypeSpec& b);
  // For example "RaggedTensorSpec(int64[?,?], ragged rank 1, int64 splits)".
  friend std::string to_string(const TypeSpec& spec);

 private:
  TypeSpec(Kind kind, PartialShape shape, DType dtype);

  // Whether they differ in shapes and names at most, and `fits` holds for each pair of shapes.
  bool matches(const TypeSpec& other, bool (*fits)(const PartialShape&, const PartialShape&)) const;
  std::size_t component_count() const;

  Kind kind_;
  PartialShape shape_;
  DType dtype_;
  std::string name_;
  int ragged_rank_ = 0;
  DType row_splits_dtype_ = DType::kInt64;
  // Of an extension type: a value whose tensors are empty, and the specs of those.
  Value example_;
  std::vector<TypeSpec> fields_;
};

}  // namespace fuseline
