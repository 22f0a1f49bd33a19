#include "passes/attention/heads.h"

#include <algorithm>

#include "ops/operand_checks.h"
#include "passes/dense/affine.h"
#include "passes/match/axes.h"
#include "passes/match/readers.h"

namespace fuseline::passes::attention {
namespace {

bool has_columns_last(const View& view) {
  return view.layout.ends_with('d') || view.layout.ends_with('e');
}

// The sole reader, with its types up to date, which those of nodes after a rule's root may not be.
ir::Node* inferred_reader(const ir::Value& value) {
  ir::Node* reader = sole_reader(value);
  if (reader == nullptr || reader->parent() != value.region()) return nullptr;
  if (reader->region_count() > 0 || reader->is("Yield"_op)) return nullptr;
  for (const ir::Operand& operand : reader->operands()) {
    if (ir::Node* sizes = operand->made_by("Sizes"_op)) sizes->infer();
  }
  reader->infer();
  return reader;
}

// The Split along `split_axis` whose parts, all and in order, the node joins along `join_axis`.
const ir::Node* split_joined_by(const ir::Node* join, int split_axis, int join_axis) {
  if (join == nullptr || working_axis(*join) != join_axis) return nullptr;
  const std::span<const ir::Operand> parts = join->operands("values"_in);
  const ir::Node* split = parts.empty() ? nullptr : parts[0]->made_by("Split"_op);
  const bool is_whole = split != nullptr && working_axis(*split) == split_axis &&
                        std::ranges::equal(parts, split->outputs(), {}, &ir::Operand::value);
  return is_whole ? split : nullptr;
}

// What the parts of `result` along an axis become when they are joined along the columns.
ir::Value* rejoined(const View& result, int axis, std::int64_t heads) {
  const ir::Node* split = inferred_reader(*result.value.value);
  if (split == nullptr || !split->is("Split"_op) || split->output_count() != heads) return nullptr;
  const ir::Node* join = inferred_reader(*split->output());
  const auto has_one_use = [](const ir::Value* part) { return part->uses().size() == 1; };
  const bool is_whole =
      join != nullptr && join->is("ConcatV2"_op) &&
      std::ranges::all_of(split->outputs(), has_one_use) &&
      split_joined_by(join, axis, static_cast<int>(result.layout.size()) - 1) == split;
  return is_whole ? join->output() : nullptr;
}

// Whether `cut` is `whole` with its last axis as two.
bool is_cut_into_heads(const ir::Type& whole, const ir::Type& cut) {
  if (whole.rank() < 1 || cut.rank() != whole.rank() + 1) return false;
  for (int axis = 0; axis < whole.rank() - 1; ++axis) {
    if (!provably_equal(whole.dim(axis), cut.dim(axis))) return false;
  }
  return provably_equal(whole.dim(-1), cut.dim(-2) * cut.dim(-1));
}

std::string without_axis(std::string layout, int axis) { return layout.erase(axis, 1); }

std::optional<Input> before_reshape(Input input) {
  const ir::Type& type = input.view.value->type();
  const int heads_axis = input.view.axis('h');
  const ir::Node* node = input.view.value->node();
  if (node != nullptr && node->is("AddV2"_op)) {
    const int side = node->operand(0)->constant() != nullptr ? 0 : 1;
    const Tensor* bias = node->operand(side)->constant();
    const std::optional<Shape> columns = channels_of(type, 2);
    if (bias == nullptr || !columns ||
        !provably_same_shape(node->operand(1 - side)->type(), type)) {
      return std::nullopt;
    }
    const std::vector<double> numbers = spread_over(*bias, *columns, type.rank());
    if (numbers.empty()) return std::nullopt;
    input.bias = float_vector(numbers);
    node = node->operand(1 - side)->node();
  }
  if (node == nullptr || heads_axis != type.rank() - 2 || !is_free_reshape(*node) ||
      !is_cut_into_heads(node->input()->type(), type)) {
    return std::nullopt;
  }
  input.view = {node->input(), without_axis(input.view.layout, heads_axis)};
  return input;
}

}  // namespace

Input trace_input(const View& view, bool may_scale) {
  Input best{.view = view};
  for (Input input = best;;) {
    if (const std::optional<View> source = before_transpose(input.view)) {
      input.view = *source;
    } else if (const auto scaled = may_scale ? as_scaled(*input.view.value.value) : std::nullopt;
               scaled && input.scale == 1) {
      input.view.value = scaled->x;
      input.scale = scaled->factor;
    } else {
      return best;
    }
    if (has_columns_last(input.view) || !has_columns_last(best.view)) best = input;
  }
}

View trace_result(const View& view) {
  const ir::Node* reader = inferred_reader(*view.value.value);
  const std::optional<View> moved =
      reader != nullptr ? after_transpose(view, *reader) : std::nullopt;
  return moved && has_columns_last(*moved) ? *moved : view;
}

std::optional<Input> before_head_axis(const Input& input, std::int64_t heads) {
  const View& view = input.view;
  if (!has_columns_last(view) || !view.size('h').is(heads)) return std::nullopt;
  const int columns_axis = static_cast<int>(view.layout.size()) - 2;
  if (const ir::Node* split =
          split_joined_by(view.value->made_by("Pack"_op), columns_axis, view.axis('h'))) {
    return Input{.view = {split->operand("value"_in), without_axis(view.layout, view.axis('h'))},
                 .scale = input.scale};
  }
  return before_reshape(input);
}

std::optional<View> after_head_axis(const View& result, std::int64_t heads) {
  const int axis = result.axis('h');
  if (!has_columns_last(result) || !result.size('h').is(heads)) return std::nullopt;
  if (ir::Value* joined = rejoined(result, axis, heads)) {
    const ir::Node* reader = inferred_reader(*joined);
    if (reader != nullptr && reader->is("Squeeze"_op) &&
        reader->attrs().get<ops::Ints>("squeeze_dims") == ops::Ints{axis}) {
      return View{reader->output(), without_axis(result.layout, axis)};
    }
    View view{joined, result.layout};
    view.layout[axis] = '_';
    return view;
  }
  const ir::Node* reader = inferred_reader(*result.value.value);
  if (reader == nullptr || axis != std::ssize(result.layout) - 2 || !is_free_reshape(*reader) ||
      !is_cut_into_heads(reader->output()->type(), result.value->type())) {
    return std::nullopt;
  }
  return View{reader->output(), without_axis(result.layout, axis)};
}

std::int64_t count_stacked_heads(const View& input) {
  if (!has_columns_last(input) || input.axis('h') >= 0) return 0;
  const ir::Node* split =
      split_joined_by(input.value->made_by("ConcatV2"_op),
                      static_cast<int>(input.layout.size()) - 1, input.axis('b'));
  return split != nullptr ? split->output_count() : 0;
}

View before_stacking(const View& input) {
  return {input.value->node()->operand(0)->node()->operand("value"_in), input.layout};
}

std::optional<View> after_unstacking(const View& result, std::int64_t heads) {
  if (!has_columns_last(result) || result.axis('b') < 0) return std::nullopt;
  ir::Value* joined = rejoined(result, result.axis('b'), heads);
  return joined != nullptr ? std::optional(View{joined, result.layout}) : std::nullopt;
}

}  // namespace fuseline::passes::attention
