// A pattern's ops may depend on its operands' sizes, and which values are its operands is known
// only from a match. So it is matched twice: in outline, as traced with the examples, and then
// exactly, as traced with the types that the outline found.
#include "passes/extension/scope_fusion.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <variant>

#include "base/scope_names.h"
#include "core/interruption.h"
#include "graph/copy.h"
#include "graph/edit.h"
#include "graph/evaluator.h"
#include "graph/verifier.h"
#include "ops/extension/kernel.h"
#include "passes/extension/search.h"

namespace fuseline::passes {
namespace scopes {
namespace {

// A match takes a few steps for each op of the pattern, and a step takes under a microsecond.
constexpr std::int64_t kStepsAtOnePlace = 100'000;
constexpr std::int64_t kStepsInOneGraph = 20'000'000;
// What a call of the user's functions counts as.
constexpr std::int64_t kStepsOfATrace = 2'000;

ir::Types types_of(const ir::Operands& operands) {
  ir::Types types;
  for (const ir::Operand& operand : operands) types.push_back(operand->type());
  return types;
}

// The nodes of the results' region that `from` are computed by, short of `boundary`.
std::set<ir::Node*> nodes_behind(std::vector<ir::Value*> from, const ir::Operands& boundary,
                                 const ir::Region* region) {
  std::set<ir::Node*> nodes;
  while (!from.empty()) {
    ir::Value* value = from.back();
    from.pop_back();
    ir::Node* node = value->node();
    if (node == nullptr || node->parent() != region || node->is("Const"_op)) continue;
    if (std::ranges::count(boundary, ir::Operand(value)) > 0 || !nodes.insert(node).second)
      continue;
    for (const ir::Operand& operand : node->operands()) from.push_back(operand.value);
    for (ir::Value* captured : ir::captured_values(*node)) from.push_back(captured);
  }
  return nodes;
}

// Why one group of nodes cannot compute all the results. Empty if it can.
std::string obstacle_to_replacing(const Occurrence& found) {
  const ir::Region* region = found.results[0]->region();
  if (found.results.size() == 1) return "";
  std::vector<ir::Value*> operands;
  for (const ir::Operand& operand : found.operands) operands.push_back(operand.value);
  const std::set<ir::Node*> before = nodes_behind(operands, {}, region);
  for (const ir::Value* result : found.results) {
    if (result->region() != region) {
      return fmt::format("its result '{}' lies outside the loop or branch of another",
                         result->name());
    }
    if (before.contains(result->node())) {
      return fmt::format("an operand is computed from its own result '{}'", result->name());
    }
  }
  return "";
}

class ScopeFuser {
 public:
  ScopeFuser(ir::Graph& graph, const FusionEntry& entry)
      : graph_(graph), entry_(entry), outline_(outline_of(entry)) {}

  // Readers come first, so that a whole sum is tried before its parts.
  bool run(Findings& findings) {
    const std::vector<ir::Node*> nodes = graph_.root().all_nodes();
    for (ir::Node* node : std::views::reverse(nodes)) {
      Interruption::poll_current();
      for (ir::Value* output : node->outputs()) {
        if (!node->is_erased() && !output->uses().empty()) fuse_at(output);
      }
    }
    for (ir::Node* node : graph_.root().nodes()) {
      if (node->is("Const"_op) && !node->has_uses()) node->erase();
    }
    findings.fusions.insert(findings.fusions.end(), fusions_.rbegin(), fusions_.rend());
    report_misses(findings.declined);
    ir::restore_order(graph_);
    ir::verify(graph_);
    graph_.collect_garbage();
    return !fusions_.empty();
  }

 private:
  struct Miss {
    const ir::Node* node;
    int matched;
    std::string reason;
  };

  static TracedPattern outline_of(const FusionEntry& entry) {
    try {
      return {entry, entry.examples};
    } catch (const Error& error) {
      if (!std::string_view(error.what()).starts_with(entry.label + ", ")) throw;
      std::string types;
      for (const ir::Type& type : entry.examples) types += fmt::format(" {}", type);
      fail(error.code(),
           "{}; it was traced with{}, and takes other examples as `input_signature` (in C++, "
           "`examples`)",
           error.what(), types);
    }
  }

  void fuse_at(ir::Value* anchor) {
    if (steps_left_ <= 0) return;
    ir::Node& node = *anchor->node();
    try {
      if (const std::optional<Occurrence> found = occurrence_at(anchor)) replace(node, *found);
    } catch (const Error& error) {
      rethrow_at(error, describe(node));
    }
  }

  std::optional<Occurrence> occurrence_at(ir::Value* anchor) {
    Progress outline{.steps_left = kStepsAtOnePlace};
    Progress exact{.steps_left = kStepsAtOnePlace};
    std::set<std::string> tried;
    std::string refusal;
    std::optional<Occurrence> accepted;
    const auto accept = [&](const Occurrence& found) {
      exact.steps_left -= kStepsOfATrace;
      refusal = obstacle_to_replacing(found);
      if (refusal.empty() && entry_.condition && !entry_.condition(types_of(found.operands))) {
        refusal = "the pattern matches, but the condition refuses its operands";
      }
      if (refusal.empty()) accepted = found;
      return refusal.empty();
    };
    search(outline_, anchor, Rigour::kOutline, outline, [&](const Occurrence& found) {
      const std::string key = text_of_types(found.operands);
      if (!tried.insert(key).second) return false;
      outline.steps_left -= kStepsOfATrace;
      const auto& traced = traced_for(key, found.operands);
      if (const auto* pattern = std::get_if<TracedPattern>(&traced)) {
        return search(*pattern, anchor, Rigour::kExact, exact, accept);
      }
      if (exact.obstacle.empty()) exact.obstacle = std::get<std::string>(traced);
      return false;
    });
    steps_left_ -= 2 * kStepsAtOnePlace - outline.steps_left - exact.steps_left;
    if (accepted) return accepted;

    const int size = outline_.size();
    const ir::Node* node = anchor->node();
    if (!refusal.empty()) {
      misses_.push_back({node, size + 1, refusal});
    } else if (!exact.obstacle.empty()) {
      misses_.push_back({node, size, "the pattern's ops match, but " + exact.obstacle});
    } else if (outline.steps_left < 0 || exact.steps_left < 0 || steps_left_ <= 0) {
      misses_.push_back(
          {node, size, "the search for the pattern was stopped, as it took too long"});
    } else if (outline.matched >= 2 && 2 * outline.matched >= size) {
      misses_.push_back({node, outline.matched,
                         fmt::format("{} of the pattern's {} ops match, but {}", outline.matched,
                                     size, outline.obstacle)});
    }
    return std::nullopt;
  }

  static std::string text_of_types(const ir::Operands& operands) {
    std::string text;
    for (const ir::Operand& operand : operands) {
      text += " " + ops::describe(ops::tensor_type_of(operand->type()));
    }
    return text;
  }

  // The outline may have paired operands wrongly, so types that the pattern refuses are no error.
  const std::variant<TracedPattern, std::string>& traced_for(const std::string& key,
                                                             const ir::Operands& operands) {
    if (const auto known = traced_.find(key); known != traced_.end()) return known->second;
    ir::Types types;
    for (const ir::Operand& operand : operands) {
      types.push_back(ir::Type::declared(operand->type().dtype, operand->type().partial_shape()));
    }
    try {
      return traced_.emplace(key, TracedPattern(entry_, types)).first->second;
    } catch (const Error& error) {
      Interruption::poll_current();
      return traced_.emplace(key, fmt::format("it cannot be traced with{}: {}", key, error.what()))
          .first->second;
    }
  }

  void check_replacement(const ir::Operands& made, const Occurrence& found) const {
    FL_CHECK(made.size() == found.results.size(),
             "{}: its pattern has {} results, but its replacement {}", entry_.label,
             found.results.size(), made.size());
    for (std::size_t i = 0; i < made.size(); ++i) {
      const TensorType expected = ops::tensor_type_of(found.results[i]->type());
      const TensorType given = ops::tensor_type_of(made[i]->type());
      FL_CHECK(ops::could_agree(expected, given),
               "{}: expected result {} of its replacement to be {}, but it is {}", entry_.label, i,
               ops::describe(expected), ops::describe(given));
    }
  }

  Fusion record_of(const ir::Node& anchor, const Occurrence& found,
                   const ir::Graph& replacement) const {
    Fusion record{.pass_name = entry_.pass_name, .op = "function"};
    for (const ir::Node* node : replacement.root().all_nodes()) {
      if (node->is("Kernel"_op)) record.op = ops::kernel_in(node->attrs()).name;
    }
    record.scope = parent_scope(anchor.name());
    for (const ir::Node* node : nodes_behind(found.results, found.operands, anchor.parent())) {
      record.scope = std::string(common_scope(record.scope, node->name()));
    }
    for (std::size_t i = 0; i < found.operands.size(); ++i) {
      record.inputs.push_back({entry_.operands[i], std::string(found.operands[i].name)});
    }
    for (std::size_t i = 0; i < found.results.size(); ++i) {
      record.outputs.push_back(
          {fmt::format("output_{}", i), std::string(found.results[i]->name())});
    }
    return record;
  }

  // Whatever else reads a value inside the pattern keeps that value, and what computes it.
  void replace(ir::Node& anchor, const Occurrence& found) {
    const std::unique_ptr<ir::Graph> replacement = entry_.replacement(types_of(found.operands));
    check_replacement(replacement->root().results(), found);
    Fusion record = record_of(anchor, found, *replacement);
    const std::string scope = record.scope + (record.scope.empty() ? "" : "/") + entry_.pass_name;
    const ir::Operands made = ir::inline_graph(*replacement, found.operands, anchor, scope);
    for (std::size_t i = 0; i < made.size(); ++i)
      found.results[i]->replace_uses_with(made[i].value);
    for (const ir::Value* result : found.results) {
      record.replaced += ir::erase_if_dead(*result->node());
    }
    fusions_.push_back(std::move(record));
  }

  // The closest one in each scope. A node that was fused after all is no miss.
  void report_misses(std::vector<NearMiss>& declined) const {
    std::map<std::string_view, const Miss*> closest;
    for (const Miss& miss : misses_) {
      if (miss.node->is_erased()) continue;
      const Miss*& best = closest[parent_scope(miss.node->name())];
      if (best == nullptr || miss.matched > best->matched) best = &miss;
    }
    for (const auto& [scope, miss] : closest) {
      declined.push_back({entry_.pass_name, std::string(scope), miss->reason});
    }
  }

  ir::Graph& graph_;
  const FusionEntry& entry_;
  TracedPattern outline_;
  std::map<std::string, std::variant<TracedPattern, std::string>> traced_;
  std::int64_t steps_left_ = kStepsInOneGraph;
  std::vector<Fusion> fusions_;
  std::vector<Miss> misses_;
};

}  // namespace
}  // namespace scopes

bool fuse_scopes(ir::Graph& graph, const FusionEntry& entry, Findings& findings) {
  return scopes::ScopeFuser(graph, entry).run(findings);
}

}  // namespace fuseline::passes
