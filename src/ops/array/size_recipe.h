#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ops/op.h"

// Shape arithmetic as an attribute, so that it takes no ops of its own:
//
//   Sizes(sources...) {sizes, dtype, scalar}     the integers themselves
//   ReshapeToSizes(tensor, sources...) {sizes}   and likewise BroadcastToSizes and TileBySizes
//   FillSizes(value, sources...) {sizes}
//
// `sizes` reads like "size(0,0)*size(0,1), -1, 2*item(1,0)". size(i,k) is the size of operand i on
// axis k, and item(i,k) is its element k.
namespace fuseline::ops {

class SizeRecipe {
 public:
  struct Factor {
    bool is_item;
    int operand;
    int index;
  };
  struct Term {
    std::int64_t scale = 1;
    std::vector<Factor> factors;
  };

  explicit SizeRecipe(std::vector<Term> terms) : terms_(std::move(terms)) {}
  static SizeRecipe parse(std::string_view text);
  std::string text() const;

  const std::vector<Term>& terms() const { return terms_; }

  static Dim infer(const Term& term, const OperandTypes& in);
  Dims infer(const OperandTypes& in) const;
  Shape evaluate(const Call& call) const;

 private:
  std::vector<Term> terms_;
};

}  // namespace fuseline::ops
