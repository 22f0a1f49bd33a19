#include "import/trace/signature_trace.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "import/trace/updates.h"

namespace fuseline::importer {
namespace {

// A call runs all of its function's assertions, also those on what a fed tensor inside it replaces.
void drop_effects_on_unfed_inputs(std::vector<const Step*>& effects) {
  absl::flat_hash_set<const Step*> unfed;
  for (const Step* step : schedule(effects)) {
    bool is_unfed = is_node(*step, Role::kPlaceholder);
    for_each_port(*step, [&](const Port& port) { is_unfed |= unfed.contains(port.step); });
    for (const Block* block : step->blocks) {
      for (const Step* effect : block->effects) is_unfed |= unfed.contains(effect);
    }
    if (is_unfed) unfed.insert(step);
  }
  std::erase_if(effects, [&](const Step* effect) { return unfed.contains(effect); });
}

// Adds the flags that the call itself writes, and returns whether there were any.
bool add_written_flags(const Tracer& tracer, ResourceKeys& changing) {
  if (tracer.flags().empty()) return false;
  ResourceKeys flags;
  for (const SavedNode* flag : tracer.flags()) flags.insert(resource_key(*flag));
  const std::size_t known = changing.size();
  for (const Write& update : updates_of(tracer)) {
    std::string key = resource_key(*update.target);
    if (flags.contains(key)) changing.insert(std::move(key));
  }
  return changing.size() > known;
}

}  // namespace

SignatureTrace::SignatureTrace(SavedGraph& saved_graph, const Endpoints& endpoints,
                               const FlagReader& read_flag, ResourceKeys changing)
    : saved_graph_(saved_graph) {
  const auto& [inputs, outputs, target] = endpoints;
  std::vector<Write> updates;
  do {
    tracer_ = std::make_unique<Tracer>(saved_graph, inputs, [=](const SavedNode& variable) {
      return changing.contains(resource_key(variable)) ? Tensor() : read_flag(variable);
    });
    for (const TensorPath& output : outputs) tracer_->reach(output);
    if (target) tracer_->reach(*target);
    updates = updates_of(*tracer_);
  } while (add_written_flags(*tracer_, changing));
  tracer_->follow(updates);
  for (const TensorPath& output : outputs) results_.push_back(tracer_->fetch(output));
  if (target) tracer_->run(target->tensor.node);  // As fetch() does, this completes the steps.
  effects_.assign(tracer_->effects().begin(), tracer_->effects().end());
  if (std::ranges::any_of(inputs, [](const TensorPath& input) { return !input.calls.empty(); })) {
    drop_effects_on_unfed_inputs(effects_);
  }
  find_steps();
  if (updates.empty()) return;

  for (const Write& update : updates) dropped_.emplace(resource_key(*update.target), update);
  for (const Step* effect : effects_) shown_.add(*effect, ShownValues::kNoOutput);
  for (const Port& result : results_) shown_.add(*result.step, result.output);
  keep({});
}

// What is kept may show further variables, which are then kept too.
void SignatureTrace::keep(const ResourceKeys& shown_elsewhere) {
  while (!dropped_.empty()) {
    ResourceKeys wanted = shown_elsewhere;
    for (const SavedNode* node : shown()) wanted.insert(resource_key(*node));
    const std::size_t count = kept_.size();
    for (const std::string& key : wanted) {
      const auto write = dropped_.extract(key);
      if (write.empty()) continue;
      const Port final = tracer_->final_value(write.mapped());
      kept_.push_back({&tracer_->initial_value(write.mapped()), final});
      shown_.add(*final.step, final.output);
    }
    if (kept_.size() == count) return;
    find_steps();
    saved_graph_.count_work(std::ssize(steps_));
  }
}

void SignatureTrace::find_steps() {
  std::vector<const Step*> wanted = effects_;
  for (const Port& result : results_) wanted.push_back(result.step);
  for (const Kept& each : kept_) wanted.push_back(each.final.step);
  steps_ = schedule(wanted);
}

bool SignatureTrace::always_writes() const {
  return std::ranges::any_of(kept_,
                             [](const Kept& each) { return each.final.step->gives_next_value; });
}

bool SignatureTrace::is_seed(const Step& step) const {
  if (dropped_.empty() || !is_node(step, Role::kVariable)) return false;
  const std::string key = resource_key(*step.node);
  const ops::DTypes dtype = step.node->dtypes_attr("dtype");
  return dropped_.contains(key) && !shown_.keys().contains(key) && dtype.size() == 1 &&
         is_integer(dtype[0]);
}

std::vector<const Step*> SignatureTrace::seeds() const {
  std::vector<const Step*> seeds;
  std::ranges::copy_if(steps_, std::back_inserter(seeds),
                       [&](const Step* step) { return is_seed(*step); });
  return seeds;
}

std::vector<const SavedNode*> SignatureTrace::shown() const {
  std::vector<const SavedNode*> nodes = tracer_->flags();
  for (const Step* step : steps_) {
    if (is_resource(*step) && !is_seed(*step)) nodes.push_back(step->node);
  }
  return nodes;
}

}  // namespace fuseline::importer
