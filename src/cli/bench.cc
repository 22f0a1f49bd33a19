#include "cli/bench.h"

#include <chrono>

#include "cli/output_file.h"
#include "cli/profile_text.h"
#include "compiler/internal.h"
#include "core/check.h"
#include "core/machine_limits.h"
#include "diagnostics/latency.h"
#include "diagnostics/text.h"
#include "fuseline/session.h"

namespace fuseline::cli {
namespace {

using Clock = std::chrono::steady_clock;
using diagnostics::counted;
using diagnostics::duration;
using diagnostics::figure;
using diagnostics::Latencies;
using diagnostics::Row;
using diagnostics::table;

constexpr double kWarmUpShare = 0.1;
// Of a file. They are read beforehand, so that only the model is timed.
constexpr std::int64_t kEnoughRows = 1 << 14;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

struct Batch {
  TensorMap inputs;
  std::int64_t rows = 0;
};

struct Timing {
  Latencies latencies;
  std::int64_t rows = 0;
};

// Calls the model with each batch in turn, and at least once, as one stream.
Timing time_calls(const Model& model, std::span<const Batch> batches, double seconds) {
  Timing timing;
  Session session = model.session();
  do {
    const Batch& batch = batches[timing.latencies.count() % batches.size()];
    const Clock::time_point start = Clock::now();
    session.run(batch.inputs);
    timing.latencies.add(seconds_since(start));
    timing.rows += batch.rows;
  } while (timing.latencies.total() < seconds);
  return timing;
}

std::string describe(const Latencies& latencies) {
  Row names{"min"};
  Row times{duration(latencies.least())};
  for (const int percent : {50, 90, 99}) {
    names.push_back(fmt::format("p{}", percent));
    times.push_back(duration(latencies.percentile(percent)));
  }
  names.insert(names.end(), {"max", "mean"});
  times.push_back(duration(latencies.most()));
  times.push_back(duration(latencies.total() / static_cast<double>(latencies.count())));
  return fmt::format("Latency of {}\n{}", counted(latencies.count(), "call"),
                     table({names, times}, {.right_aligned = names.size()}));
}

std::string describe_throughput(const Timing& timing) {
  const auto rate = [&](std::int64_t count) {
    return figure(static_cast<double>(count) / timing.latencies.total());
  };
  return fmt::format("Throughput: {} calls/s{}\n", rate(timing.latencies.count()),
                     timing.rows > 0 ? fmt::format(", {} rows/s", rate(timing.rows)) : "");
}

void print(std::string_view text) { write_all(std::string(kStandardStream), text); }

}  // namespace

void bench(const std::string& path, const LoadOptions& load,
           const diagnostics::InputOptions& inputs, const BenchOptions& options) {
  const Clock::time_point start = Clock::now();
  const std::shared_ptr<Program> program = internal::open_program(path, load);
  const Model model = internal::compile(program, load, internal::Files::kKeepOpen);
  const double load_seconds = seconds_since(start);
  const diagnostics::InputSource source(*program, load, inputs);

  std::vector<Batch> batches;
  std::int64_t rows_kept = 0;
  const std::string given =
      source.for_each(model, [&](const TensorMap& tensors, std::int64_t rows) {
        Batch& batch = batches.emplace_back(Batch{.rows = rows});
        for (const auto& [key, tensor] : tensors) batch.inputs.emplace(key, tensor.clone());
        model.session().run(batch.inputs);  // A bad one is refused before anything is printed.
        rows_kept += rows;
        return inputs.file.paths.empty() || rows_kept < kEnoughRows;
      });
  print(fmt::format("Loaded in {}, to run on {} with {}\nInputs: {}\n\n", duration(load_seconds),
                    counted(load.threads.value_or(usable_cores()), "thread"),
                    internal::simd_target(), given));

  time_calls(model, batches, kWarmUpShare * options.seconds);
  const Timing timing = time_calls(model, batches, options.seconds);
  print(describe(timing.latencies) + '\n' + describe_throughput(timing));
  if (options.profile) {
    std::int64_t calls = 0;
    const std::vector<internal::StepTime> steps = internal::profile(
        [&] { calls = time_calls(model, batches, options.seconds).latencies.count(); });
    print('\n' + profile_as_text(steps, calls));
  }
}

}  // namespace fuseline::cli
