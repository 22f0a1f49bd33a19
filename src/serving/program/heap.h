#pragma once

#include <cstdint>

namespace fuseline::serving {

// This program's malloc() and operator new report to ProcessMemory, so its limit covers what gRPC,
// the parsers and any container allocate. Under a MemoryShare, a large `new` for which there is no
// room throws std::bad_alloc.
//
// The allocator cannot report what it holds besides: freed pages, and the threads' stacks.
class Heap {
 public:
  // Only once ProcessMemory has its limit.
  Heap();

  // Hands freed pages back to the system if they have piled up, and counts what is left of them.
  void settle();

 private:
  std::int64_t unreported_bytes() const;

  std::int64_t counted_ = 0;           // What settle() has added to ProcessMemory.
  std::int64_t least_unreported_ = 0;  // Since the last trim.
};

}  // namespace fuseline::serving
