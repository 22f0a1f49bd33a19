#include "import/trace/scope.h"

#include <algorithm>
#include <bit>

#include "core/check.h"

namespace fuseline::importer {
namespace {

std::uint64_t key_of(TensorRef tensor) {
  return (static_cast<std::uint64_t>(tensor.node) << 32U) |
         static_cast<std::uint32_t>(tensor.output);
}

[[noreturn]] void refuse_control_flow(const SavedNode& node) {
  fail(ErrorCode::kUnimplemented,
       "{} ({}): expected the control flow of a cond or a while_loop, but found other wiring",
       node.name, node.op);
}

// All that follows a node without a frame has none either. This is where that began.
const SavedNode& first_unplaced(const Body& body, std::int32_t node) {
  std::vector<bool> seen(body.nodes.size());
  while (!seen[node]) {
    seen[node] = true;
    body.nodes[node].for_each_source([&](std::int32_t source) {
      const bool is_back_edge = body.nodes[source].role == Role::kNextIteration;
      if (body.frames.of_node(source) == Frames::kNowhere && !is_back_edge) node = source;
    });
  }
  return body.nodes[node];
}

TensorRef without_identities(const Body& body, TensorRef tensor) {
  for (std::size_t hops = 0; hops < body.nodes.size(); ++hops) {
    if (body.nodes[tensor.node].role != Role::kForward) break;
    tensor = body.nodes[tensor.node].input(tensor.output);
  }
  return tensor;
}

// A loop's Merge has two inputs, in either order.
TensorRef loop_input(const Body& body, std::int32_t merge, bool is_next) {
  const SavedNode& node = body.nodes[merge];
  const bool next_is_first = body.nodes[node.input(0).node].role == Role::kNextIteration;
  return node.input(is_next == next_is_first ? 0 : 1);
}

// A Case becomes a balanced tree of Ifs.
int levels_of(const Construct& construct) {
  const auto parts = static_cast<unsigned>(construct.part_count());
  return parts <= 2 ? 1 : static_cast<int>(std::bit_width(parts - 1));
}

}  // namespace

const SavedNode& Site::node() const { return scope->body().nodes[tensor.node]; }
SavedName Site::name() const { return scope->name_of(tensor); }
Site Site::input(std::int64_t index) const { return scope->tensor_site(node().input(index)); }

Scope::Scope(SavedGraph& saved_graph, const std::vector<TensorPath>& feeds)
    : saved_graph_(&saved_graph), body_(&saved_graph.main()) {
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    scope_of(feeds[i]).feeds_.emplace(key_of(feeds[i].tensor), i);
  }
}

Scope::Scope(Construct& construct, int part_index, const Body& body, Frames::Id frame)
    : saved_graph_(construct.owner().scope->saved_graph_),
      body_(&body),
      construct_(&construct),
      part_index_(part_index),
      frame_(frame),
      depth_(construct.owner().scope->depth_ + levels_of(construct)),
      main_(construct.owner().scope->main_),
      top_(frame == Frames::kTop ? this : construct.owner().scope->top_) {
  // Functions that each call the next twice make a small file enormous, and a scope costs about as
  // much memory as 16 nodes.
  const std::int64_t most_scopes = std::max<std::int64_t>(limits().nodes / 16, 1024);
  saved_graph_->count_work(4);
  if (++main_->inner_scope_count_ > most_scopes) {
    fail(ErrorCode::kResourceExhausted,
         "once it is inlined, the graph has over {} calls and branches, too many for the limit "
         "nodes={}",
         most_scopes, limits().nodes);
  }
  if (depth_ > limits().nesting_depth) {
    fail(ErrorCode::kResourceExhausted,
         "{}: a function calls itself, or calls, loops and branches nest past the limit "
         "nesting_depth={}",
         construct.owner().node().name, limits().nesting_depth);
  }
}

Scope::~Scope() = default;

Scope& Scope::scope_of(const TensorPath& path) {
  Scope* scope = this;
  for (const auto [node, part] : path.calls) {
    scope = &scope->node_site(node).scope->construct_at(node).part(part);
  }
  return *scope;
}

Scope* Scope::find(Frames::Id frame) {
  Scope* scope = this;
  while (scope->frame_ != frame && scope != top_) scope = scope->construct_->owner().scope;
  return scope->frame_ == frame ? scope : nullptr;
}

Site Scope::site_in(Frames::Id frame, TensorRef tensor) {
  if (frame == Frames::kNowhere) refuse_control_flow(first_unplaced(*body_, tensor.node));
  Scope* scope = find(frame);
  FL_CHECK(scope != nullptr, "{} lies inside a loop or branch, and cannot be read from outside it",
           name_of(tensor).tensor_name());
  return {scope, tensor};
}

Site Scope::tensor_site(TensorRef tensor) {
  return feed_index(tensor) ? Site{top_, tensor} : site_in(body_->frames.of_tensor(tensor), tensor);
}

Site Scope::node_site(std::int32_t node) { return site_in(body_->frames.of_node(node), {node, 0}); }

bool Scope::sees_node(std::int32_t node) { return find(body_->frames.of_node(node)) != nullptr; }

std::optional<std::int32_t> Scope::feed_index(TensorRef tensor) const {
  const auto found = top_->feeds_.find(key_of(tensor));
  return found != top_->feeds_.end() ? std::optional(found->second) : std::nullopt;
}

SavedName Scope::name_of(TensorRef tensor) const {
  const std::string_view node = body_->nodes[tensor.node].name;
  std::string_view prefix = top_->prefix_;
  if (node.starts_with(top_->own_scope_)) prefix.remove_suffix(top_->own_scope_.size());
  return {prefix, node, tensor.output};
}

Construct& Scope::construct_at(std::int32_t node) {
  const SavedNode& saved = body_->nodes[node];
  const Frames& frames = body_->frames;
  Frames::Id frame = Frames::kTop;
  std::int32_t member = node;
  if (saved.role == Role::kExit) {
    frame = frames.of_tensor(saved.input(0));
    if (frame == Frames::kNowhere || frames[frame].loop_cond == Frames::kNoNode) {
      refuse_control_flow(saved);
    }
    node = member = frames[frame].loop_cond;
  } else if (saved.role == Role::kMerge) {
    frame = frames.first_branch(node);
    member = frames.conditional_of(node);
  }
  std::unique_ptr<Construct>& construct = constructs_[(std::int64_t{frame} << 32U) | member];
  if (!construct) {
    const Site owner{this, {node, 0}};
    construct = frame == Frames::kTop ? std::make_unique<Construct>(owner)
                                      : std::make_unique<Construct>(owner, frame);
  }
  return *construct;
}

Construct::Construct(Site owner) : owner_(owner) {
  const SavedNode& node = owner.node();
  const auto add = [&](std::string_view attr) {
    const std::vector<std::string_view> named = node.functions_attr(attr);
    if (named.empty() || (named.size() > 1 && node.role != Role::kCase)) {
      fail(ErrorCode::kDataLoss, "{} ({}): expected a function as {}", node.name, node.op, attr);
    }
    functions_.insert(functions_.end(), named.begin(), named.end());
  };
  if (node.role == Role::kWhile) {
    kind_ = Kind::kLoop;
    add("cond");
    add("body");
  } else if (node.role == Role::kIf) {
    kind_ = Kind::kIf;
    add("then_branch");
    add("else_branch");
  } else if (node.role == Role::kCase) {
    kind_ = Kind::kCase;
    add("branches");
  } else if (role_of(node.op) == Role::kCall) {
    add("f");
  } else {
    functions_ = {node.op};
  }
  parts_.resize(functions_.size());
}

Construct::Construct(Site owner, Frames::Id frame) : owner_(owner), frame_(frame) {
  const Frames::Frame& first = owner.scope->body().frames[frame];
  kind_ = first.is_indexed ? Kind::kCase : Kind::kIf;
  if (first.is_loop) kind_ = Kind::kLoop;
  parts_.resize(first.is_loop ? 2 : first.branch_count);
}

Scope& Construct::part(int index) {
  if (parts_[index]) return *parts_[index];
  const Body& outer = owner_.scope->body();
  if (has_frames()) {
    const int branch = kind_ == Kind::kIf ? 1 - index : index;
    parts_[index].reset(new Scope(*this, index, outer, frame_ + (is_conditional() ? branch : 0)));
  } else {
    const Body& function = owner_.scope->saved_graph_->function(functions_[index]);
    parts_[index].reset(new Scope(*this, index, function, Frames::kTop));
    name_part(*parts_[index]);
  }
  return *parts_[index];
}

void Construct::name_part(Scope& part) const {
  const SavedName name = owner_.name();
  part.prefix_ = name.node_name() + '/';
  part.saved_graph_->count_work(std::ssize(part.prefix_) / kBytesPerStep);
  if (kind_ != Kind::kCall) {
    part.own_scope_ = std::string(name.node) + '/';
    return;
  }
  // "StatefulPartitionedCall" tells a reader nothing, but its number tells sibling calls apart.
  const std::string_view last = base_name(name.node);
  const bool is_signature = owner_.scope->depth_ == 0 && last == name.node;
  if (last == owner_.node().op || (is_signature && last.starts_with(owner_.node().op))) {
    part.prefix_.resize(part.prefix_.size() - last.size() - 1);
  }
}

Site Construct::predicate() {
  const Frames& frames = owner_.scope->body().frames;
  if (is_conditional()) {
    return has_frames() ? owner_.scope->tensor_site(frames[frame_].predicate) : owner_.input(0);
  }
  Scope& condition = part(kCondition);
  return condition.tensor_site(has_frames() ? owner_.node().input(0) : condition.body().result(0));
}

Site Construct::argument(std::int32_t id) {
  if (!has_frames()) return owner_.input(std::int64_t{id} + (is_conditional() ? 1 : 0));
  Scope& body = part(kBody);
  const Site enter = body.tensor_site(loop_input(body.body(), id, false));
  if (enter.node().role != Role::kEnter) refuse_control_flow(body.body().nodes[id]);
  return enter.input(0);
}

Site Construct::result(int part_index, std::int32_t id) {
  Scope& scope = part(part_index);
  const Body& body = scope.body();
  if (!has_frames()) return scope.tensor_site(body.result(id));
  if (kind_ == Kind::kLoop) return scope.tensor_site(loop_input(body, id, true));
  const std::vector<TensorRef>& inputs = body.nodes[id].inputs;
  return scope.tensor_site(*std::find_if(inputs.begin(), inputs.end(), [&](TensorRef input) {
    return body.frames.of_tensor(input) == scope.frame_;
  }));
}

std::int32_t variable_of_exit(const Body& body, std::int32_t exit) {
  const TensorRef leaving = without_identities(body, body.nodes[exit].input(0));
  if (body.nodes[leaving.node].role == Role::kSwitch && leaving.output == 0) {
    const std::int32_t merge = without_identities(body, body.nodes[leaving.node].input(0)).node;
    if (body.nodes[merge].role == Role::kMerge &&
        body.frames.first_branch(merge) == Frames::kNowhere) {
      return merge;
    }
  }
  refuse_control_flow(body.nodes[exit]);
}

}  // namespace fuseline::importer
