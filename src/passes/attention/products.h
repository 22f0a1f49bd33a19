#pragma once

#include <optional>

#include "passes/attention/view.h"

// The two products of attention, as Einsum or as batched matrix products.
namespace fuseline::passes::attention {

bool is_product(const ir::Node& node);

struct ScoreProduct {
  View query;
  View key;
  View scores;
};

// Gives the axes their letters, from the one of the result that the softmax runs along. Absent
// unless each score is one query times one key.
std::optional<ScoreProduct> as_score_product(const ir::Node& node, int key_axis);

struct ValueProduct {
  View value;
  View result;
};

// The product that reads `weights`, if it sums them along the keys.
std::optional<ValueProduct> as_value_product(ir::Use use, const View& weights);

}  // namespace fuseline::passes::attention
