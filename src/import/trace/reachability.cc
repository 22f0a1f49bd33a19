#include "import/trace/reachability.h"

#include <algorithm>
#include <ranges>

#include "core/check.h"
#include "ops/registry.h"

namespace fuseline::importer {
namespace {

bool matters_by_itself(const SavedNode& node) {
  if (node.role != Role::kOp) return is_write(node.role);
  const ops::OpSpec* spec = ops::find_op(node.op);
  return spec != nullptr && spec->traits.purity == ops::Purity::kEffect;
}

// A loop's plumbing is visited from both its condition and its body.
bool is_counted(const Site& site) {
  const Role role = site.node().role;
  if (role != Role::kEnter && role != Role::kMerge) return role != Role::kArgument;
  const Construct* around = site.scope->construct();
  return around == nullptr || around->kind() != Construct::Kind::kLoop ||
         site.scope->part_index() == Construct::kBody;
}

}  // namespace

// With the number of writes before each.
struct Reachability::Visited : absl::flat_hash_map<Site, std::int64_t> {};

Reachability::Reachability(Origins& origins)
    : origins_(origins), visited_(std::make_unique<Visited>()) {}
Reachability::~Reachability() = default;

bool Reachability::contains(Site node) const { return visited_->contains(node); }

std::optional<std::int64_t> Reachability::writes_before(Site node) const {
  const auto found = visited_->find(node);
  return found != visited_->end() ? std::optional(found->second) : std::nullopt;
}

std::vector<Site> Reachability::add(Site node) {
  std::vector<Site> found;
  if (!contains(node)) roots_.push_back(node);
  stack_ = {{node}};
  while (!stack_.empty()) {
    const Task task = stack_.back();
    stack_.pop_back();
    if (task.is_ready) {
      (*visited_)[task.node] = write_count_;
      if (matters_by_itself(task.node.node())) found.push_back(task.node);
      if (is_write(task.node.node().role)) ++write_count_;
      continue;
    }
    node.scope->saved_graph().count_work(1);
    if (!visited_->try_emplace(task.node).second) continue;
    if (const std::int64_t most = node.scope->limits().nodes; std::ssize(*visited_) > most) {
      fail(ErrorCode::kResourceExhausted,
           "once its calls are inlined, the graph is over the limit nodes={}", most);
    }
    node_count_ += is_counted(task.node) ? 1 : 0;
    if (const Construct* around = task.node.scope->construct(); around && around->has_frames()) {
      nodes_in_frames_[around].push_back(task.node);
    }
    stack_.push_back({task.node, true});
    const auto first_source = static_cast<std::ptrdiff_t>(stack_.size());
    push_sources(task.node);
    std::reverse(stack_.begin() + first_source, stack_.end());
  }
  return found;
}

// add() cannot give this order: it follows a loop's back edges, and finds frames piece by piece.
RunOrder Reachability::run_order() {
  RunOrder order;
  std::int64_t place = 0;
  for (const Site& root : std::views::reverse(roots_)) push_node(root);
  while (!stack_.empty()) {
    const Task task = stack_.back();
    stack_.pop_back();
    if (task.is_ready) {
      (task.frames != nullptr ? order.frames[task.frames] : order.nodes[task.node]) = ++place;
      continue;
    }
    const bool is_new = task.frames != nullptr ? order.frames.try_emplace(task.frames).second
                                               : order.nodes.try_emplace(task.node).second;
    if (!is_new) continue;
    stack_.push_back({task.node, true, task.frames});
    const auto first_source = static_cast<std::ptrdiff_t>(stack_.size());
    if (task.frames != nullptr) {
      for (const Site& node : nodes_in_frames_[task.frames]) push_node(node);
    } else {
      push_earlier(task.node);
    }
    std::reverse(stack_.begin() + first_source, stack_.end());
  }
  return order;
}

void Reachability::push_earlier(Site site) {
  const auto first_source = static_cast<std::ptrdiff_t>(stack_.size());
  push_sources(site);
  const Role role = site.node().role;
  const std::int32_t index = site.tensor.node;
  if (role == Role::kMerge && site.scope->body().frames.first_branch(index) == Frames::kNowhere) {
    const auto is_back_edge = [](const Task& task) {
      return task.node.node().role == Role::kNextIteration;
    };
    stack_.erase(std::remove_if(stack_.begin() + first_source, stack_.end(), is_back_edge),
                 stack_.end());
  } else if (role == Role::kMerge || role == Role::kExit) {
    stack_.push_back({.node = site, .frames = &site.scope->construct_at(index)});
  }
}

void Reachability::push_tensor(Site tensor) {
  if (!tensor.scope->feed_index(tensor.tensor)) {
    push_node(tensor.scope->node_site(tensor.tensor.node));
  }
}

void Reachability::push_edges(Scope& scope, const SavedNode& node) {
  for (const std::int32_t control : node.controls) push_node(scope.node_site(control));
  for (const TensorRef input : node.inputs) push_tensor(scope.tensor_site(input));
}

void Reachability::push_sources(Site site) {
  Scope& scope = *site.scope;
  const SavedNode& node = site.node();
  switch (node.role) {
    case Role::kCall:
    case Role::kIf:
    case Role::kCase:
    case Role::kWhile:
      push_edges(scope, node);
      return push_functions(scope.construct_at(site.tensor.node));
    case Role::kExit:
      return push_edges(scope.construct_at(site.tensor.node).part(Construct::kBody), node);
    case Role::kLoopCond: {
      Construct* loop = scope.construct();
      const bool in_loop =
          loop != nullptr && loop->has_frames() && loop->kind() == Construct::Kind::kLoop;
      return push_edges(in_loop ? loop->part(Construct::kCondition) : scope, node);
    }
    case Role::kArgument: {
      // Its caller has been visited, unless a tensor inside the function was fetched.
      Construct& caller = *scope.construct();
      if (caller.kind() != Construct::Kind::kLoop) push_tensor(caller.argument(site.tensor.node));
      return;
    }
    case Role::kMerge: return push_merge(site);
    default: return push_edges(scope, node);
  }
}

bool Reachability::may_run(Construct& construct, int part) {
  return !construct.is_conditional() || origins_.decided_part(construct).value_or(part) == part;
}

void Reachability::push_functions(Construct& construct) {
  for (int part = 0; part < construct.part_count(); ++part) {
    if (!may_run(construct, part)) continue;
    Scope& scope = construct.part(part);
    for (const std::int32_t node : scope.body().control_results) push_node(scope.node_site(node));
    for (const TensorRef result : scope.body().results) push_tensor(scope.tensor_site(result));
  }
}

void Reachability::push_merge(Site merge) {
  const std::int32_t index = merge.tensor.node;
  if (merge.scope->body().frames.first_branch(index) == Frames::kNowhere) {
    return push_edges(merge.scope->construct()->part(Construct::kBody), merge.node());
  }
  // Unlike any other node, a Merge may wait for one in a branch that is not taken.
  Construct& branch = merge.scope->construct_at(index);
  push_tensor(branch.predicate());
  for (int part = 0; part < branch.part_count(); ++part) {
    if (!may_run(branch, part)) continue;
    Scope& scope = branch.part(part);
    for (const std::int32_t control : merge.node().controls) {
      if (scope.sees_node(control)) push_node(scope.node_site(control));
    }
    push_tensor(branch.result(part, index));
  }
}

}  // namespace fuseline::importer
