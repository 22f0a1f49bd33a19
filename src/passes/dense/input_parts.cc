#include <algorithm>
#include <vector>

#include "ops/embedding/group_options.h"
#include "passes/dense/dense_passes.h"
#include "passes/rewriter.h"

namespace fuseline::passes {
namespace {

// A run of a value's last axis.
struct InputPart {
  std::int64_t width;
  bool is_lookup;
};
using InputParts = std::vector<InputPart>;

// Embeddings are of like size, so neighbours can share a scale.
void append_parts(const InputParts& more, InputParts& parts) {
  for (const InputPart& part : more) {
    if (part.is_lookup && !parts.empty() && parts.back().is_lookup) {
      parts.back().width += part.width;
    } else {
      parts.push_back(part);
    }
  }
}

std::int64_t last_size(const ir::Value& value) {
  const ir::Dim size = value.type().dim(-1);
  return size.is_known() ? size.value() : 0;
}

InputParts input_parts(const ir::Value& value, int levels_left);

InputParts parts_of_group(const ir::Node& group, int levels_left) {
  ops::AttrReader reader(group.attrs());
  const ops::GroupOptions options = ops::GroupOptions::read(reader);
  if (options.join != ops::Join::kConcat) return {{last_size(*group.output()), true}};
  InputParts parts;
  int first = 0;
  for (const ops::GroupPart& part : options.parts) {
    const ir::Value& source =
        *group.operand(first + (part.bag ? part.bag->first_shard() : 0)).value;
    first += part.operand_count();
    append_parts(
        part.bag ? InputParts{{last_size(source), true}} : input_parts(source, levels_left), parts);
  }
  return parts;
}

InputParts parts_made_by(const ir::Node& node, std::int64_t width, int levels_left) {
  if (node.is_any({"EmbeddingBag"_op, "EmbeddingLookup"_op, "GatherV2"_op})) return {{width, true}};
  if (node.is("EmbeddingBagGroup"_op)) return parts_of_group(node, levels_left);
  InputParts parts;
  if (node.is_any({"Reshape"_op, "ReshapeToSizes"_op, "Squeeze"_op, "ExpandDims"_op})) {
    parts = input_parts(*node.input().value, levels_left);
    if (parts.size() == 1) parts[0].width = width;
  } else if (node.is("ConcatV2"_op)) {
    for (const ir::Operand& operand : node.operands("values"_in)) {
      append_parts(input_parts(*operand.value, levels_left), parts);
    }
  }
  return parts;
}

// They decide only what shares a scale, so a poor guess is never a wrong answer.
InputParts input_parts(const ir::Value& value, int levels_left) {
  const std::int64_t width = last_size(value);
  InputParts parts;
  if (value.node() != nullptr && levels_left > 0 && width > 0) {
    parts = parts_made_by(*value.node(), width, levels_left - 1);
  }
  std::int64_t total = 0;
  for (const InputPart& part : parts) total += part.width;
  if (total == width && !parts.empty()) return parts;
  // Such as a concatenation on another axis.
  return {{width, !parts.empty() && std::ranges::all_of(parts, &InputPart::is_lookup)}};
}

bool mark_parts(ir::Node& root, Rewriter& /*rewriter*/) {
  constexpr int kMostLevels = 5;
  if (!root.attrs().get<ops::Ints>("parts").empty()) return false;
  ops::Ints widths;
  for (const InputPart& part : input_parts(*root.input().value, kMostLevels)) {
    widths.push_back(part.width);
  }
  if (widths.size() < 2) return false;
  Rewriter::rebuild(root, root.operands(), root.attrs().with("parts", widths));
  return true;
}

}  // namespace

bool mark_input_parts(ir::Graph& graph) {
  static constexpr Rule kRules[] = {{"Dense"_op, mark_parts}};
  return apply_rules(graph, kRules);
}

}  // namespace fuseline::passes
