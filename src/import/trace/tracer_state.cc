// The part of the Tracer that turns a call's writes into values. Each write is a step from one
// value to the next, and the loops and conditionals around it carry that like any other.
#include "core/check.h"
#include "import/trace/tracer.h"

namespace fuseline::importer {

void Tracer::follow(const std::vector<Write>& writes) {
  if (!writes.empty()) timeline_.emplace(origins_, reach_.run_order(), writes);
}

const Step& Tracer::initial_value(const Write& write) {
  const Port port = value_at(*timeline_->find(*write.target), {&main_, 0});
  close_openings();
  return *port.step;
}

Port Tracer::final_value(const Write& write) {
  const Port port = value_at(*timeline_->find(*write.target), {&main_});
  close_openings();
  return port;
}

// Absent unless it is something that the call changes, or the output of a write.
std::optional<Port> Tracer::changing_value(const Origin& origin, const Opening& opening) {
  if (!timeline_ || origin.kind != Origin::Kind::kNode) return std::nullopt;
  const SavedNode& node = origin.site.node();
  const bool is_own_value = is_write(node.role) && gives_own_value(node.op);
  const std::optional<Site> target =
      resource_behind(is_own_value ? origins_.of(origin.site.input(0)) : origin);
  const auto resource = target ? timeline_->find(target->node()) : std::nullopt;
  if (!resource) return std::nullopt;
  if (is_own_value) {
    const Site write{origin.site.scope, {origin.site.tensor.node, 0}};
    return Port{value_after(*resource, write).step, 0, origin.name};
  }

  const bool is_read = origin.read.scope != nullptr;
  const bool is_handle = target->node().op == "VarHandleOp" || target->node().role == Role::kTable;
  if (is_handle && !is_read && opening.reader.scope == nullptr) {
    fail(ErrorCode::kUnimplemented,
         "{} changes during a call, and a loop or branch chooses between it and another; "
         "read it inside the loop or branch",
         target->node().name);
  }
  // A first version's variable is never copied by a read, so it counts when it is used.
  Port port = value_at(*resource, is_read ? timeline_->before(origin.read) : moment_of(opening));
  port.name = origin.name;
  return port;
}

Moment Tracer::moment_of(const Opening& opening) {
  if (opening.reader.scope != nullptr) return timeline_->before(opening.reader);
  if (opening.starts != nullptr) return timeline_->before(*opening.starts);
  return {opening.ends != nullptr ? opening.ends : &main_};
}

Port Tracer::value_at(Timeline::Resource resource, Moment moment) {
  const Site site = timeline_->site_of(resource);
  while (true) {
    main_.saved_graph().count_work(1);
    if (const Timeline::Change* change = timeline_->last_change(resource, moment)) {
      if (change->construct == nullptr) return value_after(resource, change->write);
      return {&step_for(*change->construct), position_of_state(*change->construct, resource),
              site.name()};
    }
    Construct* around = moment.scope->construct();
    if (around == nullptr) return {&step_for(site), 0, site.name()};
    const auto changes_in = [&](int part) {
      return timeline_->last_change(resource, {&around->part(part)}) != nullptr;
    };
    if (!around->is_conditional() &&
        (changes_in(Construct::kCondition) || changes_in(Construct::kBody))) {
      return {block_of(*moment.scope).carried, position_of_state(*around, resource), site.name()};
    }
    moment = timeline_->before(*around);
  }
}

Port Tracer::value_after(Timeline::Resource resource, Site write) {
  const SavedNode& saved = write.node();
  if (!index_.nodes.contains(write)) {
    Step& step = add_step(Step::Kind::kNode, block_of(*write.scope), write);
    index_.nodes.emplace(write, &step);
    step.gives_next_value = true;
    if (saved.role != Role::kAssign) open(step.inputs, {.reader = write, .resource = resource});
    for (std::int64_t i = 1; i < std::ssize(saved.inputs); ++i) {
      open(step.inputs, {write.input(i), write});
    }
  }
  return {index_.nodes.at(write), gives_own_value(saved.op) ? 1 : 0,
          timeline_->site_of(resource).name()};
}

std::int32_t Tracer::position_of_state(Construct& construct, Timeline::Resource resource) {
  if (!construct.is_conditional() &&
      timeline_->last_change(resource, {&construct.part(Construct::kCondition)}) != nullptr) {
    fail(ErrorCode::kUnimplemented,
         "{}: a loop's condition changes {}; move that write into the loop's body",
         construct.owner().name().node_name(), timeline_->site_of(resource).node().name);
  }
  return position_of(construct, ~resource);
}

}  // namespace fuseline::importer
