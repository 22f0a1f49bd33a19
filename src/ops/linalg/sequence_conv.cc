#include "ops/linalg/sequence_conv.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/embedding_bag.h"
#include "kernels/matmul.h"
#include "kernels/matmul_tiles.h"

namespace fuseline::ops {
namespace {

// Some sequences of `axis.input` steps, each a vector of `channels`.
struct SequenceBatch {
  const float* input;
  std::int64_t count;
  ConvWindow::Axis axis;
  std::int64_t channels;
  ProductWeights filter;
  float* output;

  std::int64_t filters() const { return filter.columns(); }
  // How many steps the filter passes over, padding included.
  std::int64_t span() const {
    return (axis.output - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1;
  }
  SequenceBatch slice(std::int64_t first, std::int64_t size) const {
    return {input + first * axis.input * channels,   size, axis, channels, filter,
            output + first * axis.output * filters()};
  }
};

// Embedded text has many equal steps: its padding, its common words, or the letters of an alphabet.
// Each distinct step is multiplied with each tap once, and an output is a sum of such products.
class DistinctSteps {
 public:
  // Hashing a step must cost little beside multiplying it.
  static bool are_worth_seeking(const SequenceBatch& batch) {
    return batch.axis.taps > 1 && batch.channels >= 16 && batch.filters() >= 16 &&
           batch.axis.taps * batch.filters() >= 64 * batch.axis.stride;
  }

  explicit DistinctSteps(const SequenceBatch& batch)
      : batch_(batch), numbers_(batch.count * batch.axis.input) {
    absl::flat_hash_map<std::string_view, std::int64_t> seen(numbers_.size());
    std::string_view before;
    for (std::int64_t i = 0; i < std::ssize(numbers_); ++i) {
      const float* step = batch.input + i * batch.channels;
      const std::string_view bytes(reinterpret_cast<const char*>(step),
                                   batch.channels * sizeof(float));
      if (std::exchange(before, bytes) == bytes) {
        numbers_[i] = numbers_[i - 1];
        continue;
      }
      const auto [entry, is_new] = seen.try_emplace(bytes, std::ssize(steps_));
      if (is_new) steps_.push_back(step);
      numbers_[i] = entry->second;
    }
  }

  bool save_work() const {
    // Storing a product, and adding it to an output, take as long as so many multiply-adds on
    // Zen 3.
    constexpr std::int64_t kStoreCost = 24;
    constexpr std::int64_t kSumCost = 12;
    // The products may take so many times the room of the output.
    constexpr std::int64_t kMostRoom = 8;
    const std::int64_t outputs = batch_.count * batch_.axis.output;
    return std::ssize(steps_) * (batch_.channels + kStoreCost) <
               outputs * (batch_.channels - kSumCost) &&
           std::ssize(steps_) * batch_.axis.taps <= outputs * kMostRoom;
  }

  void convolve(const Context& context) const {
    const std::int64_t count = std::ssize(steps_);
    const std::int64_t width = batch_.axis.taps * batch_.filters();
    Tensor products = context.allocate(DType::kFloat32, {count, width});
    const kernels::MutableRows rows{products.mutable_data<float>().data(), width};
    context.threads().parallel_for(
        count, kernels::product_nanoseconds(count, batch_.channels, width) / count,
        [&](std::int64_t begin, std::int64_t end) { multiply_steps(context, begin, end, rows); });
    context.threads().parallel_for(
        batch_.count * batch_.axis.output, 0.2 * static_cast<double>(width),
        [&](std::int64_t begin, std::int64_t end) { sum_outputs(context, begin, end, products); });
  }

 private:
  static constexpr std::int64_t kAtOnce = 96;

  void multiply_steps(const Context& context, std::int64_t begin, std::int64_t end,
                      kernels::MutableRows products) const {
    const std::int64_t channels = batch_.channels;
    Tensor room = context.allocate(DType::kFloat32, {std::min(kAtOnce, end - begin), channels});
    const kernels::MutableRows adjacent{room.mutable_data<float>().data(), channels};
    for (; begin < end; begin += kAtOnce) {
      context.check_deadline();
      const std::int64_t rows = std::min(kAtOnce, end - begin);
      for (std::int64_t i = 0; i < rows; ++i) {
        kernels::copy_or_clear(steps_[begin + i], channels, adjacent[i]);
      }
      for (std::int64_t tap = 0; tap < batch_.axis.taps; ++tap) {
        const kernels::MutableRows sums = products.from(begin, tap * batch_.filters());
        if (const NarrowMatrix* narrow = batch_.filter.narrow) {
          narrow->multiply_part(context, {.rows = rows, .a = adjacent, .c = sums}, tap);
          continue;
        }
        const kernels::PackedWeights& filter = *batch_.filter.packed;
        kernels::multiply_panels(
            {.rows = rows,
             .depth = channels,
             .panel_depth = filter.depth(),
             .columns = filter.columns(),
             .a = adjacent,
             .b = filter.floats() + tap * channels * filter.layout().panel_width,
             .addend = {},
             .c = sums});
      }
    }
  }

  // Each output is a bag of one product for each tap.
  void sum_outputs(const Context& context, std::int64_t begin, std::int64_t end,
                   const Tensor& products) const {
    const ConvWindow::Axis& axis = batch_.axis;
    const std::int64_t filters = batch_.filters();
    std::vector<std::int64_t> ids(kAtOnce * axis.taps);
    std::vector<std::int64_t> limits(kAtOnce);
    for (; begin < end; begin += kAtOnce) {
      context.check_deadline();
      const std::int64_t bags = std::min(kAtOnce, end - begin);
      for (std::int64_t bag = 0; bag < bags; ++bag) {
        const std::int64_t* sequence = &numbers_[(begin + bag) / axis.output * axis.input];
        std::int64_t at = (begin + bag) % axis.output * axis.stride - axis.padding_before;
        for (std::int64_t tap = 0; tap < axis.taps; ++tap, at += axis.dilation) {
          ids[bag * axis.taps + tap] =
              (at >= 0 && at < axis.input ? sequence[at] : 0) * axis.taps + tap;
        }
        limits[bag] = (bag + 1) * axis.taps;
      }
      const kernels::BagColumn column{.table = reinterpret_cast<std::uintptr_t>(products.bytes()),
                                      .row_bytes = filters * std::int64_t{sizeof(float)},
                                      .table_rows = products.size() / filters,
                                      .width = filters,
                                      .ids = ids.data(),
                                      .limits = limits.data(),
                                      .out = batch_.output + begin * filters,
                                      .out_stride = filters};
      kernels::pool_bags({&column, 1}, 0, bags);
    }
  }

  const SequenceBatch& batch_;
  std::vector<const float*> steps_{nullptr};  // The first stands for the zeros of padding.
  std::vector<std::int64_t> numbers_;         // Of each step of the input, among those.
};

// With no dilation a patch is a run of adjacent steps, so the patches are rows that overlap.
void convolve_in_place(const Context& context, const SequenceBatch& batch) {
  const ConvWindow::Axis& axis = batch.axis;
  const auto multiply = [&](const float* steps, std::int64_t rows, float* output) {
    batch.filter.multiply(
        context,
        {.rows = rows, .a = {steps, axis.stride * batch.channels}, .c = {output, batch.filters()}});
  };
  const bool is_padded = axis.padding_before > 0 || batch.span() > axis.input;
  if (!is_padded && axis.output * axis.stride == axis.input) {
    return multiply(batch.input, batch.count * axis.output, batch.output);
  }
  const auto convolve_each = [&](std::int64_t begin, std::int64_t end) {
    Tensor padded;
    if (is_padded) {
      const std::int64_t steps = std::max(batch.span(), axis.padding_before + axis.input);
      padded = context.zeros(DType::kFloat32, {steps, batch.channels});
    }
    for (std::int64_t i = begin; i < end; ++i) {
      const SequenceBatch one = batch.slice(i, 1);
      if (is_padded) {
        std::copy_n(one.input, axis.input * batch.channels,
                    &padded.mutable_data<float>()[axis.padding_before * batch.channels]);
      }
      multiply(is_padded ? padded.data<float>().data() : one.input, axis.output, one.output);
    }
  };
  context.threads().parallel_for(
      batch.count, kernels::product_nanoseconds(axis.output, batch.filter.depth(), batch.filters()),
      convolve_each);
}

}  // namespace

bool try_convolve_sequences(const Context& context, const Tensor& input, const ConvWindow& window,
                            ProductWeights filter, bool feeds_rounding, Tensor& output) {
  const std::optional<ConvWindow::Axis> axis = window.only_axis();
  if (!axis) return false;
  const std::int64_t channels = filter.depth() / axis->taps;
  const SequenceBatch all{.input = input.data<float>().data(),
                          .count = input.size() / (axis->input * channels),
                          .axis = *axis,
                          .channels = channels,
                          .filter = filter,
                          .output = output.mutable_data<float>().data()};
  // Shorter sequences would each read the whole filter for a few rows.
  constexpr std::int64_t kLeastOutputs = 24;
  const bool is_pointwise = axis->taps == 1 && axis->stride == 1 && axis->output == axis->input;
  const bool suits_in_place = is_pointwise || (axis->dilation == 1 && axis->stride <= axis->taps &&
                                               axis->output >= kLeastOutputs);
  const bool may_sum_taps =
      filter.narrow != nullptr ? filter.narrow->is_sum_of_parts(channels) : !feeds_rounding;
  if (may_sum_taps && DistinctSteps::are_worth_seeking(all)) {
    const DistinctSteps steps(all);
    if (steps.save_work()) {
      steps.convolve(context);
      return true;
    }
  }
  if (suits_in_place) convolve_in_place(context, all);
  return suits_in_place;
}

}  // namespace fuseline::ops
