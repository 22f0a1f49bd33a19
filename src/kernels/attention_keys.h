#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "fuseline/tensor.h"
#include "kernels/attention.h"

// Which keys a block of queries has to look at, and what the masks do to those.
namespace fuseline::kernels {

// One step on the scores of one key.
struct ScoreEdit {
  ScoreStep::Kind kind;
  float fill;
  std::int64_t slot;   // The key's place in the plan.
  const float* terms;  // One for each lane. A flag is 1 where it keeps the score, and else 0.
};

struct KeyPlan {
  // The list of keys goes on to a multiple of this, by repeating the last one.
  static constexpr std::int64_t kPadding = 8;

  std::int64_t count = 0;  // If it is 0, so are the results.
  std::vector<std::int64_t> keys;
  std::vector<ScoreEdit> before;
  std::vector<ScoreEdit> after;
  bool skips_keys = false;
  // Of the keys that are left out: no score is higher than this,
  float ceiling = 0;
  // and whether the steps after the softmax clear all their weights.
  bool clears_skipped = false;
};

struct QueryRange {
  std::int64_t example;
  std::int64_t head;
  std::int64_t first;
  std::int64_t count;
  std::int64_t lanes;  // At least as many.
};

// What is known of the operands. With nothing, no key is left out.
struct OperandBounds {
  float score = std::numeric_limits<float>::infinity();  // On the magnitude, before any step.
  bool has_finite_values = false;
};

// Whether a mask of the queries fills all their scores alike, so that they have one result.
bool are_filled_alike(const AttentionProblem& problem, const QueryRange& range);

class KeyPlanner {
 public:
  KeyPlanner(const AttentionProblem& problem, std::int64_t most_lanes);

  // It lasts until the next one.
  const KeyPlan& plan(const QueryRange& range, const OperandBounds& bounds);

 private:
  void survey(const QueryRange& range, float score_bound);
  void survey_bias(const ScoreStep& step, const QueryRange& range, std::uint8_t* changes);
  void choose_keys(bool may_skip);
  void take_every_key();
  void end_list_at(std::int64_t count);
  // Returns where the next edit's terms go.
  float* list_edits(const ScoreStep& step, const QueryRange& range, const std::uint8_t* changes,
                    float* terms, std::vector<ScoreEdit>& edits) const;

  const AttentionProblem& problem_;
  KeyPlan plan_;
  // For each key.
  std::vector<float> ceilings_;
  std::vector<float> highest_terms_;
  std::vector<std::uint8_t> cleared_;
  // For each step and key: how many rows of its terms change the score.
  std::vector<std::uint8_t> changes_;
  Tensor terms_;
};

}  // namespace fuseline::kernels
