#pragma once

#include <cstdint>

namespace fuseline {

// Fork and join for kernels, on so many of the process's workers (core/workers.h). Any thread may
// call it; one that finds them busy does the work itself.
class ThreadPool {
 public:
  // `threads` counts the caller.
  explicit ThreadPool(int threads);

  // What the affinity mask and the container's CPU quota allow.
  static int available_threads();
  // The pool of one thread: everything runs on the caller.
  static ThreadPool& serial();

  int size() const { return size_; }

  // Calls body(task) for each task in [0, tasks). Tasks must not wait for each other, as they may
  // run in turn. If some throw, the lowest task's exception is thrown here.
  template <typename Body>
  void run(std::int64_t tasks, const Body& body) {
    run_erased(tasks, &body, [](const void* erased, std::int64_t task) {
      (*static_cast<const Body*>(erased))(task);
    });
  }

  // Calls body(begin, end) over ranges that cover [0, count), forking only when the work repays it.
  // The cuts depend on the pool's size, so results must not depend on them.
  template <typename Body>
  void parallel_for(std::int64_t count, double nanoseconds_each, const Body& body) {
    if (count <= 0) return;
    const std::int64_t parts = size_ == 1 ? 1 : parts_for(count, nanoseconds_each);
    if (parts == 1) return body(std::int64_t{0}, count);
    run(parts, [&](std::int64_t part) { body(count * part / parts, count * (part + 1) / parts); });
  }

  // Into how many tasks so much work is worth cutting: at least 1, at most `count`.
  std::int64_t parts_for(std::int64_t count, double nanoseconds_each) const;

 private:
  using Trampoline = void (*)(const void* body, std::int64_t task);

  void run_erased(std::int64_t tasks, const void* body, Trampoline trampoline);

  int size_;
};

}  // namespace fuseline
