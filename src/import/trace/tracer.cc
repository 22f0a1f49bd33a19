#include "import/trace/tracer.h"

#include "core/check.h"
#include "import/lowering.h"

namespace fuseline::importer {

Tracer::Tracer(SavedGraph& saved_graph, const std::vector<TensorPath>& feeds, FlagReader read_flag)
    : main_(saved_graph, feeds), origins_(std::move(read_flag)), reach_(origins_), blocks_(1) {
  steps_.push_back({.kind = Step::Kind::kFeeds, .block = &blocks_.front()});
  for (const TensorPath& feed : feeds) site_of(feed);
}

Tracer::~Tracer() = default;

// Only a call, or a branch that is decided at load, runs exactly once.
Site Tracer::site_of(const TensorPath& path) {
  const Site site = main_.scope_of(path).tensor_site(path.tensor);
  for (Scope* scope = site.scope; scope != &main_; scope = scope->construct()->owner().scope) {
    Construct& around = *scope->construct();
    FL_CHECK(around.kind() == Construct::Kind::kCall ||
                 (around.is_conditional() && origins_.decided_part(around) == scope->part_index()),
             "{} lies inside a loop or branch, and cannot be reached from outside it",
             site.name().tensor_name());
  }
  return site;
}

void Tracer::reach(const TensorPath& path) {
  const Site site = site_of(path);
  if (!site.scope->feed_index(path.tensor)) run(site.scope->node_site(path.tensor.node));
}

Port Tracer::fetch(const TensorPath& path) {
  reach(path);
  close_openings();
  const Port port = port_for({.source = site_of(path), .ends = &main_});
  close_openings();
  return port;
}

void Tracer::run(std::int32_t node) {
  run(main_.node_site(node));
  close_openings();
}

void Tracer::run(Site node) {
  for (const Site& site : reach_.add(node)) {
    if (!is_write(site.node().role)) {
      add_effect(step_for(site));
      continue;
    }
    const std::optional<Site> target = resource_behind(origins_.of(site.input(0)));
    writes_.push_back(
        {site, target ? &target->node() : nullptr, std::ssize(writes_), target.value_or(Site())});
  }
}

// The first version's Assign hands its variable on, so one may be named through many writes.
std::optional<Site> Tracer::resource_behind(Origin origin) {
  for (std::size_t hops = 0; hops <= writes_.size() && origin.kind == Origin::Kind::kNode; ++hops) {
    const SavedNode& node = origin.site.node();
    if (node.role == Role::kVariable || node.role == Role::kTable) {
      return Site{origin.site.scope, {origin.site.tensor.node, 0}};
    }
    if (!is_write(node.role) || gives_own_value(node.op)) break;
    main_.saved_graph().count_work(1);
    origin = origins_.of(origin.site.input(0));
  }
  return std::nullopt;
}

bool Tracer::has_run(std::int32_t node) { return reach_.contains({&main_, {node, 0}}); }

const Step* Tracer::perform(const Write& write) {
  const Step* outermost = add_effect(step_for(write.site));
  close_openings();
  return outermost;
}

Port Tracer::assigned_value(const Write& write) {
  if (!write.site.node().op.starts_with("Assign") || block_of(*write.site.scope).owner != nullptr) {
    fail(ErrorCode::kUnimplemented,
         "{} ({}): at load, a variable can only be assigned, and not in a loop or branch",
         write.site.name().node_name(), write.site.node().op);
  }
  const Port port = port_for({write.site.input(1), write.site});
  close_openings();
  return port;
}

const SavedNode* Tracer::constant_input(const Write& write, std::int64_t index) {
  const Origin origin = origins_.of(write.site.input(index));
  const bool is_constant =
      origin.kind == Origin::Kind::kNode && origin.site.node().role == Role::kConstant;
  return is_constant ? &origin.site.node() : nullptr;
}

Port Tracer::port_for(const Opening& opening) {
  if (opening.resource) return value_at(*opening.resource, moment_of(opening));
  Origin origin = origins_.of(opening.source);
  if (const std::optional<Port> port = changing_value(origin, opening)) return *port;
  // The first version's Assign gives its variable, and the reader comes after it.
  if (times_reads_ && origin.kind == Origin::Kind::kNode &&
      origin.site.node().op.starts_with("Assign")) {
    origin = origins_.of(origin.site.input(0));
  }
  switch (origin.kind) {
    case Origin::Kind::kNode: break;
    case Origin::Kind::kFeed: return {&steps_.front(), origin.id, origin.name};
    case Origin::Kind::kCarried:
    case Origin::Kind::kResult: {
      const std::int32_t position = position_of(*origin.construct, origin.id);
      Step* step = origin.kind == Origin::Kind::kCarried ? block_of(*origin.site.scope).carried
                                                         : &step_for(*origin.construct);
      if (step->output_names.size() <= position) step->output_names.resize(position + 1);
      step->output_names[position] = origin.site.name();
      return {step, position, origin.name};
    }
  }
  const Site node{origin.site.scope, {origin.site.tensor.node, 0}};
  if (node.node().role == Role::kMerge && origin.site.tensor.output == 1 &&
      node.scope->body().frames.first_branch(node.tensor.node) != Frames::kNowhere) {
    return {&merge_index_step(node), 0, origin.name};
  }
  if (times_reads_ && (node.node().role == Role::kVariable || node.node().role == Role::kTable)) {
    return {&timed_read(node, origin.read.scope != nullptr ? origin.read : opening.reader),
            origin.site.tensor.output, origin.name};
  }
  return {&step_for(node), origin.site.tensor.output, origin.name};
}

void Tracer::open(std::vector<Port>& ports, Opening opening) {
  opening.ports = &ports;
  opening.index = ports.size();
  openings_.push_back(opening);
  ports.emplace_back();
}

void Tracer::close_openings() {
  while (!openings_.empty()) {
    const Opening opening = openings_.back();
    openings_.pop_back();
    const Port port = port_for(opening);
    (*opening.ports)[opening.index] = port;
  }
}

Step& Tracer::add_step(Step::Kind kind, Block& block, Site site) {
  return steps_.emplace_back(
      Step{.kind = kind, .block = &block, .node = &site.node(), .name = site.name()});
}

Step& Tracer::step_for(Site node) {
  if (const auto found = index_.nodes.find(node); found != index_.nodes.end()) {
    return *found->second;
  }
  Step& step = add_step(Step::Kind::kNode, block_of(*node.scope), node);
  index_.nodes.emplace(node, &step);

  // A restore op reads the model's own checkpoint, whatever path it is given, and a TensorArray's
  // contents ride on its flow and not on its handle.
  const SavedNode& saved = node.node();
  const bool skips_first = saved.role == Role::kRestore || uses_tensor_array(saved.op);
  for (std::size_t i = skips_first ? 1 : 0; i < saved.inputs.size(); ++i) {
    open(step.inputs, {node.input(static_cast<std::int64_t>(i)), node});
  }
  if (uses_tensor_array(saved.op)) attach_array(step, node);
  if (saved.op.starts_with("LookupTableFind")) {
    const std::optional<Site> table = resource_behind(origins_.of(node.input(0)));
    if (table) step.array = &table->node();
  }
  return step;
}

Step& Tracer::timed_read(Site resource, Site reader) {
  const std::optional<std::int64_t> writes_before = reach_.writes_before(reader);
  if (!writes_before) return step_for(resource);
  Step& step = add_step(Step::Kind::kNode, block_of(*resource.scope), resource);
  step.writes_before = writes_before;
  for (std::int64_t i = 0; i < std::ssize(resource.node().inputs); ++i) {
    open(step.inputs, {resource.input(i)});
  }
  return step;
}

void Tracer::attach_array(Step& step, Site site) {
  const Origin handle = origins_.of(site.input(0));
  if (handle.kind != Origin::Kind::kNode || !makes_tensor_array(handle.site.node().op)) return;
  step.array = &handle.site.node();
  if (step.array->op != "TensorArrayV2") return;

  // This version's flow starts as a constant with no tie to the array. Put the array in its place.
  Origin flow = origins_.of(site.input(static_cast<std::int64_t>(step.inputs.size())));
  for (int hops = 0; flow.construct != nullptr && hops < Frames::kDeepest; ++hops) {
    const bool is_loop = flow.construct->kind() == Construct::Kind::kLoop;
    flow = origins_.of(is_loop ? flow.construct->argument(flow.id)
                               : flow.construct->result(0, flow.id));
  }
  if (flow.kind != Origin::Kind::kNode || flow.site.node().role != Role::kConstant) return;
  Step& start = step_for({flow.site.scope, {flow.site.tensor.node, 0}});
  if (start.kind == Step::Kind::kNode && start.inputs.empty() &&
      start.block == &block_of(*handle.site.scope)) {
    start.kind = Step::Kind::kCopy;
    open(start.inputs, {handle.site});
  }
}

Step& Tracer::step_for(Construct& construct) {
  if (const auto found = index_.constructs.find(&construct); found != index_.constructs.end()) {
    return *found->second;
  }
  const bool is_loop = construct.kind() == Construct::Kind::kLoop;
  const Site& owner = construct.owner();
  Step& step = add_step(Step::Kind::kLoop, block_of(*owner.scope), owner);
  if (construct.kind() == Construct::Kind::kIf) step.kind = Step::Kind::kIf;
  if (construct.kind() == Construct::Kind::kCase) step.kind = Step::Kind::kCase;
  index_.constructs.emplace(&construct, &step);
  for (int part = 0; part < construct.part_count(); ++part) {
    Block& block = blocks_.emplace_back(Block{.owner = &step});
    if (is_loop) block.carried = &add_step(Step::Kind::kCarried, block, owner);
    step.blocks.push_back(&block);
  }
  if (is_loop) {
    open(step.blocks[Construct::kCondition]->results,
         {.source = construct.predicate(), .ends = &construct.part(Construct::kCondition)});
  } else {
    open(step.inputs, {.source = construct.predicate(), .starts = &construct});
  }
  return step;
}

Step& Tracer::merge_index_step(Site merge) {
  Step& step = add_step(Step::Kind::kMergeIndex, block_of(*merge.scope), merge);
  const Frames& frames = merge.scope->body().frames;
  const std::vector<TensorRef>& inputs = merge.node().inputs;
  step.merge_inputs.resize(inputs.size());
  for (std::int64_t i = 0; i < std::ssize(inputs); ++i) {
    step.merge_inputs[frames.of_tensor(inputs[i]) - frames.first_branch(merge.tensor.node)] = i;
  }
  Construct& branch = merge.scope->construct_at(merge.tensor.node);
  open(step.inputs, {.source = branch.predicate(), .starts = &branch});
  return step;
}

Block& Tracer::block_of(Scope& scope) {
  Construct* construct = scope.construct();
  if (construct == nullptr) return blocks_.front();
  if (origins_.is_inlined(*construct)) return block_of(*construct->owner().scope);
  return *step_for(*construct).blocks[scope.part_index()];
}

std::int32_t Tracer::position_of(Construct& construct, std::int32_t id) {
  Step& step = step_for(construct);
  const auto count = static_cast<std::int32_t>(step.blocks.back()->results.size());
  const auto [position, is_new] = index_.positions.try_emplace({&construct, id}, count);
  if (!is_new) return position->second;

  // Each result of each branch costs as much as a node.
  construct.owner().scope->saved_graph().count_work(kStepsPerNode * construct.part_count());
  const bool is_loop = construct.kind() == Construct::Kind::kLoop;
  Opening blank;
  if (id < 0) blank.resource = ~id;
  if (is_loop) {
    Opening first = blank;
    if (id >= 0) first.source = construct.argument(id);
    first.starts = &construct;
    open(step.inputs, first);
  }
  for (int part = is_loop ? Construct::kBody : 0; part < construct.part_count(); ++part) {
    Opening result = blank;
    if (id >= 0) result.source = construct.result(part, id);
    result.ends = &construct.part(part);
    open(step.blocks[part]->results, result);
  }
  return count;
}

Step* Tracer::add_effect(Step& step) {
  if (!std::exchange(step.is_effect, true)) step.block->effects.push_back(&step);
  return step.block->owner != nullptr ? add_effect(*step.block->owner) : &step;
}

}  // namespace fuseline::importer
