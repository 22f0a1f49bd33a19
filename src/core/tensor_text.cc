#include <algorithm>

#include "core/complex.h"
#include "fuseline/tensor.h"

namespace fuseline {
namespace {

std::string quoted(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      result += {'\\', c};
    } else if (c >= ' ' && c <= '~') {
      result += c;
    } else {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
  }
  return result + '"';
}

std::string element_text(const Tensor& tensor, std::int64_t index) {
  if (is_complex(tensor.dtype())) {
    const Tensor parts = to_pairs(tensor.view(index, {}));
    return fmt::format("({}, {})", element_text(parts, 0), element_text(parts, 1));
  }
  return visit(ElementTypes{}, tensor.dtype(), [&]<typename T>() {
    if constexpr (std::is_same_v<T, std::string_view>) {
      return quoted(tensor.data<T>()[index]);
    } else {
      return fmt::format("{}", static_cast<Widened<T>>(tensor.data<T>()[index]));
    }
  });
}

}  // namespace

std::string to_string(const Tensor& tensor, std::int64_t most) {
  std::string text = fmt::format("{}{}", tensor.dtype(), tensor.shape());
  if (tensor.is_traced()) return "traced " + text;
  if (size_of(tensor.dtype()) == 0) return text;
  text += '{';
  for (std::int64_t i = 0; i < std::min(tensor.size(), most); ++i) {
    text += (i == 0 ? "" : ", ") + element_text(tensor, i);
  }
  if (tensor.size() > most) text += most > 0 ? ", ..." : "...";
  return text + '}';
}

}  // namespace fuseline
