#include "runtime/workspace.h"

#include <new>
#include <stdexcept>

namespace fuseline::runtime {
namespace {

std::vector<Tensor*> slots_for(const Plan& plan, std::vector<Tensor>& variables) {
  std::vector<Tensor*> slots;
  slots.reserve(variables.size() + plan.constants.size());
  for (Tensor& variable : variables) slots.push_back(&variable);
  // No reading of a constant is a last use, so none is ever written.
  for (const Tensor& constant : plan.constants) slots.push_back(const_cast<Tensor*>(&constant));
  return slots;
}

}  // namespace

class Workspace::StepRegions final : public ops::RegionRunner {
 public:
  StepRegions(Workspace& workspace, Context& context, const Plan::Step& step)
      : workspace_(workspace), context_(context), step_(step) {}

  void run(int region, std::span<Tensor> arguments, std::span<Tensor> results) override {
    workspace_.run_block(context_, step_.regions[region], arguments, results);
  }

 private:
  Workspace& workspace_;
  Context& context_;
  const Plan::Step& step_;
};

Workspace::Workspace(const Plan& plan)
    : plan_(plan),
      variables_(plan.variable_count),
      slots_(slots_for(plan, variables_)),
      shared_rows_(plan, variables_, slots_) {}

[[gnu::always_inline]] inline void Workspace::run_untimed_step(Context& context,
                                                               const Plan::Step& step) {
  StepRegions regions(*this, context, step);
  ops::Call call(context, {.slots = slots_.data(),
                           .inputs = step.inputs,
                           .outputs = {variables_.data() + step.first_output, step.wanted.size()},
                           .wanted = step.wanted.data(),
                           .regions = &regions});
  try {
    context.check_deadline();
    step.op->run(call);
  } catch (const Error& error) {
    rethrow_at(error, step.description);
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::kResourceExhausted, "{}: out of memory", step.description);
  } catch (const std::length_error&) {
    fail(ErrorCode::kResourceExhausted, "{}: out of memory", step.description);
  }
}

[[gnu::noinline]] void Workspace::run_timed_step(Context& context, const Plan::Step& step) {
  const Profiler::Span span(*profiler_, step);
  run_untimed_step(context, step);
}

[[gnu::always_inline]] inline void Workspace::run_step(Context& context, const Plan::Step& step) {
  if (profiler_ == nullptr) [[likely]] {
    run_untimed_step(context, step);
  } else {
    run_timed_step(context, step);
  }
}

inline void Workspace::release(const std::vector<Plan::Slot>& slots) {
  for (const Plan::Slot slot : slots) {
    // In place: assigning an empty tensor shows in the time of a small call.
    std::destroy_at(&variables_[slot]);
    new (&variables_[slot]) Tensor;
  }
}

void Workspace::take_arguments(const Plan::Block& block, std::span<Tensor> arguments) {
  for (std::size_t i = 0; i < block.arguments.size(); ++i) {
    variables_[block.arguments[i]] = std::move(arguments[i]);
  }
}

void Workspace::give_results(const Plan::Block& block, std::span<Tensor> results,
                             const PlanSubset* subset) {
  for (std::size_t i = 0; i < block.results.size(); ++i) {
    if (subset != nullptr && !subset->results[i]) continue;
    Tensor& result = *slots_[block.results[i].slot];
    if (block.results[i].is_last_use != 0) {
      results[i] = std::move(result);
    } else {
      results[i] = result;
    }
  }
  release(block.released);
}

void Workspace::run_block(Context& context, const Plan::Block& block, std::span<Tensor> arguments,
                          std::span<Tensor> results, const PlanSubset* subset) {
  context.check_deadline();
  take_arguments(block, arguments);
  for (std::size_t i = 0; i < block.steps.size(); ++i) {
    if (subset == nullptr || subset->steps[i]) run_step(context, block.steps[i]);
    release(block.steps[i].released);
  }
  give_results(block, results, subset);
}

void Workspace::run_root_step(Context& context, std::size_t step) {
  shared_rows_.before(context, step);
  run_step(context, plan_.root.steps[step]);
  shared_rows_.after(context, step);
}

void Workspace::release_after_root_step(std::size_t step) {
  shared_rows_.release(plan_.root.steps[step].released);
  release(plan_.root.steps[step].released);
}

WorkspacePool::~WorkspacePool() {
  for (const std::atomic<Workspace*>& idle : idle_) delete idle.load();
}

std::unique_ptr<Workspace> WorkspacePool::borrow() {
  std::unique_ptr<Workspace> workspace;
  for (std::atomic<Workspace*>& idle : idle_) {
    if (idle.load(std::memory_order_relaxed) != nullptr) workspace.reset(idle.exchange(nullptr));
    if (workspace) break;
  }
  if (!workspace) workspace = std::make_unique<Workspace>(plan_);
  workspace->set_profiler(Profiler::current());
  return workspace;
}

void WorkspacePool::give_back(std::unique_ptr<Workspace> workspace) {
  Workspace* const returned = workspace.release();
  for (std::atomic<Workspace*>& idle : idle_) {
    Workspace* none = nullptr;
    if (idle.load(std::memory_order_relaxed) == nullptr &&
        idle.compare_exchange_strong(none, returned)) {
      return;
    }
  }
  delete returned;
}

}  // namespace fuseline::runtime
