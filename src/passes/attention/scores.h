#pragma once

#include <optional>
#include <string>
#include <vector>

#include "passes/attention/view.h"

// The way from the product that makes the scores, through the softmax, to the one that sums the
// values.
namespace fuseline::passes::attention {

struct ScorePath {
  ir::Node* product;
  ir::Node* softmax;
  // In order, from the use of the first product's result to the second product's use.
  std::vector<ir::Use> uses;
};

// Through any elementwise ops and reshapes, so that a near miss has one too.
std::optional<ScorePath> find_score_path(ir::Use weights);

// The axis of the first product's result that the softmax runs along.
int key_axis_of(const ScorePath& path);

// An op's step, and its term as the graph has it.
struct Step {
  ops::AttentionStep attributes;
  ir::Operand term;
  bool subtracts = false;
};

struct ScoreSteps {
  double scale = 1;
  std::vector<Step> before;
  std::vector<Step> after;
  View weights;          // As the second product reads them.
  std::string obstacle;  // Unless it is empty, the rest is incomplete.
};

// `scores` is the first product's result, which has `stacked_heads` along kStackedHeads.
ScoreSteps read_steps(const ScorePath& path, const View& scores, std::int64_t stacked_heads);

}  // namespace fuseline::passes::attention
