#pragma once

#include <cstdint>

// The process's worker threads, which all models and eager calls share. They start on first use,
// flush denormals, and sleep when idle.
namespace fuseline {

struct WorkerJob {
  std::int64_t tasks = 0;
  const void* body = nullptr;
  void (*run_task)(const void* body, std::int64_t task) = nullptr;
};

// Runs all of the job on the calling thread and a team of so many workers, and throws the lowest
// task's exception. False, with nothing run, if the cores have no room for another such team.
bool try_run_on_workers(int workers, const WorkerJob& job);

}  // namespace fuseline
