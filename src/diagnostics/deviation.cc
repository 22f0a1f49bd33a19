#include "diagnostics/deviation.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <numeric>

#include "core/check.h"
#include "core/tensor_values.h"
#include "diagnostics/text.h"

namespace fuseline::diagnostics {
namespace {

// An output with more columns is taken for a vector, by which nobody sorts the rows.
constexpr std::int64_t kMostScoreColumns = 16;
constexpr std::int64_t kMostScoredRows = 1 << 20;

// The ten best of many candidates, or the best of a few classes.
std::int64_t top_size_of(std::int64_t count) { return count >= 50 ? 10 : 1; }

std::string percent(double part, double whole) {
  if (part == 0) return "0%";
  if (part == whole) return "100%";
  const double share = 100 * part / whole;
  return share > 99 && share < 100 ? fmt::format("{:.2f}%", std::floor(100 * share) / 100)
                                   : figure(share) + "%";
}

std::vector<std::int64_t> positions_up_to(std::size_t count) {
  std::vector<std::int64_t> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

// Sorts, and counts the pairs that were out of order.
double count_inversions(std::span<double> values) {
  if (values.size() < 2) return 0;
  const std::span<double> left = values.first(values.size() / 2);
  const std::span<double> right = values.subspan(left.size());
  double inversions = count_inversions(left) + count_inversions(right);
  auto larger = left.begin();
  for (const double value : right) {
    while (larger != left.end() && *larger <= value) ++larger;
    inversions += static_cast<double>(left.end() - larger);
  }
  std::inplace_merge(values.begin(), values.begin() + std::ssize(left), values.end());
  return inversions;
}

template <typename Sorted, typename Key = std::identity>
double count_ties(const Sorted& sorted, Key key = {}) {
  double ties = 0;
  for (std::size_t i = 1, start = 0; i < sorted.size(); ++i) {
    if (key(sorted[i]) != key(sorted[start])) start = i;
    ties += static_cast<double>(i - start);
  }
  return ties;
}

// Each element's bytes, or a string's text.
std::vector<std::string_view> items_of(const Tensor& tensor) {
  if (tensor.dtype() == DType::kString) {
    const auto strings = tensor.data<std::string_view>();
    return {strings.begin(), strings.end()};
  }
  const std::size_t size = size_of(tensor.dtype());
  std::vector<std::string_view> items(tensor.size());
  for (std::size_t i = 0; i < items.size(); ++i) {
    items[i] = {reinterpret_cast<const char*>(tensor.bytes()) + i * size, size};
  }
  return items;
}

}  // namespace

SwappedPairs swapped_pairs(std::span<const double> exact, std::span<const double> found) {
  std::vector<std::pair<double, double>> pairs(exact.size());
  for (std::size_t i = 0; i < pairs.size(); ++i) pairs[i] = {exact[i], found[i]};
  std::ranges::sort(pairs);
  std::vector<double> ranked(pairs.size());
  std::ranges::transform(pairs, ranked.begin(), &std::pair<double, double>::second);
  const double inversions = count_inversions(ranked);
  const auto count = static_cast<double>(pairs.size());
  return {.swapped = inversions + (count_ties(ranked) - count_ties(pairs)) / 2,
          .ordered = count * (count - 1) / 2 -
                     count_ties(pairs, [](const auto& pair) { return pair.first; })};
}

std::int64_t top_overlap(std::span<const double> exact, std::span<const double> found,
                         std::int64_t k) {
  std::vector<double> best(exact.begin(), exact.end());
  std::ranges::nth_element(best, best.begin() + k - 1, std::greater());
  std::vector<std::int64_t> chosen = positions_up_to(found.size());
  std::ranges::nth_element(chosen, chosen.begin() + k - 1, std::greater(),
                           [&](std::int64_t i) { return std::pair(found[i], -i); });
  return std::count_if(chosen.begin(), chosen.begin() + k,
                       [&](std::int64_t i) { return exact[i] >= best[k - 1]; });
}

void Deviation::Output::add_floats(const Tensor& exact, const Tensor& found) {
  const std::vector<double> wanted = to_doubles(exact);
  const std::vector<double> given = to_doubles(found);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (!std::isfinite(wanted[i]) || !std::isfinite(given[i])) {
      const bool is_alike =
          wanted[i] == given[i] || (std::isnan(wanted[i]) && std::isnan(given[i]));
      ++(is_alike ? not_finite : lost);
      continue;
    }
    const double step = wanted[i] - mean;
    mean += step / static_cast<double>(++values);
    spread += step * (wanted[i] - mean);
    const double error = std::abs(given[i] - wanted[i]);
    squared_error += error * error;
    largest = std::max(largest, error);
  }

  const std::int64_t width = exact.rank() < 2 ? 1 : exact.shape().back();
  const bool has_scores =
      exact.rank() > 0 && exact.size() == exact.dim(0) * width && width <= kMostScoreColumns;
  if (has_scores && std::ssize(columns) < width) columns.resize(width);
  const auto is_nan = [](double value) { return std::isnan(value); };
  for (std::int64_t first = 0; first < exact.size(); first += width) {
    const std::span<const double> right = std::span(wanted).subspan(first, width);
    const std::span<const double> row = std::span(given).subspan(first, width);
    if (std::ranges::any_of(right, is_nan) || std::ranges::any_of(row, is_nan)) continue;
    for (std::int64_t i = 0; has_scores && i < width; ++i) {
      if (std::ssize(columns[i].exact) == kMostScoredRows) continue;
      columns[i].exact.push_back(right[i]);
      columns[i].found.push_back(row[i]);
    }
    if (width == 1) continue;
    top_size = std::max(top_size, top_size_of(width));
    top_items += top_size_of(width);
    top_kept += top_overlap(right, row, top_size_of(width));
  }
}

// A row of ids or words may be the result of a top k, whose order matters less than its members.
void Deviation::Output::add_items(const Tensor& exact, const Tensor& found) {
  std::vector<std::string_view> wanted = items_of(exact);
  std::vector<std::string_view> given = items_of(found);
  values += exact.size();
  for (std::size_t i = 0; i < wanted.size(); ++i) unequal += wanted[i] != given[i] ? 1 : 0;
  const std::int64_t width = exact.rank() < 2 ? 1 : exact.shape().back();
  if (width < 2 || exact.dtype() == DType::kBool) return;
  std::vector<std::string_view> kept;
  for (std::int64_t first = 0; first < exact.size(); first += width) {
    const std::span right = std::span(wanted).subspan(first, width);
    const std::span row = std::span(given).subspan(first, width);
    std::ranges::sort(right);
    std::ranges::sort(row);
    std::ranges::set_intersection(right, row, std::back_inserter(kept));
  }
  top_size = std::max(top_size, width);
  top_items += exact.size();
  top_kept += std::ssize(kept);
}

std::string Deviation::Output::overlap_text() const {
  if (top_items > 0) return fmt::format("{} of top {}", percent(top_kept, top_items), top_size);
  if (columns.size() != 1 || columns[0].exact.size() < 2) return "-";
  const std::int64_t k = top_size_of(std::ssize(columns[0].exact));
  return fmt::format("{} of top {}", percent(top_overlap(columns[0].exact, columns[0].found, k), k),
                     counted(k, "row"));
}

std::string Deviation::Output::order_text() const {
  SwappedPairs all;
  for (const Scores& column : columns) {
    const SwappedPairs pairs = swapped_pairs(column.exact, column.found);
    all.swapped += pairs.swapped;
    all.ordered += pairs.ordered;
  }
  return all.ordered > 0 ? percent(all.swapped, all.ordered) : "-";
}

std::string Deviation::Output::remark() const {
  if (lost > 0) return fmt::format("NOT FINITE on one side in {}", with_commas(lost));
  if (!is_measured()) return "NOT COMPARED: no finite value in either";
  if (other_shapes > 0) return "another shape in " + counted(other_shapes, "call");
  return not_finite > 0 ? with_commas(not_finite) + " more are not finite in both" : "";
}

void Deviation::add(const TensorMap& exact, const TensorMap& found) {
  for (const auto& [key, tensor] : exact) {
    Output& output = outputs_[key];
    output.dtype = tensor.dtype();
    const auto other = found.find(key);
    if (other == found.end() || other->second.dtype() != tensor.dtype() ||
        other->second.shape() != tensor.shape()) {
      ++output.other_shapes;
    } else if (is_floating(tensor.dtype())) {
      output.add_floats(tensor, other->second);
    } else {
      output.add_items(tensor, other->second);
    }
  }
}

bool Deviation::is_measured() const {
  return std::ranges::all_of(outputs_, [](const auto& each) { return each.second.is_measured(); });
}

std::string Deviation::text() const {
  std::vector<Row> rows{
      {"output", "dtype", "values", "error", "largest", "overlap", "pairs swapped", ""}};
  for (const auto& [key, output] : outputs_) {
    std::string error = "-";
    std::string largest = "-";
    if (output.values > 0 && !is_floating(output.dtype)) {
      error = percent(output.unequal, output.values) + " differ";
    } else if (output.values > 0) {
      if (output.spread > 0) error = percent(std::sqrt(output.squared_error / output.spread), 1);
      largest = fmt::format("{:.2g}", output.largest);
    }
    rows.push_back({key, std::string(to_string(output.dtype)), with_commas(output.values), error,
                    largest, output.overlap_text(), output.order_text(), output.remark()});
  }
  return table(std::move(rows)) +
         "\nThe error of floats is their RMS difference over the exact answers' standard "
         "deviation.\n";
}

}  // namespace fuseline::diagnostics
