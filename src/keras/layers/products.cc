#include "keras/layers/products.h"

#include "core/check.h"

namespace fuseline::keras {

std::string axis_letters(int first, int count) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  FL_CHECK(count >= 0 && first + count <= std::ssize(kLetters),
           "expected a product with 0 to {} axes, found {}", kLetters.size(), first + count);
  return std::string(kLetters.substr(first, count));
}

Value* contract(const Emitter& emit, Value* a, const Ints& a_axes, Value* b, const Ints& b_axes,
                int batch_rank) {
  FL_CHECK(a_axes.size() == b_axes.size(), "expected as many axes on each side, found {} and {}",
           a_axes.size(), b_axes.size());
  const std::string left = axis_letters(0, rank_of(a));
  std::string right = axis_letters(rank_of(a), rank_of(b));
  right.replace(0, batch_rank, left, 0, batch_rank);
  std::string result = left + right.substr(batch_rank);
  for (std::size_t i = 0; i < a_axes.size(); ++i) {
    const char summed = left[axis_in(a_axes[i], rank_of(a))];
    char& partner = right[axis_in(b_axes[i], rank_of(b))];
    std::erase(result, summed);
    std::erase(result, partner);
    partner = summed;
  }
  return emit.op("Einsum"_op, {a, b}, {{"equation", left + "," + right + "->" + result}});
}

}  // namespace fuseline::keras
