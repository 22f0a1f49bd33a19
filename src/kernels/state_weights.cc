#include "kernels/state_weights.h"

#include <algorithm>
#include <utility>

#include "kernels/byte_tiles.h"
#include "kernels/matmul_tiles.h"

namespace fuseline::kernels {
namespace {

// A whole number of panels on every target. On Zen 4, blocks of 16 cost a batch of 32 up to 3%
// more, and those of 64 saved a lone row less.
constexpr std::int64_t kBlockUnits = 32;
// Of so few weights, a step finds enough in the L1 cache. Blocks gained nothing for 64 LSTM units.
constexpr std::int64_t kMostWeightsUncut = 32768;

}  // namespace

StateWeights::StateWeights(const MatrixView& weights, const Options& options)
    : gates_(options.gates),
      depth_(weights.rows),
      bias_(weights.columns + panel_width()),
      is_finite_(is_finite(weights)) {
  const float* const bias = options.bias;
  const std::int64_t units = weights.columns / gates_;
  const std::int64_t most =
      options.h_is_units && depth_ * weights.columns > kMostWeightsUncut ? kBlockUnits : units;
  for (std::int64_t first = 0; first < units; first += blocks_.back().count) {
    // A few units left over join the last block.
    blocks_.push_back({first, units - first < most + kBlockUnits / 2 ? units - first : most});
  }
  if (blocks_.size() == 1) {
    weights_ = pack_shared(weights, options.format);
    if (bias != nullptr) std::copy_n(bias, weights.columns, bias_.data());
    return;
  }
  Tensor by_block = Tensor::uninitialized(DType::kFloat32, {depth_, weights.columns});
  const MutableRows rows{by_block.mutable_data<float>().data(), weights.columns};
  for (const Block& block : blocks_) {
    for (std::int64_t gate = 0; gate < gates_; ++gate) {
      const std::int64_t from = gate * units + block.first;
      const std::int64_t to = gates_ * block.first + gate * block.count;
      copy_matrix(weights.slice_columns(from, block.count), rows.from(0, to));
      if (bias != nullptr) std::copy_n(bias + from, block.count, &bias_[to]);
    }
  }
  weights_ = pack_shared(MatrixView::row_major(rows.data, depth_, weights.columns), options.format);
}

StateWeights::Terms StateWeights::early_terms(const Block& block, bool backwards) const {
  return backwards ? Terms{0, block.first} : Terms{block.first + block.count, depth_};
}

StateWeights::Terms StateWeights::late_terms(const Block& block, bool backwards) const {
  return backwards ? Terms{block.first, depth_} : Terms{0, block.first + block.count};
}

void StateWeights::add_terms(const Block& block, Terms terms, std::int64_t rows, ConstRows a,
                             ConstRows addend, MutableRows c) const {
  // The sums are cut at fixed places, so that zeros before or after the terms change no bit.
  for (std::int64_t k = terms.first; k < terms.last; addend = c) {
    const std::int64_t next = std::min(terms.last, round_up(k + 1, kDepthBlock));
    multiply_panels({.rows = rows,
                     .depth = next - k,
                     .panel_depth = depth_,
                     .columns = gates_ * block.count,
                     .a = a.from(0, k),
                     .b = weights_->panel_row(0, gates_ * block.first, k),
                     .addend = addend,
                     .c = c,
                     .format = weights_->format()});
    k = next;
  }
}

void StateWeights::multiply(const Context& context, const StateStep& step, MutableRows x_sums,
                            const Finish& finish) const {
  if (step.is_h_zero && is_finite_) {
    for (const Block& block : blocks_) finish({block.first, block.count, {bias_of(block), 0}});
    return;
  }
  if (blocks_.size() == 1) {
    const bool is_in_place = x_sums.data != nullptr;
    kernels::multiply(context,
                      {.rows = step.rows,
                       .a = step.h,
                       .epilogue = {.bias = is_in_place ? x_sums : ConstRows{bias_.data(), 0}},
                       .c = is_in_place ? x_sums : step.sums->rows,
                       .backwards = step.backwards,
                       .is_step = true},
                      *weights_);
    return finish({0, blocks_[0].count, is_in_place ? MutableRows{} : step.sums->rows});
  }
  ThreadPool& threads = context.threads();
  const WeightFormat format = weights_->format();
  const std::int64_t count = std::ssize(blocks_);
  const std::int64_t parts =
      threads.size() == 1
          ? 1
          : std::min(count, parts_for_step(threads, step.rows, depth_, gates_ * depth_, format));
  const auto sweep_all = [&](const ByteRows* rounded_h) {
    if (parts == 1) return sweep(context, step, rounded_h, 0, count, finish);
    threads.run(parts, [&](std::int64_t part) {
      sweep(context, step, rounded_h, count * part / parts, count * (part + 1) / parts, finish);
    });
  };
  if (format == WeightFormat::kInt8) {
    const ByteRows rounded_h(step.h, step.rows, depth_);
    return sweep_all(&rounded_h);
  }
  if (step.rows == 1 && parts == 1 && is_finite_) return sweep_for_two_steps(context, step, finish);
  sweep_all(nullptr);
}

// Blocks [begin, end), which all use the first one's room for their sums, to stay in cache.
void StateWeights::sweep(const Context& context, const StateStep& step, const ByteRows* rounded_h,
                         std::int64_t begin, std::int64_t end, const Finish& finish) const {
  const MutableRows sums = step.sums->rows.from(0, gates_ * blocks_[begin].first);
  for (std::int64_t i = begin; i < end; ++i) {
    context.check_deadline();
    const Block& block = blocks_[step.backwards ? begin + end - 1 - i : i];
    ConstRows addend{bias_of(block), 0};
    if (rounded_h != nullptr) {
      multiply_bytes({*rounded_h, BytePanels::of(*weights_).from(gates_ * block.first),
                      gates_ * block.count, addend, sums});
    } else {
      const Terms early = early_terms(block, step.backwards);
      add_terms(block, early, step.rows, step.h, addend, sums);
      if (early.first < early.last) addend = sums;
      add_terms(block, late_terms(block, step.backwards), step.rows, step.h, addend, sums);
    }
    finish({block.first, block.count, sums});
  }
}

void StateWeights::sweep_for_two_steps(const Context& context, const StateStep& step,
                                       const Finish& finish) const {
  context.check_deadline();
  float* const now = step.sums->rows[step.backwards ? 1 : 0];
  float* const next = step.sums->rows[step.backwards ? 0 : 1];
  const std::int64_t width = gates_ * depth_;
  if (!std::exchange(step.sums->has_head_start, true)) {
    std::copy_n(bias_.data(), width, now);
    for (const Block& block : blocks_) {
      const MutableRows sums{now + gates_ * block.first, 0};
      add_terms(block, early_terms(block, step.backwards), 1, step.h, sums, sums);
    }
  }
  std::copy_n(bias_.data(), width, next);
  // A block's own units are not finished yet, and count as zeros for the next step.
  std::fill_n(step.next_h.data, depth_, 0.0F);
  const ConstRows both_h{step.h.data, step.next_h.data - step.h.data};
  const std::int64_t count = std::ssize(blocks_);
  for (std::int64_t i = 0; i < count; ++i) {
    const Block& block = blocks_[step.backwards ? count - 1 - i : i];
    const MutableRows sums{now + gates_ * block.first, next - now};
    add_terms(block, late_terms(block, step.backwards), 2, both_h, sums, sums);
    finish({block.first, block.count, sums});
  }
}

}  // namespace fuseline::kernels
