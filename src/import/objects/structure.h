#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fuseline/signature.h"

namespace fuseline::importer {

// A StructuredValue: what a saved function takes or returns, as a nest of tensors' specs and Python
// values. Its items are in the order in which TensorFlow flattens them.
struct Structure {
  enum class Kind : std::uint8_t { kPython, kTensor, kComposite, kSequence, kDict };

  static Structure read(std::string_view message, int depth = 0);

  // A dict's or named tuple's item. Null if there is none.
  const Structure* find(std::string_view name) const;
  // All that it holds, with the parts of composite tensors.
  std::vector<TensorSpec> tensors() const;
  // Much as Python would print it. A tensor is its dtype and shape, or else just "tensor".
  std::string text(bool with_types = false) const;

  Kind kind = Kind::kPython;
  std::string_view key{};          // In a dict or a named tuple.
  std::string word{};              // Its text, if it is a Python value or a composite tensor.
  Tensor scalar{};                 // Of a Python number, bool or string.
  TensorSpec tensor{};             // Its key is the name that the spec has, if any.
  std::string_view type_spec{};    // Of a composite tensor.
  std::vector<Structure> items{};  // Of a composite tensor: its parts, where they are known.
};

}  // namespace fuseline::importer
