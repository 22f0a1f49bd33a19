#include "kernels/attention_keys.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <ranges>

namespace fuseline::kernels {
namespace {

using Kind = ScoreStep::Kind;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
// A key that scores below this for a whole block looks masked. The block checks that it is.
constexpr float kMaskedScore = -1000;

template <typename T>
const T* first_term(const ScoreStep& step, const QueryRange& range) {
  return static_cast<const T*>(step.terms) + range.example * step.batch_stride +
         range.head * step.head_stride + range.first * step.query_stride;
}

std::uint8_t rows_of(const ScoreStep& step, const QueryRange& range) {
  return static_cast<std::uint8_t>(step.query_stride == 0 ? 1 : range.count);
}

// Calls visit(key, term) for each row of terms. The usual strides have loops that vectorise.
template <typename T, typename Visit>
void for_each_term(const ScoreStep& step, const QueryRange& range, std::int64_t keys, Visit visit) {
  const std::int64_t stride = step.key_stride;
  const T* row = first_term<T>(step, range);
  for (int left = rows_of(step, range); left > 0; --left, row += step.query_stride) {
    if (stride == 1) {
      for (std::int64_t k = 0; k < keys; ++k) visit(k, row[k]);
    } else if (stride == 0) {
      const T term = *row;
      for (std::int64_t k = 0; k < keys; ++k) visit(k, term);
    } else {
      for (std::int64_t k = 0; k < keys; ++k) visit(k, row[k * stride]);
    }
  }
}

void count_masked(const ScoreStep& step, const QueryRange& range, std::int64_t keys,
                  std::uint8_t* counts) {
  const std::uint8_t kept = step.kept_flag ? 1 : 0;
  for_each_term<std::uint8_t>(step, range, keys, [counts, kept](std::int64_t k, std::uint8_t flag) {
    counts[k] += flag ^ kept;
  });
}

// The lanes past the last query repeat it.
template <typename T, typename Convert>
void gather_terms(const ScoreStep& step, const QueryRange& range, std::int64_t key, Convert convert,
                  float* to) {
  const T* column = first_term<T>(step, range) + key * step.key_stride;
  const std::int64_t rows = rows_of(step, range);
  for (std::int64_t i = 0; i < rows; ++i) to[i] = convert(column[i * step.query_stride]);
  std::fill(to + rows, to + range.lanes, to[rows - 1]);
}

}  // namespace

bool are_filled_alike(const AttentionProblem& problem, const QueryRange& range) {
  if (!problem.after.empty()) return false;
  for (const ScoreStep& step : std::views::reverse(problem.before)) {
    if (step.kind != Kind::kSelect || step.fill != problem.before.back().fill) return false;
    std::uint8_t masked = 0;
    if (step.key_stride == 0 && problem.keys > 0) count_masked(step, range, 1, &masked);
    if (masked == rows_of(step, range)) return true;
  }
  return false;
}

KeyPlanner::KeyPlanner(const AttentionProblem& problem, std::int64_t most_lanes)
    : problem_(problem) {
  const std::int64_t keys = problem.keys;
  plan_.keys.resize(round_up(keys, KeyPlan::kPadding));
  take_every_key();
  const std::int64_t steps = std::ssize(problem.before) + std::ssize(problem.after);
  if (steps == 0) return;
  terms_ = Tensor::uninitialized(DType::kFloat32, {steps, keys, most_lanes});
  ceilings_.resize(keys);
  cleared_.resize(keys);
  changes_.resize(steps * keys);
}

const KeyPlan& KeyPlanner::plan(const QueryRange& range, const OperandBounds& bounds) {
  if (changes_.empty()) return plan_;
  survey(range, bounds.score);
  // A weight of 0 does not hide a value that is infinite or NaN.
  choose_keys(bounds.has_finite_values);

  plan_.before.clear();
  plan_.after.clear();
  float* terms = terms_.mutable_data<float>().data();
  const std::uint8_t* changes = changes_.data();
  for (const ScoreStep& step : problem_.before) {
    terms = list_edits(step, range, changes, terms, plan_.before);
    changes += problem_.keys;
  }
  for (const ScoreStep& step : problem_.after) {
    terms = list_edits(step, range, changes, terms, plan_.after);
    changes += problem_.keys;
  }
  return plan_;
}

// A ceiling may become NaN, and then stays so and keeps its key.
void KeyPlanner::survey(const QueryRange& range, float score_bound) {
  const std::int64_t keys = problem_.keys;
  std::ranges::fill(ceilings_, score_bound);
  std::ranges::fill(cleared_, 0);
  std::ranges::fill(changes_, 0);
  float* const ceilings = ceilings_.data();
  std::uint8_t* const cleared = cleared_.data();
  std::uint8_t* changes = changes_.data();

  bool has_finite_weights = std::isfinite(score_bound);
  for (const ScoreStep& step : problem_.before) {
    has_finite_weights &= step.kind != Kind::kAdd && std::isfinite(step.fill);
    if (step.kind == Kind::kAdd) {
      survey_bias(step, range, changes);
    } else {
      count_masked(step, range, keys, changes);
    }
    const std::uint8_t rows = rows_of(step, range);
    const float fill = step.fill;
    for (std::int64_t k = 0; step.kind == Kind::kSelect && k < keys; ++k) {
      const bool is_filled = (changes[k] == rows) | ((changes[k] != 0) & (ceilings[k] < fill));
      ceilings[k] = is_filled ? fill : ceilings[k];
    }
    changes += keys;
  }
  for (const ScoreStep& step : problem_.after) {
    count_masked(step, range, keys, changes);
    if (step.kind == Kind::kSelect || has_finite_weights) {
      const std::uint8_t rows = rows_of(step, range);
      for (std::int64_t k = 0; k < keys; ++k) cleared[k] |= changes[k] == rows ? 1 : 0;
    }
    changes += keys;
  }
}

void KeyPlanner::survey_bias(const ScoreStep& step, const QueryRange& range,
                             std::uint8_t* changes) {
  highest_terms_.assign(problem_.keys, -kInfinity);
  float* const highest = highest_terms_.data();
  for_each_term<float>(step, range, problem_.keys, [highest, changes](std::int64_t k, float term) {
    highest[k] = ((term > highest[k]) | std::isnan(term)) ? term : highest[k];
    changes[k] += term != 0 ? 1 : 0;
  });
  std::ranges::transform(ceilings_, highest_terms_, ceilings_.begin(), std::plus());
}

void KeyPlanner::choose_keys(bool may_skip) {
  const std::int64_t keys = problem_.keys;
  plan_.count = 0;
  if (may_skip && std::ranges::find(cleared_, 0) == cleared_.end()) return;

  std::int64_t count = 0;
  float ceiling = -kInfinity;
  bool clears_skipped = true;
  for (std::int64_t k = 0; k < keys; ++k) {
    if (may_skip && ceilings_[k] < kMaskedScore) {
      ceiling = std::max(ceiling, ceilings_[k]);
      clears_skipped &= cleared_[k] != 0;
    } else {
      plan_.keys[count++] = k;
    }
  }
  // Where all are masked, the graph still spreads the weights over them.
  if (count == 0) return take_every_key();
  end_list_at(count);
  plan_.ceiling = ceiling;
  plan_.clears_skipped = clears_skipped;
}

void KeyPlanner::take_every_key() {
  std::iota(plan_.keys.begin(), plan_.keys.end(), 0);
  end_list_at(problem_.keys);
}

void KeyPlanner::end_list_at(std::int64_t count) {
  plan_.count = count;
  plan_.skips_keys = count < problem_.keys;
  for (; count % KeyPlan::kPadding != 0; ++count) plan_.keys[count] = plan_.keys[count - 1];
}

float* KeyPlanner::list_edits(const ScoreStep& step, const QueryRange& range,
                              const std::uint8_t* changes, float* terms,
                              std::vector<ScoreEdit>& edits) const {
  const auto is_kept = [&](bool flag) { return static_cast<float>(flag == step.kept_flag); };
  const float* gathered = nullptr;
  for (std::int64_t slot = 0; slot < plan_.count; ++slot) {
    const std::int64_t key = plan_.keys[slot];
    if (changes[key] == 0) continue;
    if (gathered == nullptr || step.key_stride != 0) {
      if (step.kind == Kind::kAdd) {
        gather_terms<float>(step, range, key, std::identity(), terms);
      } else {
        gather_terms<bool>(step, range, key, is_kept, terms);
      }
      gathered = terms;
      terms += range.lanes;
    }
    edits.push_back({step.kind, step.fill, slot, gathered});
  }
  return terms;
}

}  // namespace fuseline::kernels
