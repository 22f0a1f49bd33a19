#pragma once

#include "core/interruption.h"

namespace fuseline {

// While one lives, a fork() by another thread waits. It guards work on what models share, which a
// child would otherwise find half done, behind a lock that nobody is left to release.
class ForkBarrier {
 public:
  ForkBarrier();
  ForkBarrier(const ForkBarrier&) = delete;
  ForkBarrier& operator=(const ForkBarrier&) = delete;
  ~ForkBarrier();

 private:
  // The thread's own check may need a lock that the forking thread holds, such as Python's GIL.
  Interruption no_interruption_{[] {}};
};

}  // namespace fuseline
