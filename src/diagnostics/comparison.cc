#include "diagnostics/comparison.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/check.h"
#include "core/tensor_values.h"
#include "diagnostics/text.h"

namespace fuseline::diagnostics {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::string type_text(const Tensor& tensor) {
  return tensor.defined() ? fmt::format("{}{}", tensor.dtype(), tensor.shape()) : "nothing";
}

std::string element_text(const Tensor& tensor, std::int64_t position) {
  constexpr std::size_t kMostShown = 40;
  const std::string text = to_string(tensor.view(position, {}));
  const std::size_t start = text.find('{') + 1;
  const std::size_t size = text.size() - 1 - start;
  return text.substr(start, std::min(size, kMostShown)) + (size > kMostShown ? "..." : "");
}

bool are_identical(const Tensor& a, const Tensor& b, std::int64_t position) {
  if (a.dtype() == DType::kString) {
    return a.data<std::string_view>()[position] == b.data<std::string_view>()[position];
  }
  const std::size_t size = size_of(a.dtype());
  return std::memcmp(a.bytes() + position * size, b.bytes() + position * size, size) == 0;
}

double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : kInfinity;
}

}  // namespace

Tolerance ToleranceOptions::or_for(DType narrowest) const {
  // About ten roundings of a 16-bit float, which fused ops may leave out.
  Tolerance usual;
  if (narrowest == DType::kFloat16) usual = {1e-2, 2e-3};
  if (narrowest == DType::kBFloat16) usual = {8e-2, 2e-2};
  return {relative.value_or(usual.relative), absolute.value_or(usual.absolute)};
}

void Comparison::add_tensor(Output& output, const Tensor& expected, const Tensor& found) const {
  output.dtype = expected.dtype();
  output.values += expected.size();
  if (found.dtype() != expected.dtype() || found.shape() != expected.shape()) {
    output.faults += std::max<std::int64_t>(expected.size(), 1);
    output.largest = output.worst_excess = kInfinity;
    output.worst_expected = type_text(expected);
    output.worst_found = type_text(found);
    return;
  }
  const bool has_numbers = is_numeric(expected.dtype());
  const std::vector<double> wanted = has_numbers ? to_doubles(expected) : std::vector<double>();
  const std::vector<double> given = has_numbers ? to_doubles(found) : std::vector<double>();
  for (std::int64_t i = 0; i < expected.size(); ++i) {
    double difference = has_numbers ? distance(wanted[i], given[i]) : 0;
    double allowed = 0;
    if (!is_floating(expected.dtype())) {
      // Two large integers may be one double.
      if (!are_identical(expected, found, i)) difference = std::max(difference, 1.0);
    } else if (std::isfinite(wanted[i])) {
      allowed = tolerance_.absolute + tolerance_.relative * std::abs(wanted[i]);
    } else if (std::isnan(wanted[i]) && std::isnan(given[i])) {
      ++output.shared_nans;
      --output.values;
    }
    output.largest = std::max(output.largest, difference);
    if (difference <= allowed) continue;
    ++output.faults;
    if (difference - allowed <= output.worst_excess) continue;
    output.worst_excess = difference - allowed;
    output.worst_expected = element_text(expected, i);
    output.worst_found = element_text(found, i);
  }
}

bool Comparison::add(const TensorMap& expected, const TensorMap& found) {
  bool agrees = true;
  for (const auto& [key, tensor] : expected) {
    Output& output = outputs_[key];
    const std::int64_t earlier_faults = output.faults;
    const auto other = found.find(key);
    add_tensor(output, tensor, other != found.end() ? other->second : Tensor());
    agrees = agrees && output.faults == earlier_faults;
  }
  return agrees;
}

bool Comparison::agrees() const {
  return std::ranges::all_of(outputs_, [](const auto& entry) {
    return entry.second.faults == 0 && !entry.second.is_all_nan();
  });
}

std::string Comparison::text(std::string_view expected_by, std::string_view found_by) const {
  std::vector<Row> rows{{"output", "dtype", "values", "largest difference", "result"}};
  std::int64_t differing = 0;
  std::int64_t unknown = 0;
  for (const auto& [key, output] : outputs_) {
    std::string result = "ok";
    if (output.faults > 0) {
      ++differing;
      result = fmt::format("DIFFERS in {}, at worst {} {} and {} {}", with_commas(output.faults),
                           expected_by, output.worst_expected, found_by, output.worst_found);
    } else if (output.is_all_nan()) {
      ++unknown;
      result = "NOT COMPARED: only NaN in both";
    } else if (output.shared_nans > 0) {
      result += fmt::format(", besides {} NaN in both", with_commas(output.shared_nans));
    }
    const std::string largest = is_numeric(output.dtype) && !output.is_all_nan()
                                    ? fmt::format("{:.2g}", output.largest)
                                    : "-";
    rows.push_back(
        {key, std::string(to_string(output.dtype)), with_commas(output.values), largest, result});
  }
  const std::string outputs = counted(std::ssize(outputs_), "output");
  if (differing == 0 && unknown > 0) {
    return fmt::format(
        "{}\nNothing is known of {} of {}: give inputs that have numbers for answers.\n",
        table(std::move(rows)), unknown, outputs);
  }
  const std::string verdict =
      differing == 0 ? "agree" : fmt::format("differ in {} of {}", differing, outputs);
  return fmt::format("{}\nThe answers {} (rtol {:g}, atol {:g}).\n", table(std::move(rows)),
                     verdict, tolerance_.relative, tolerance_.absolute);
}

}  // namespace fuseline::diagnostics
