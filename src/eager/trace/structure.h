#pragma once

#include <optional>
#include <span>
#include <vector>

#include "eager/trace/tracing.h"
#include "fuseline/type_spec.h"

namespace fuseline::eager {

// A Value without its tensors: lists, a spec for each tensor, and what is neither as it is.
struct Structure {
  std::optional<TypeSpec> spec{};
  std::optional<std::vector<Structure>> items{};
  Value other{};  // A number, a string, a dtype, none, or a TensorArray.

  static Structure of(const Value& value);
  static Structure of(const std::vector<TypeSpec>& specs);

  // In order, and for the caller to change.
  std::vector<TypeSpec*> specs();

  // Appends the tensors of `value`. Throws kBadType if it has another structure. The dtype and
  // shape of a dense tensor are left for the caller to check.
  void split(const Value& value, Tensors& tensors) const;
  // Takes its tensors off the front of `tensors`.
  Value rebuilt(std::span<const Tensor>& tensors) const;
  Value rebuilt_from(const Tensors& tensors) const;
  // One for each of its tensors.
  void append_shapes(std::vector<PartialShape>& shapes) const;

  // Whether a trace for `wider` serves this too.
  bool is_covered_by(const Structure& wider) const;
  // That of a value which has either. Throws kBadType if they differ in more than dense tensors,
  // shapes and what is known of a TensorArray's items.
  Structure joined(const Structure& second) const;
};

// With a Tensor for each number and string, of the dtype at its place in `like` if it can be.
Value with_tensors(const Value& value, const Value& like = {});

}  // namespace fuseline::eager
