#include "import/trace/origins.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <bit>

#include "base/tensor_proto.h"
#include "core/check.h"
#include "core/tensor_values.h"
#include "graph/builder.h"
#include "graph/evaluator.h"

namespace fuseline::importer {
namespace {

// Whether a loop variable changes, and which branch is taken, may rest on the same question about
// another construct. Past this depth the answer is "unknown", which is always safe.
constexpr int kDeepestQuestion = 64;
constexpr std::int64_t kMostHops = 1 << 22;
// How many ops may lie between a flag and the branch that it chooses, on any one path.
constexpr int kDeepestFlagOp = 6;

bool is_flag_op(std::string_view op) {
  constexpr std::string_view kOps[] = {"Squeeze",   "Cast",    "LogicalNot",   "LogicalAnd",
                                       "LogicalOr", "Equal",   "NotEqual",     "Less",
                                       "LessEqual", "Greater", "GreaterEqual", "Sub"};
  return std::find(std::begin(kOps), std::end(kOps), op) != std::end(kOps);
}

Tensor evaluate_op(std::string_view op, const std::vector<Tensor>& inputs,
                   const ops::Attrs& attrs) {
  ir::Graph graph;
  const ir::Builder builder(graph.root());
  ir::Operands operands;
  for (const Tensor& input : inputs) operands.emplace_back(builder.constant(input));
  graph.root().set_results({builder.op(ops::op_named(op), operands, attrs)});
  Context context;
  return ir::evaluate(graph, {}, context)[0];
}

// Brent's method: a walk is compared with where it was after 1, 2, 4, ... hops.
class CycleGuard {
 public:
  void visit(const Site& site) {
    FL_CHECK(site != mark_, "{} depends on itself, by a cycle that is no loop",
             site.name().node_name());
    if (std::has_single_bit(++hops_)) mark_ = site;
    if (hops_ > kMostHops) {
      fail(ErrorCode::kResourceExhausted, "a value passes through more than {} nodes", kMostHops);
    }
  }

 private:
  Site mark_;
  std::uint64_t hops_ = 0;
};

}  // namespace

// One step back: to an origin, or on to another site.
struct Origins::Hop {
  enum class Naming : std::uint8_t { kOwn, kPlumbing, kLoopBorder };

  Site next;  // Its scope is null at an origin.
  Naming naming = Naming::kOwn;
  Origin origin;
};

struct Origins::Memory {
  struct Known {
    Origin origin;
    bool crosses_loop = false;
  };
  absl::flat_hash_map<Site, Known> origins;
  absl::flat_hash_map<std::pair<const Construct*, std::int32_t>, bool> invariants;
  absl::flat_hash_map<const Construct*, std::optional<int>> decided_parts;
};

Origins::Origins(FlagReader read_flag)
    : read_flag_(std::move(read_flag)), memory_(std::make_unique<Memory>()) {}
Origins::~Origins() = default;

Origin Origins::of(Site site) {
  std::vector<std::pair<Site, Hop::Naming>> path;
  Memory::Known known;
  for (CycleGuard guard;; site = known.origin.site) {
    if (const auto found = memory_->origins.find(site); found != memory_->origins.end()) {
      known = found->second;
      break;
    }
    guard.visit(site);
    const Hop step = hop(site);
    if (step.next.scope == nullptr) {
      known.origin = step.origin;
      known.origin.name = site.name();
      break;
    }
    path.emplace_back(site, step.naming);
    known.origin.site = step.next;
  }
  for (; !path.empty(); path.pop_back()) {
    const auto& [passed, naming] = path.back();
    known.crosses_loop |= naming == Hop::Naming::kLoopBorder;
    if (naming == Hop::Naming::kOwn && !known.crosses_loop) known.origin.name = passed.name();
    if (passed.node().op == "ReadVariableOp" || passed.node().op == "_ReadVariablesOp")
      known.origin.read = {passed.scope, {passed.tensor.node, 0}};
    memory_->origins.emplace(passed, known);
  }
  return known.origin;
}

Origins::Hop Origins::hop(Site site) {
  using Naming = Hop::Naming;
  Scope& scope = *site.scope;
  const auto [index, output] = site.tensor;
  scope.saved_graph().count_work(1);
  if (const std::optional<std::int32_t> feed = scope.feed_index(site.tensor)) {
    return {.origin = {.kind = Origin::Kind::kFeed, .site = site, .id = *feed}};
  }
  switch (site.node().role) {
    case Role::kForward: return {.next = site.input(output)};
    case Role::kEnter: return {.next = site.input(0), .naming = Naming::kLoopBorder};
    case Role::kSwitch:
    case Role::kLoopCond:
    case Role::kNextIteration: return {.next = site.input(0), .naming = Naming::kPlumbing};
    case Role::kArgument: {
      Construct& caller = *scope.construct();
      if (caller.kind() != Construct::Kind::kLoop) {
        return {.next = caller.argument(index), .naming = Naming::kPlumbing};
      }
      return hop_to_variable(Origin::Kind::kCarried, site, caller, index);
    }
    case Role::kCall: return {.next = scope.construct_at(index).result(0, output)};
    case Role::kIf:
    case Role::kCase: return hop_to_result(site, output);
    case Role::kWhile:
      return hop_to_variable(Origin::Kind::kResult, site, scope.construct_at(index), output);
    case Role::kExit:
      return hop_to_variable(Origin::Kind::kResult, site, scope.construct_at(index),
                             variable_of_exit(scope.body(), index));
    case Role::kMerge:
      if (output != 0) break;  // Which input it took.
      if (scope.body().frames.first_branch(index) != Frames::kNowhere) {
        return hop_to_result(site, index);
      }
      return hop_to_variable(Origin::Kind::kCarried, site, *scope.construct(), index);
    default: break;
  }
  return {.origin = {.site = site}};
}

Origins::Hop Origins::hop_to_variable(Origin::Kind kind, Site site, Construct& loop,
                                      std::int32_t id) {
  if (!is_invariant(loop, id)) return {.origin = {kind, site, &loop, id}};
  return {.next = loop.argument(id), .naming = Hop::Naming::kLoopBorder};
}

Origins::Hop Origins::hop_to_result(Site site, std::int32_t id) {
  Construct& branch = site.scope->construct_at(site.tensor.node);
  if (const std::optional<int> part = decided_part(branch)) {
    return {.next = branch.result(*part, id)};
  }
  return {.origin = {Origin::Kind::kResult, site, &branch, id}};
}

bool Origins::is_invariant(Construct& loop, std::int32_t id) {
  const auto [known, is_new] = memory_->invariants.try_emplace({&loop, id}, false);
  if (!is_new || depth_ == kDeepestQuestion) return known->second;

  const Scope& body = loop.part(Construct::kBody);
  const auto is_variable = [&](const Site& site) {
    const Role role = site.node().role;
    return site.scope == &body &&
           (role == Role::kArgument ||
            (role == Role::kMerge && body.body().frames.first_branch(site.tensor.node) < 0));
  };
  ++depth_;
  Site site = loop.result(Construct::kBody, id);
  CycleGuard guard;
  while (site.scope != nullptr && site.scope->depth() >= body.depth() && !is_variable(site)) {
    guard.visit(site);
    site = hop(site).next;
  }
  --depth_;
  return memory_->invariants[{&loop, id}] = site.scope == &body && site.tensor == TensorRef{id, 0};
}

// Undefined unless it has one element, and follows from constants and flags within `depth` ops.
Tensor Origins::fixed_scalar(Site site, int depth, std::vector<const SavedNode*>& flags) {
  const Origin origin = of(site);
  if (origin.kind != Origin::Kind::kNode) return {};
  const SavedNode& node = origin.site.node();
  std::vector<Tensor> inputs;
  if (node.role != Role::kConstant && node.role != Role::kVariable) {
    if (depth == 0 || !is_flag_op(node.op) || node.inputs.size() > 2) return {};
    for (std::int64_t i = 0; i < std::ssize(node.inputs); ++i) {
      if (!inputs.emplace_back(fixed_scalar(origin.site.input(i), depth - 1, flags)).defined())
        return {};
    }
  }
  try {
    Tensor value;
    if (node.role == Role::kConstant) {
      if (stored_shape(node.value_message()).element_count() != 1) return {};
      value = read_tensor(node.value_message());
    } else if (node.role != Role::kVariable) {
      value = evaluate_op(node.op, inputs, node.attrs());
    } else if (read_flag_ && node.shape_attr("shape") == std::vector<std::int64_t>()) {
      value = read_flag_(node);
      flags.push_back(&node);
    }
    return value.defined() && value.size() == 1 ? value : Tensor();
  } catch (const Error&) {
    return {};  // It is reported later, if an output needs this node.
  }
}

std::optional<int> Origins::decided_part(Construct& branch) {
  if (branch.part_count() == 1) return 0;
  const auto [known, is_new] = memory_->decided_parts.try_emplace(&branch);
  if (!is_new || depth_ == kDeepestQuestion) return known->second;

  ++depth_;
  std::vector<const SavedNode*> flags;
  const Tensor value = fixed_scalar(branch.predicate(), kDeepestFlagOp, flags);
  --depth_;
  if (!value.defined()) return {};

  const bool is_case = branch.kind() == Construct::Kind::kCase;
  if (value.rank() != 0 || value.dtype() != (is_case ? DType::kInt32 : DType::kBool)) return {};
  const std::int64_t part = is_case ? to_int(value) : 1 - to_int(value);
  flags_.insert(flags_.end(), flags.begin(), flags.end());
  const int last = branch.part_count() - 1;
  return memory_->decided_parts[&branch] = part >= 0 && part < last ? static_cast<int>(part) : last;
}

}  // namespace fuseline::importer
