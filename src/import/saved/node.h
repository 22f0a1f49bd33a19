#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "import/saved/roles.h"
#include "ops/attrs.h"

namespace fuseline::importer {

class SuppliedOp;

// An output of a node in the same body.
struct TensorRef {
  std::int32_t node = 0;
  std::int32_t output = 0;

  friend bool operator==(const TensorRef& a, const TensorRef& b) = default;
};

// A NodeDef with its inputs resolved. Its attributes stay in the file until they are asked for, and
// one that is absent reads as zero or empty.
struct SavedNode {
  std::string_view name;
  std::string_view op;
  std::string_view message;
  Role role = Role::kOp;
  std::vector<TensorRef> inputs;
  std::vector<std::int32_t> controls;
  SuppliedOp* supplied = nullptr;  // If an extension gives its op.

  // Throws kDataLoss if there is none.
  TensorRef input(std::int64_t index) const;

  // Calls visit(node) for each data and control input.
  template <typename Visit>
  void for_each_source(const Visit& visit) const {
    for (const TensorRef input : inputs) visit(input.node);
    for (const std::int32_t control : controls) visit(control);
  }

  // The AttrValue message.
  std::optional<std::string_view> find_attr(std::string_view key) const;
  std::string_view text_attr(std::string_view key) const;
  bool bool_attr(std::string_view key) const;
  // An integer's value, or a list's length.
  std::int64_t count_attr(std::string_view key) const;
  // A list's items, or the one value as a list. A dtype that Fuseline lacks is kInvalid.
  ops::DTypes dtypes_attr(std::string_view key) const;
  ops::PartialShapes shapes_attr(std::string_view key) const;
  std::vector<std::string_view> functions_attr(std::string_view key) const;
  // Of unknown rank if absent.
  PartialShape shape_attr(std::string_view key) const;

  // A Const's TensorProto.
  std::string_view value_message() const;
  // All the attributes that an op may read.
  ops::Attrs attrs() const;
};

// An AttrValue message. Absent for a tensor or a function.
std::optional<ops::Attr> read_attr_value(std::string_view value);

}  // namespace fuseline::importer
