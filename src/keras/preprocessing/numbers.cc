#include "keras/preprocessing/numbers.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/check.h"
#include "keras/preprocessing/encoding.h"

namespace fuseline::keras {
namespace {

// Keras 3 began with a one-hot encoding that had no special case for a single column.
bool keeps_single_column(const Release& release) {
  return release.at_least(3) && !release.at_least(3, 4);
}

// The quantiles that adapt() found, from its summary: a row of values, and one of their weights.
ops::Floats summarized_boundaries(const Tensor& summary, std::int64_t bins) {
  const auto values = summary.data<float>().first(summary.dim(1));
  FL_CHECK(!values.empty(), "it has no bin boundaries, since it was never adapted");
  const double step = 1.0 / static_cast<double>(bins);
  if (static_cast<double>(values.size()) * step < 1) return {values.begin(), values.end() - 1};

  const auto weights = summary.data<float>().last(values.size());
  ops::Floats shares(weights.size());
  std::partial_sum(weights.begin(), weights.end(), shares.begin());
  const float total = shares.back();
  for (float& share : shares) share /= total;
  ops::Floats boundaries;
  std::size_t next = 0;
  for (std::int64_t i = 0; static_cast<double>(i + 1) < std::ceil(1 / step); ++i) {
    const double share = step + static_cast<double>(i) * step;
    while (next < shares.size() && shares[next] <= share) ++next;
    if (next == 0 || next == shares.size()) {
      boundaries.push_back(next == 0 ? values.front() : values.back());
      continue;
    }
    const double slope =
        (double{values[next]} - values[next - 1]) / (double{shares[next]} - shares[next - 1]);
    boundaries.push_back(static_cast<float>(slope * (share - shares[next - 1]) + values[next - 1]));
  }
  return boundaries;
}

ops::Floats bin_boundaries(const Call& call) {
  const Config& config = call.config();
  config.ignore({"num_bins", "epsilon"});
  if (!config.has("bin_boundaries")) {
    return summarized_boundaries(call.weight_tensor("summary", {2, -1}), config.size("num_bins"));
  }
  ops::Floats boundaries;
  for (const Datum& item : config.get("bin_boundaries").items()) {
    boundaries.push_back(static_cast<float>(item.number()));
  }
  return boundaries;
}

// A mean or a variance, shaped to broadcast over `x`. Its axes are the last of those kept.
Value* statistic(const Call& call, std::string_view name, const Value* x, const Ints& kept_axes) {
  const Config& config = call.config();
  Value* values = config.has(name) ? call.value_of(config.get(name), call.dtype())
                                   : call.weight(name, Ints(kept_axes.size(), -1));
  Ints shape(rank_of(x), 1);
  for (int i = 1; i <= std::min<int>(rank_of(values), std::ssize(kept_axes)); ++i) {
    shape[kept_axes.end()[-i]] = known_size(values, -i);
  }
  return call.reshape(values, shape);
}

}  // namespace

Outputs category_encoding(const Call& call) {
  const Config& config = call.config();
  const OutputMode mode = output_mode(config);
  if (mode == OutputMode::kInt || mode == OutputMode::kTfIdf) config.refuse("output_mode");
  const std::int64_t depth = config.size(config.has("max_tokens") ? "max_tokens" : "num_tokens");
  Value* ids = call.input().value;
  if (!call.release().at_least(3)) {
    Value* is_low = call.op("Less"_op, {ids, call.scalar_like(static_cast<double>(depth), ids)});
    Value* is_high = call.op("GreaterEqual"_op, {ids, call.scalar_like(0, ids)});
    assert_all(call, call.op("LogicalAnd"_op, {is_low, is_high}),
               fmt::format("expected ids in [0, {})", depth));
  }
  const Datum& weights = call.argument(1, "count_weights");
  return {encode_ids(call, ids,
                     {.mode = mode,
                      .depth = depth,
                      .dtype = result_dtype(call, mode),
                      .weights = weights.is_none() ? nullptr : call.value_of(weights),
                      .keeps_single_column = keeps_single_column(call.release())})};
}

WeightSpecs discretization_weights(const Config& config, const Release& release) {
  return {{"summary", config.has("num_bins") && !release.at_least(3), false}};
}

Outputs discretization(const Call& call) {
  const OutputMode mode = output_mode(call.config());
  if (mode == OutputMode::kTfIdf) call.config().refuse("output_mode");
  const ops::Floats boundaries = bin_boundaries(call);
  Value* bins = call.op("Bucketize"_op, {call.input().value}, {{"boundaries", boundaries}});
  const bool keeps_int32 = !call.config().has("output_mode") ||
                           (mode == OutputMode::kInt && call.release().at_least(3, 12));
  return {encode_ids(call, bins,
                     {.mode = mode,
                      .depth = std::ssize(boundaries) + 1,
                      .dtype = keeps_int32 ? DType::kInt32 : result_dtype(call, mode),
                      .keeps_single_column = keeps_single_column(call.release())})};
}

WeightSpecs normalization_weights(const Config& config, const Release& release) {
  // Before 2.6, statistics that were given became weights too, and were not in the config.
  const bool is_adapted = !config.has("mean") || !release.at_least(2, 6);
  return {
      {"mean", is_adapted, false}, {"variance", is_adapted, false}, {"count", is_adapted, false}};
}

Outputs normalization(const Call& call) {
  constexpr double kLeastDeviation = 1e-7;
  auto [x, mask] = call.float_input();
  if (rank_of(x) == 1 && !call.release().at_least(2, 6)) x = call.expand_dims(x, 1);
  Ints kept_axes = call.config().integers("axis");
  for (std::int64_t& axis : kept_axes) axis = axis_in(axis, rank_of(x));
  std::ranges::sort(kept_axes);
  Value* mean = statistic(call, "mean", x, kept_axes);
  Value* deviation =
      call.op("Maximum"_op, {call.op("Sqrt"_op, {statistic(call, "variance", x, kept_axes)}),
                             call.scalar_like(kLeastDeviation, x)});
  Value* y = call.config().flag("invert") ? call.add(call.mul(x, deviation), mean)
                                          : call.div(call.sub(x, mean), deviation);
  return {{y, call.release().at_least(3) ? mask : nullptr}};
}

Outputs rescaling(const Call& call) {
  const auto [x, mask] = call.float_input();
  const auto setting = [&](std::string_view key) {
    return call.value_of(call.config().get(key), call.dtype());
  };
  return {{call.add(call.mul(x, setting("scale")), setting("offset")),
           call.release().at_least(3) ? mask : nullptr}};
}

}  // namespace fuseline::keras
