#include "runtime/executor.h"

#include <memory>
#include <new>
#include <stdexcept>

#include "core/denormals.h"
#include "runtime/profiler.h"

namespace fuseline::runtime {

// The slots of one call. Between calls, all that are not constants are empty.
class Executor::Workspace {
 public:
  explicit Workspace(const Plan& plan) : variables_(plan.variable_count) {
    for (Tensor& variable : variables_) slots_.push_back(&variable);
    // No reading of a constant is a last use, so none is ever written.
    for (const Tensor& constant : plan.constants) slots_.push_back(const_cast<Tensor*>(&constant));
  }

  void set_profiler(Profiler* profiler) { profiler_ = profiler; }

  void run_block(Context& context, const Plan::Block& block, std::span<Tensor> arguments,
                 std::span<Tensor> results, const PlanSubset* subset = nullptr) {
    context.check_deadline();
    for (std::size_t i = 0; i < block.arguments.size(); ++i) {
      variables_[block.arguments[i]] = std::move(arguments[i]);
    }
    for (std::size_t i = 0; i < block.steps.size(); ++i) {
      if (subset == nullptr || subset->steps[i]) {
        if (profiler_ == nullptr) [[likely]] {
          run_step(context, block.steps[i]);
        } else {
          run_timed_step(context, block.steps[i]);
        }
      }
      release(block.steps[i].released);
    }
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

 private:
  class StepRegions final : public ops::RegionRunner {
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

  [[gnu::always_inline]] void run_step(Context& context, const Plan::Step& step) {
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

  [[gnu::noinline]] void run_timed_step(Context& context, const Plan::Step& step) {
    const Profiler::Span span(*profiler_, step);
    run_step(context, step);
  }

  void release(const std::vector<Plan::Slot>& slots) {
    for (const Plan::Slot slot : slots) {
      // In place: assigning an empty tensor shows in the time of a small call.
      std::destroy_at(&variables_[slot]);
      new (&variables_[slot]) Tensor;
    }
  }

  std::vector<Tensor> variables_;
  std::vector<Tensor*> slots_;
  Profiler* profiler_ = nullptr;
};

Executor::Executor(Plan plan) : plan_(std::move(plan)) {}

Executor::~Executor() {
  for (const std::atomic<Workspace*>& idle : idle_workspaces_) delete idle.load();
}

std::unique_ptr<Executor::Workspace> Executor::borrow_workspace() const {
  for (std::atomic<Workspace*>& idle : idle_workspaces_) {
    if (idle.load(std::memory_order_relaxed) == nullptr) continue;
    if (Workspace* taken = idle.exchange(nullptr)) return std::unique_ptr<Workspace>(taken);
  }
  return std::make_unique<Workspace>(plan_);
}

void Executor::return_workspace(std::unique_ptr<Workspace> workspace) const {
  Workspace* const returned = workspace.release();
  for (std::atomic<Workspace*>& idle : idle_workspaces_) {
    Workspace* none = nullptr;
    if (idle.load(std::memory_order_relaxed) == nullptr &&
        idle.compare_exchange_strong(none, returned)) {
      return;
    }
  }
  delete returned;
}

void Executor::run(Context& context, std::span<Tensor> inputs, std::span<Tensor> outputs,
                   const PlanSubset* subset) const {
  const FlushDenormals flush;
  // If the call fails, its workspace is dropped along with whatever is left in it.
  std::unique_ptr<Workspace> workspace = borrow_workspace();
  workspace->set_profiler(Profiler::current());
  workspace->run_block(context, plan_.root, inputs, outputs, subset);
  for (Tensor& output : outputs) output = Context::detach(std::move(output));
  return_workspace(std::move(workspace));
}

}  // namespace fuseline::runtime
