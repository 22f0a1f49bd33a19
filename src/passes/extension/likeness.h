#pragma once

#include <map>

#include "graph/graph.h"

// Comparing one constant, size or attribute of a pattern with a model's.
namespace fuseline::passes::scopes {

// Floats may differ by the rounding of two ways to write a number, and integers in their dtype.
bool is_same_constant(const Tensor& wanted, const Tensor& found);

// These count negative axes from the end of `rank` axes.
bool is_same_axes(const Tensor& wanted, const Tensor& found, int rank);
bool has_same_attrs(const ir::Node& wanted, const ir::Node& found);

// The model's sizes for the symbols of a pattern.
class SizeTranslation {
 public:
  // From a value of the pattern and the model's value that it stands for.
  void learn(const ir::Type& wanted, const ir::Type& found);
  // Whether they are equal in every call.
  bool agree(const std::optional<ir::Dims>& wanted, const std::optional<ir::Dims>& found) const;

 private:
  std::map<std::int64_t, ir::Dim> sizes_;
};

}  // namespace fuseline::passes::scopes
