#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fuseline/model.h"
#include "graph/program.h"
#include "runtime/executor.h"
#include "runtime/report.h"

namespace fuseline {

class Compiler;

// What a Model holds: the plan of one signature, and what is known about it.
class Model::Compiled {
 public:
  struct Parts {
    std::shared_ptr<Compiler> compiler;  // For the other signatures. A run never uses it.
    const std::vector<Signature>& signatures;
    Signature signature;
    std::vector<FeatureSpec> features;
    std::int64_t saved_node_count = 0;
    runtime::Report report;
    std::optional<std::string> batching_obstacle;
    bool has_batching_guard = false;  // The plan's last result says if a batch's answers hold.

    std::int64_t call_memory = 0;
    ThreadPool& threads;
    std::unique_ptr<const runtime::Executor> executor;
    // The graph as it was saved, for calls whose shapes break the loop passes' assumptions. May be
    // null.
    std::unique_ptr<const runtime::Executor> unfused;

    Selection selection;
    GraphState state;
  };

  // The same selection, compiled to read all state, once some session needs that.
  struct Variant {
    std::mutex mutex;
    std::optional<Model> model;
    std::atomic<bool> is_compiled = false;
  };

  enum class Calls : std::uint8_t { kOne, kBatch };

  explicit Compiled(Parts parts);

  const Parts& parts() const { return parts_; }
  const TensorSpec* find_input(std::string_view key) const { return inputs_.find(key); }
  // These throw for a key that the signature lacks.
  std::size_t input_position(std::string_view key) const { return inputs_.position_of(key); }
  std::size_t output_position(std::string_view key) const { return outputs_.position_of(key); }
  Variant& reading_all_state() const { return reading_all_state_; }
  // `state` has a value for each variable of parts().state, first the written and then the read. If
  // the call succeeds, the written ones are replaced. They may point into the inputs.
  TensorMap run(const TensorMap& inputs, const RunOptions& options, Calls calls,
                std::span<Tensor> state = {}) const;
  // The same for one call, which may have a context.
  TensorMap run_one(const TensorMap& inputs, const RunOptions& options,
                    std::span<Tensor> state) const;
  // The inputs, and each of `context` once for each of their rows. Its strings are not copied.
  TensorMap with_context(const TensorMap& inputs, const TensorMap& context) const;

 private:
  // A key may also be a tensor's name, with or without its ":0".
  class KeyIndex {
   public:
    KeyIndex(const std::vector<TensorSpec>& specs, std::string_view side);

    const TensorSpec* find(std::string_view key) const;
    std::size_t position_of(std::string_view key) const;

   private:
    const std::vector<TensorSpec>& specs_;
    std::string_view side_;
    absl::flat_hash_map<std::string_view, std::size_t> positions_;
  };

  TensorMap run_on(const runtime::Executor& executor, Context& context, const TensorMap& inputs,
                   const RunOptions& options, Calls calls, std::span<Tensor> state) const;
  runtime::PlanSubset subset_for(const runtime::Plan& plan, const std::vector<std::string>& keys,
                                 Calls calls) const;
  std::vector<Tensor> arguments_from(const TensorMap& inputs,
                                     const runtime::PlanSubset* subset) const;

  Parts parts_;
  KeyIndex inputs_;
  KeyIndex outputs_;
  mutable Variant reading_all_state_;
};

}  // namespace fuseline
