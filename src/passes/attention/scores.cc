#include "passes/attention/scores.h"

#include <algorithm>
#include <cmath>

#include "graph/axes.h"
#include "graph/evaluator.h"
#include "graph/pattern.h"
#include "ops/operand_checks.h"
#include "passes/attention/masks.h"
#include "passes/attention/products.h"
#include "passes/match/axes.h"
#include "passes/match/numbers.h"
#include "passes/simplify/parts.h"
#include "passes/simplify/reshapes.h"
#include "passes/simplify/uniform.h"

namespace fuseline::passes::attention {
namespace {

using StepKind = kernels::ScoreStep::Kind;

constexpr int kMostPathNodes = 64;
// The softmax does not change when all scores do alike, and this is too little to round them.
constexpr double kNegligibleShift = 1e-7;

bool is_softmax(const ir::Node& node) { return node.is("Softmax"_op); }

// Adds the uses from the result of a node that passes the test, up to `use`.
bool trace_back(ir::Use use, bool (*is_start)(const ir::Node&), std::vector<ir::Use>& uses,
                int& nodes_left) {
  const ir::Value& value = *use.node->operand(use.index).value;
  ir::Node* node = value.node();
  if (node == nullptr || node->parent() != use.node->parent() || !is_floating(value.type().dtype) ||
      --nodes_left < 0) {
    return false;
  }
  bool is_found = is_start(*node);
  const bool passes_on = node->traits().elementwise || simplify::is_reshape(*node) ||
                         node->is_any({"Select"_op, "Transpose"_op});
  for (int i = 0; passes_on && !is_found && i < node->operand_count(); ++i) {
    is_found = trace_back({node, i}, is_start, uses, nodes_left);
  }
  if (is_found) uses.push_back(use);
  return is_found;
}

ir::Node* maker_of(ir::Use use) { return use.node->operand(use.index)->node(); }

// The Max, if the node is x - max(x) along the last axis.
const ir::Node* subtracted_maximum(const ir::Node& node) {
  using namespace ir::patterns;
  static const ir::Pattern shifted =
      any("x") - op("Max"_op, {any("x"), constant("axis")}).with("keep_dims", true).as("top");
  const ir::Match found = ir::match(node.output(), shifted);
  if (!found || found["top"]->uses().size() != 1) return nullptr;
  return is_last_axis(found["axis"], found["x"]->type().rank()) ? found.node("top") : nullptr;
}

// Also for ones_like(x) * c.
std::optional<double> fill_in(const ir::Value& value) {
  const ir::Node* product = value.made_by("Mul"_op);
  if (product == nullptr) return simplify::uniform_value(value);
  for (const int side : {0, 1}) {
    if (simplify::uniform_value(*product->operand(side).value) == 1.0) {
      return scalar_number(product->operand(1 - side));
    }
  }
  return std::nullopt;
}

class StepReader {
 public:
  StepReader(const ScorePath& path, View scores, std::int64_t stacked_heads)
      : path_(path), stacked_heads_(stacked_heads), scores_(std::move(scores)) {}

  ScoreSteps read() && {
    for (const ir::Use use : path_.uses) {
      const std::string_view what = is_past_softmax_ ? "weights" : "scores";
      if (const ir::Node* other = other_reader(use)) {
        return {.obstacle = fmt::format(
                    "the {} are also {}", what,
                    other->is("Yield"_op) ? "an output" : "read by " + describe(*other))};
      }
      if (use.node == path_.uses.back().node) break;
      covered_.add(scores_);
      if (!read_step(use)) {
        return {.obstacle =
                    fmt::format("the {} go through {}, which is not {}", what, describe(*use.node),
                                is_past_softmax_ ? "a mask" : "a scale, a bias or a mask")};
      }
    }
    if (steps_.before.size() + steps_.after.size() > ops::AttentionOptions::kMostSteps) {
      return {.obstacle = "the scores have too many masks and biases"};
    }
    steps_.weights = scores_;
    return std::move(steps_);
  }

 private:
  const ir::Node* other_reader(ir::Use own) const {
    const ir::Node* maximum = subtracted_maximum(*own.node);
    for (const ir::Use use : scores_.value->uses()) {
      const bool is_own = use.node == own.node && use.index == own.index;
      if (!is_own && use.node != maximum && !ir::reads_only_shape(*use.node)) return use.node;
    }
    return nullptr;
  }

  bool read_step(ir::Use use) {
    const ir::Node& node = *use.node;
    if (const std::optional<View> moved = after_transpose(scores_, node)) {
      scores_ = *moved;
      return true;
    }
    if (node.output()->type().rank() != std::ssize(scores_.layout) || !read_arithmetic(use)) {
      return false;
    }
    scores_.value = node.output();
    return true;
  }

  bool read_arithmetic(ir::Use use) {
    const ir::Node& node = *use.node;
    if (&node == path_.softmax) {
      is_past_softmax_ = true;
      return scores_.layout.ends_with('k');
    }
    if (node.is_any({"Select"_op, "SelectV2"_op})) return read_selection(use);
    if (node.operand_count() != 2) return false;
    const ir::Operand other = node.operand(1 - use.index);
    if (const std::optional<Scaled> scaled = as_scaled(*node.output()))
      return scale(scaled->factor);
    if (node.is("Mul"_op)) {
      const bool is_in_time = is_past_softmax_ || all_steps_are(StepKind::kMultiply);
      return is_in_time && is_binary(*other.value) &&
             add_mask({.kind = StepKind::kMultiply}, operand_view(scores_, other));
    }
    if (is_past_softmax_) return false;
    if (subtracted_maximum(node) != nullptr) return path_.softmax->input()->node() == &node;
    const bool subtracts = node.is("Sub"_op) && use.index == 0;
    return (subtracts || node.is("AddV2"_op)) && add_bias(other, subtracts);
  }

  bool all_steps_are(StepKind kind) const {
    return std::ranges::all_of(steps_.before,
                               [kind](const Step& step) { return step.attributes.kind == kind; });
  }

  bool scale(double factor) {
    if (is_past_softmax_) return false;
    for (Step& step : steps_.before) {
      if (step.attributes.kind == StepKind::kAdd) return false;
      step.attributes.fill *= static_cast<float>(factor);
    }
    steps_.scale *= factor;
    return true;
  }

  bool add_bias(ir::Operand bias, bool subtracts) {
    const std::optional<double> shift = scalar_number(bias);
    if (shift && std::abs(*shift) <= kNegligibleShift) return true;
    std::optional<View> view = operand_view(scores_, bias);
    if (!view) return false;
    while (const std::optional<View> source = before_move(*view, covered_, stacked_heads_)) {
      view = source;
    }
    steps_.before.push_back({{.layout = view->layout}, view->value, subtracts});
    return true;
  }

  bool read_selection(ir::Use use) {
    const ir::Node& node = *use.node;
    const bool kept_flag = use.is("t"_in);
    const ir::Operand filler = node.operand(kept_flag ? "e"_in : "t"_in);
    const std::optional<View> filled = operand_view(scores_, filler);
    const std::optional<double> fill = fill_in(*filler.value);
    if (!fill || !filled || !covered_.covers(*filled) || (is_past_softmax_ && *fill != 0)) {
      return false;
    }
    const ir::Operand condition = node.operand("condition"_in);
    std::optional<View> mask = operand_view(scores_, condition);
    // The older op broadcasts nothing.
    if (node.is("Select"_op)) {
      const ir::Type& scores = scores_.value->type();
      if (condition->type().rank() != scores.rank() ||
          !provably_same_shape(filler->type(), scores)) {
        return false;
      }
      for (int axis = 0; axis < scores.rank(); ++axis) {
        if (provably_equal(condition->type().dim(axis), scores.dim(axis))) continue;
        mask->layout[axis] = ops::as_exact(scores_.layout[axis]);
      }
    }
    return condition->type().dtype == DType::kBool &&
           add_mask({StepKind::kSelect, kept_flag, static_cast<float>(*fill), ""}, mask);
  }

  bool add_mask(const ops::AttentionStep& step, const std::optional<View>& mask) {
    if (!mask) return false;
    for (const Flags& flags : factors_of({*mask, step.kept_flag}, covered_, stacked_heads_)) {
      (is_past_softmax_ ? steps_.after : steps_.before)
          .push_back(
              {{step.kind, flags.kept_flag, step.fill, flags.view.layout}, flags.view.value});
    }
    return true;
  }

  const ScorePath& path_;
  const std::int64_t stacked_heads_;
  View scores_;
  CoveredSizes covered_;
  ScoreSteps steps_;
  bool is_past_softmax_ = false;
};

}  // namespace

std::optional<ScorePath> find_score_path(ir::Use weights) {
  std::vector<ir::Use> after;
  std::vector<ir::Use> uses;
  int nodes_left = kMostPathNodes;
  if (!trace_back(weights, is_softmax, after, nodes_left)) return std::nullopt;
  ir::Node* softmax = maker_of(after.front());
  if (!trace_back({softmax, 0}, is_product, uses, nodes_left)) return std::nullopt;
  uses.insert(uses.end(), after.begin(), after.end());
  return ScorePath{maker_of(uses.front()), softmax, uses};
}

int key_axis_of(const ScorePath& path) {
  std::int64_t axis = std::max(path.product->output()->type().rank() - 1, 0);
  const auto softmax = std::ranges::find(path.uses, path.softmax, &ir::Use::node);
  for (auto use = std::make_reverse_iterator(softmax); use != path.uses.rend(); ++use) {
    if (!use->node->is("Transpose"_op)) continue;
    const std::optional<ops::Ints> order = simplify::axis_order(*use->node);
    if (order && axis < std::ssize(*order)) axis = (*order)[axis];
  }
  return static_cast<int>(axis);
}

ScoreSteps read_steps(const ScorePath& path, const View& scores, std::int64_t stacked_heads) {
  return StepReader(path, scores, stacked_heads).read();
}

}  // namespace fuseline::passes::attention
