#include "compiler/fork_barrier.h"

#include <pthread.h>

#include <atomic>
#include <mutex>

#include "compiler/internal.h"
#include "core/block_cache.h"

namespace fuseline {
namespace {

// Held during a fork, and while it waits, so that new barriers cannot put it off for ever.
constinit std::mutex fork_gate;
constinit std::atomic<int> live_barriers = 0;
constinit thread_local int own_closings = 0;

// Later handlers run first. The block cache's take its locks, which guarded work may yet need.
[[maybe_unused]] const int kForkGateHandlers = [] {
  BlockCache::cached_bytes();  // Sets the cache up.
  return pthread_atfork(internal::close_fork_gate, internal::open_fork_gate,
                        internal::open_fork_gate);
}();

}  // namespace

void internal::close_fork_gate() {
  if (own_closings++ > 0) return;
  fork_gate.lock();
  while (const int live = live_barriers) live_barriers.wait(live);
}

void internal::open_fork_gate() {
  if (own_closings == 0) return;
  if (--own_closings == 0) fork_gate.unlock();
}

ForkBarrier::ForkBarrier() {
  const std::lock_guard lock(fork_gate);
  ++live_barriers;
}

ForkBarrier::~ForkBarrier() {
  --live_barriers;
  live_barriers.notify_all();
}

}  // namespace fuseline
