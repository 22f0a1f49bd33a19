#include <algorithm>
#include <string>

#include "eager/convert.h"
#include "eager/run_op.h"
#include "fuseline/linalg.h"

namespace fuseline {
namespace {

constexpr std::string_view kEllipsis = "...";

// The labels of `all` that pass the test, each once and in order, after an ellipsis if it has one.
template <typename Test>
std::string labels_among(std::string all, const Test& test) {
  std::string labels(all.find(kEllipsis) != std::string::npos ? kEllipsis : "");
  std::erase_if(all, [&](char label) { return label == '.' || label == ',' || !test(label); });
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return labels + all;
}

}  // namespace

// The op takes two operands and a spelled output, so more are multiplied from the left.
Value linalg::einsum(std::string_view equation, const Value::List& inputs) {
  std::string terms(equation);
  std::erase(terms, ' ');
  const std::size_t arrow = terms.find("->");
  const std::string output =
      arrow != std::string::npos
          ? terms.substr(arrow + 2)
          : labels_among(terms, [&](char label) { return std::ranges::count(terms, label) == 1; });
  terms = terms.substr(0, arrow);
  if (std::ranges::count(terms, ',') + 1 != std::ssize(inputs)) {
    fail(ErrorCode::kBadValue, "the equation '{}' is not for {} inputs", equation, inputs.size());
  }

  std::vector<Tensor> operands = eager::to_matching_tensors(inputs);
  const auto contract = [](const std::string& from, const std::string& to,
                           std::span<const Tensor> tensors) {
    return eager::run_op<1>(ops::instantiate("Einsum"_op, {{"equation", from + "->" + to}}),
                            tensors)[0];
  };
  while (operands.size() > 2) {
    const std::size_t end = terms.find(',', terms.find(',') + 1);
    const std::string pair = terms.substr(0, end);
    const std::string later = terms.substr(end) + output;
    const std::string kept =
        labels_among(pair, [&](char label) { return later.find(label) != std::string::npos; });
    operands[1] = contract(pair, kept, std::span(operands).first(2));
    operands.erase(operands.begin());
    terms.replace(0, end, kept);
  }
  return contract(terms, output, operands);
}

}  // namespace fuseline
