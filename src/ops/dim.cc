#include "ops/dim.h"

#include <algorithm>

namespace fuseline::ops {

Dim merge(Dim a, Dim b) {
  if (a.is_known()) return a;
  return b.is_known() || a.is_unknown() ? b : a;
}

Dim operator+(Dim a, Dim b) {
  if (a.is(0)) return b;
  if (b.is(0)) return a;
  const bool are_alike = a.symbol_count_ == b.symbol_count_ && a.symbols_ == b.symbols_;
  return are_alike && !__builtin_add_overflow(a.number_, b.number_, &a.number_) ? a : Dim();
}

Dim operator*(Dim a, Dim b) {
  if (a.is(1) || b.is(0)) return b;
  if (b.is(1) || a.is(0)) return a;
  Dim product(0);
  product.symbol_count_ = static_cast<std::int8_t>(a.symbol_count_ + b.symbol_count_);
  if (a.is_unknown() || b.is_unknown() || product.symbol_count_ > Dim::kMostSymbols ||
      __builtin_mul_overflow(a.number_, b.number_, &product.number_) ||
      (product.is_symbolic() && product.number_ < 0)) {
    return {};
  }
  std::ranges::merge(a.symbols(), b.symbols(), product.symbols_.begin());
  return product;
}

Dim exact_quotient(Dim a, Dim b) {
  if (b.is(1)) return a;
  if (a.is_unknown() || b.number_ <= 0 || a.number_ % b.number_ != 0 ||
      !std::ranges::includes(a.symbols(), b.symbols())) {
    return {};
  }
  Dim quotient(a.number_ / b.number_);
  quotient.symbol_count_ = static_cast<std::int8_t>(a.symbol_count_ - b.symbol_count_);
  std::ranges::set_difference(a.symbols(), b.symbols(), quotient.symbols_.begin());
  return quotient;
}

}  // namespace fuseline::ops
