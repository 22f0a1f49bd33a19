#include "passes/attention/attention_pass.h"

#include <algorithm>
#include <array>

#include "base/scope_names.h"
#include "graph/evaluator.h"
#include "passes/attention/heads.h"
#include "passes/attention/products.h"
#include "passes/attention/scores.h"
#include "passes/attention/unread_queries.h"
#include "passes/rewriter.h"

namespace fuseline::passes {
namespace attention {
namespace {

// An Attention node to be.
struct Layer {
  std::array<Input, 3> inputs;  // The query, the key and the value.
  ScoreSteps steps;
  View result;
  std::int64_t heads = 1;
};

// Only where all three have equally many heads, and no mask adds any.
void keep_heads_in_columns(Layer& layer) {
  const ir::Dim heads = layer.steps.weights.size('h');
  const auto has_them = [&](const Input& input) { return input.view.size('h') == heads; };
  if (!heads.is_known() || heads.value() < 1 || !std::ranges::all_of(layer.inputs, has_them))
    return;
  for (Input& input : layer.inputs) {
    if (const std::optional<Input> whole = before_head_axis(input, heads.value())) {
      input = *whole;
      layer.heads = heads.value();
    }
  }
  if (const std::optional<View> joined = after_head_axis(layer.result, heads.value())) {
    layer.result = *joined;
    layer.heads = heads.value();
  }
}

// Heads that are concatenated along the batch stay in the columns too, if each mask was only
// repeated for them.
void unstack_heads(Layer& layer, const ScorePath& path, View scores) {
  const std::int64_t heads = count_stacked_heads(layer.inputs[0].view);
  const auto has_them = [&](const Input& input) {
    return count_stacked_heads(input.view) == heads;
  };
  if (heads < 2 || !std::ranges::all_of(layer.inputs, has_them)) return;
  const std::optional<View> result = after_unstacking(layer.result, heads);
  std::ranges::replace(scores.layout, 'b', kStackedHeads);
  ScoreSteps steps = read_steps(path, scores, heads);
  const auto is_stacked = [](const Step& step) {
    return ops::axis_of(step.attributes.layout, kStackedHeads) >= 0;
  };
  if (!result || !steps.obstacle.empty() || std::ranges::any_of(steps.before, is_stacked) ||
      std::ranges::any_of(steps.after, is_stacked)) {
    return;
  }
  for (Input& input : layer.inputs) {
    input.view = before_stacking(input.view);
    // Stacked, no batch had the size 1 that broadcasts.
    if (&input != layer.inputs.data()) std::ranges::replace(input.view.layout, 'b', 'B');
  }
  layer.steps = std::move(steps);
  layer.result = *result;
  layer.heads = heads;
}

std::string with_columns_last(std::string layout) {
  std::ranges::stable_partition(layout, [](char letter) { return letter != 'd' && letter != 'e'; });
  return layout;
}

ir::Operand rearranged(const Rewriter& rewriter, const View& view, std::string_view layout) {
  if (view.layout == layout) return view.value;
  ops::Ints order;
  for (const char letter : layout) order.push_back(view.axis(letter));
  return rewriter.op("Transpose"_op, {view.value, rewriter.int_vector(order)});
}

ir::Operand term_of(const Step& step, const Rewriter& rewriter) {
  if (step.subtracts) return rewriter.op("Neg"_op, {step.term});
  const bool is_ready = step.attributes.kind == kernels::ScoreStep::Kind::kAdd ||
                        step.term->type().dtype == DType::kBool;
  return is_ready ? step.term : rewriter.op("Cast"_op, {step.term}, {{"DstT", DType::kBool}});
}

ir::Node& build(const Layer& layer, const Rewriter& rewriter) {
  ops::AttentionOptions options;
  options.result = with_columns_last(layer.result.layout);
  options.heads = layer.heads;
  options.scale =
      static_cast<float>(layer.inputs[0].scale * layer.inputs[1].scale * layer.steps.scale);
  ir::Operands operands;
  const std::array layouts{&options.query, &options.key, &options.value};
  for (const Input& input : layer.inputs) {
    std::string& layout = *layouts.at(operands.size());
    layout = with_columns_last(input.view.layout);
    ir::Operand operand = rearranged(rewriter, input.view, layout);
    if (input.bias.defined()) {
      operand = rewriter.op("AddV2"_op, {operand, rewriter.constant(input.bias)});
    }
    operands.push_back(operand);
  }
  const auto add_steps = [&](const std::vector<Step>& steps, std::vector<ops::AttentionStep>& to) {
    for (const Step& step : steps) {
      to.push_back(step.attributes);
      operands.push_back(term_of(step, rewriter));
    }
  };
  add_steps(layer.steps.before, options.before);
  add_steps(layer.steps.after, options.after);
  return rewriter.node("Attention"_op, operands, options.to_attrs());
}

std::string scope_of(const ScorePath& path) {
  const std::string_view scope = common_scope(path.product->name(), path.uses.back().node->name());
  return std::string(scope.empty() ? path.softmax->name() : scope);
}

Fusion record_of(const Layer& layer, const ScorePath& path) {
  Fusion record{
      .pass_name = std::string(kAttentionPass), .op = "Attention", .scope = scope_of(path)};
  const auto add_port = [](std::vector<FusionPort>& ports, std::string role, ir::Operand operand) {
    const auto is_listed = [&](const FusionPort& port) { return port.role == role; };
    const std::string stem = role;
    for (int count = 1; std::ranges::any_of(ports, is_listed); ++count) {
      role = fmt::format("{}_{}", stem, count);
    }
    if (!operand.name.empty()) ports.push_back({role, std::string(operand.name)});
  };
  add_port(record.inputs, "query", layer.inputs[0].view.value);
  add_port(record.inputs, "key", layer.inputs[1].view.value);
  add_port(record.inputs, "value", layer.inputs[2].view.value);
  for (const Step& step : layer.steps.before) {
    const bool adds = step.attributes.kind == kernels::ScoreStep::Kind::kAdd;
    add_port(record.inputs, adds ? "bias" : "mask", step.term);
  }
  for (const Step& step : layer.steps.after) add_port(record.inputs, "weight_mask", step.term);
  add_port(record.outputs, "output", layer.result.value);
  return record;
}

bool fuse_path(const ScorePath& path, Rewriter& rewriter) {
  const auto decline = [&](std::string reason) {
    return Rewriter::decline(*path.softmax,
                             {std::string(kAttentionPass), scope_of(path), std::move(reason)});
  };
  const ir::Use last = path.uses.back();
  for (const ir::Node* node : {path.product, last.node}) {
    for (const ir::Operand& operand : node->operands()) {
      const ir::Type& type = operand->type();
      if (type.dtype != DType::kFloat32 || !type.shape) {
        return decline(
            fmt::format("{} reads {}, and not float32 of a known rank", describe(*node), type));
      }
    }
  }
  const std::optional<ScoreProduct> first = as_score_product(*path.product, key_axis_of(path));
  if (!first) {
    return decline(fmt::format("{} does not multiply queries by keys, along at most two more axes",
                               describe(*path.product)));
  }
  ScoreSteps steps = read_steps(path, first->scores, /*stacked_heads=*/0);
  if (!steps.obstacle.empty()) return decline(steps.obstacle);
  const std::optional<ValueProduct> second = as_value_product(last, steps.weights);
  if (!second) {
    return decline(
        fmt::format("{} does not sum values along the softmax's axis", describe(*last.node)));
  }

  Layer layer{.inputs = {trace_input(first->query, /*may_scale=*/true),
                         trace_input(first->key, /*may_scale=*/true),
                         trace_input(second->value, /*may_scale=*/false)},
              .steps = std::move(steps),
              .result = trace_result(second->result)};
  keep_heads_in_columns(layer);
  if (first->scores.axis('h') < 0) unstack_heads(layer, path, first->scores);

  Fusion record = record_of(layer, path);
  rewriter.set_name(record.scope);
  ir::Node& fused = build(layer, rewriter);
  const View own{fused.output(), with_columns_last(layer.result.layout)};
  record.replaced =
      Rewriter::replace(layer.result.value.value, rearranged(rewriter, own, layer.result.layout));
  fused.notes().fusions.push_back(std::move(record));
  return true;
}

bool fuse_weighted_sum(ir::Node& root, Rewriter& rewriter) {
  for (int side = 0; is_product(root) && side < 2; ++side) {
    const std::optional<ScorePath> path = find_score_path({&root, side});
    if (path && fuse_path(*path, rewriter)) return true;
  }
  return false;
}

}  // namespace
}  // namespace attention

bool fuse_attention(ir::Graph& graph) {
  static constexpr Rule kRules[] = {
      {"BatchMatMul"_op, attention::fuse_weighted_sum},
      {"BatchMatMulV2"_op, attention::fuse_weighted_sum},
      {"Einsum"_op, attention::fuse_weighted_sum},
  };
  const bool fused = apply_rules(graph, kRules);
  return attention::drop_unread_queries(graph) || fused;
}

}  // namespace fuseline::passes
