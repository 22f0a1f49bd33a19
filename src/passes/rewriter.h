#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "graph/builder.h"

namespace fuseline::passes {

// What a rule edits the graph with. It builds in front of the node that the rule was called on.
class Rewriter : public ir::Builder {
 public:
  explicit Rewriter(ir::Node& root) : Builder(root) {}

  // Redirects the uses of `old`, and erases what that leaves unused. Returns how many nodes went.
  // Build first and replace last: the rule's root may be erased, after which nothing can be built.
  static std::int64_t replace(ir::Value* old, ir::Operand replacement);
  // The same for all outputs of a node, which goes even if it has effects. An unused output may
  // have a null replacement.
  static std::int64_t replace(ir::Node& old, const ir::Operands& replacements);
  // Replaces `old` by a node of the same op, which takes its name and its notes.
  static void rebuild(ir::Node& old, const ir::Operands& operands, const ir::Attrs& attrs);

  // Records why `node` is left as it is. The record is reported if the node outlives every pass.
  // Returns false, for a rule to return in turn.
  static bool decline(ir::Node& node, NearMiss why);
};

inline constexpr std::optional<ops::OpId> kEveryOp;

// A rule inspects first and edits last. It returns whether it changed the graph.
struct Rule {
  std::optional<ops::OpId> root_op;  // Or kEveryOp.
  bool (*apply)(ir::Node& root, Rewriter& rewriter);
};

// Applies rules until none fires, in regions too, keeping types and order up to date. Producers are
// visited before consumers, and a rule's new nodes are visited next. Returns whether any fired.
bool apply_rules(ir::Graph& graph, std::span<const Rule> rules);

}  // namespace fuseline::passes
