#include "serving/batching/batcher.h"

#include <algorithm>
#include <condition_variable>
#include <vector>

#include "compiler/internal.h"
#include "core/interruption.h"
#include "serving/batching/rows.h"
#include "serving/signatures.h"

namespace fuseline::serving {
namespace {

constexpr Clock::time_point kNoDeadline = Clock::time_point::max();

// Waiting, and then running with others, may each take half of the time that a call has left. So a
// call whose batch goes wrong can still run alone.
Clock::time_point halfway_to(const std::optional<Clock::time_point>& deadline) {
  const Clock::time_point now = Clock::now();
  return deadline ? now + (*deadline - now) / 2 : kNoDeadline;
}

}  // namespace

// One call, on its caller's stack.
struct Batcher::Part {
  const TensorMap& inputs;
  const CallOptions& options;
  std::int64_t rows;
  std::optional<TensorMap> outputs{};  // Absent if it must run alone after all.

  bool has_left() const { return options.client != nullptr && options.client->has_left(); }
};

struct Batcher::Batch {
  enum class Stage : std::uint8_t { kWaiting, kRunning, kDone };

  const Runnable* runnable = nullptr;
  std::string_view model_name;
  std::vector<Part*> parts;
  std::int64_t rows = 0;
  Clock::time_point due;
  Stage stage = Stage::kWaiting;
  std::condition_variable changed;
};

Batcher::Batcher(const BatchingOptions& options, Metrics& metrics)
    : options_(options), metrics_(metrics) {}

Batcher::~Batcher() = default;

TensorMap Batcher::run(const Endpoint& endpoint, const TensorMap& inputs,
                       const CallOptions& options) {
  const Model& model = *endpoint.model;
  const std::optional<std::int64_t> rows =
      internal::batching_obstacle(model) ? std::nullopt : joinable_rows(model, inputs);
  if (rows && *rows < options_.most_rows) {
    Part part{.inputs = inputs, .options = options, .rows = *rows};
    std::unique_lock lock(mutex_);
    await(enqueue(endpoint, part), part, lock);
    if (part.outputs) return std::move(*part.outputs);
    lock.unlock();
    expect_client(options.client);
  }
  return run_signature(*endpoint.runnable, inputs, options);
}

std::shared_ptr<Batcher::Batch> Batcher::enqueue(const Endpoint& endpoint, Part& part) {
  std::shared_ptr<Batch> chosen;
  std::int64_t queued_rows = 0;
  for (const std::shared_ptr<Batch>& batch : waiting_) {
    if (batch->runnable != endpoint.runnable) continue;
    queued_rows += batch->rows;
    const Part& first = *batch->parts[0];
    if (chosen || first.options.output_filter != part.options.output_filter ||
        !rows_match(first.inputs, part.inputs)) {
      continue;
    }
    if (batch->rows + part.rows <= options_.most_rows) {
      chosen = batch;
    } else {
      batch->due = Clock::now();  // It is as full as it is likely to get.
      batch->changed.notify_one();
    }
  }
  // TensorFlow Serving counts batches, but here each length of input has its own.
  if (queued_rows + part.rows > options_.most_queued_rows) {
    refuse(Code::kUnavailable, "the batch queue of {} rows is full", options_.most_queued_rows);
  }

  if (!chosen) {
    chosen = waiting_.emplace_back(std::make_shared<Batch>());
    chosen->runnable = endpoint.runnable;
    chosen->model_name = endpoint.servable->name();
    chosen->due = Clock::now() + options_.longest_wait;
  }
  chosen->parts.push_back(&part);
  chosen->rows += part.rows;
  chosen->due = chosen->rows == options_.most_rows
                    ? Clock::now()
                    : std::min(chosen->due, halfway_to(part.options.deadline));
  return chosen;
}

// Whichever caller first finds its batch due, and fewer than the most batches running, runs it.
void Batcher::await(const std::shared_ptr<Batch>& batch, Part& part,
                    std::unique_lock<std::mutex>& lock) {
  const Clock::time_point deadline = part.options.deadline.value_or(kNoDeadline);
  Clock::time_point next_check = Clock::now() + Client::kCheckInterval;
  while (batch->stage == Batch::Stage::kWaiting) {
    const Clock::time_point now = Clock::now();
    const bool has_left = now >= next_check && part.has_left();
    if (now >= next_check) next_check = now + Client::kCheckInterval;
    if (now >= deadline || has_left) {
      std::erase(batch->parts, &part);
      batch->rows -= part.rows;
      if (batch->parts.empty()) waiting_.remove(batch);
      batch->changed.notify_one();
      expect_client(part.options.client);
      refuse(Code::kResourceExhausted, "the deadline passed in the batch queue");
    }
    if (now < batch->due || running_ == options_.most_runs) {
      const Clock::time_point due = now < batch->due ? batch->due : kNoDeadline;
      batch->changed.wait_until(lock, std::min({due, deadline, next_check}));
      continue;
    }

    waiting_.remove(batch);
    batch->stage = Batch::Stage::kRunning;
    ++running_;
    lock.unlock();
    const Status status = status_of([&] { run_joined(*batch); });
    lock.lock();
    --running_;
    batch->stage = Batch::Stage::kDone;
    batch->changed.notify_all();
    for (const std::shared_ptr<Batch>& next : waiting_) next->changed.notify_one();
    // In a batch of several, any call may be the cause, so each is run again alone.
    if (!status.ok() && batch->parts.size() == 1) throw Refusal(status.code, status.message);
  }
  batch->changed.wait(lock, [&] { return batch->stage == Batch::Stage::kDone; });
}

void Batcher::run_joined(const Batch& batch) {
  Part& first = *batch.parts[0];
  if (batch.parts.size() == 1) {
    first.outputs = run_signature(*batch.runnable, first.inputs, first.options);
  } else {
    std::vector<const TensorMap*> inputs;
    CallOptions options{.output_filter = first.options.output_filter, .is_batch = true};
    for (const Part* part : batch.parts) {
      inputs.push_back(&part->inputs);
      if (!part->options.deadline) continue;
      options.deadline =
          std::min(options.deadline.value_or(kNoDeadline), halfway_to(part->options.deadline));
    }
    // The client of this thread's own call must not end the run for the others.
    const Interruption cancellation(
        [&] {
          if (!std::ranges::all_of(batch.parts, &Part::has_left)) return;
          refuse(Code::kCancelled, "all clients have disconnected");
        },
        Client::kCheckInterval);
    const TensorMap outputs = run_signature(*batch.runnable, join_rows(inputs), options);
    for (const auto& [key, output] : outputs) {
      if (output.rank() == 0 || output.dim(0) != batch.rows) return;
    }
    std::int64_t row = 0;
    for (Part* part : batch.parts) {
      part->outputs = cut_rows(outputs, row, part->rows);
      row += part->rows;
    }
  }
  metrics_.add(Metric::kBatchRequests, {{"model_name", batch.model_name}},
               static_cast<double>(batch.parts.size()));
}

}  // namespace fuseline::serving
