#pragma once

#include <cstddef>
#include <string>

#include "core/process_memory.h"

// How much of the memory limit a request may take, while it runs and while it does not.
namespace fuseline::serving {

// For a thread that works on a request of so many bytes.
MemoryShare share_for_request(std::size_t bytes);
// Whether one that has already taken so many leaves enough free.
bool has_room_for_request(std::size_t bytes);

// The memory of a message that no thread is working on: a request that is arriving or queued, or a
// reply that is on its way. All of these together may take half of the memory that is otherwise
// free, so calls still have room to run, and small messages pass until next to nothing is free.
class ParkedBytes {
 public:
  ParkedBytes() = default;
  ParkedBytes(const ParkedBytes&) = delete;
  ParkedBytes& operator=(const ParkedBytes&) = delete;
  ~ParkedBytes() { release(); }

  // For a message that now takes so much of the heap. If there is no room it holds none, and the
  // message must be dropped.
  [[nodiscard]] bool hold(std::size_t bytes);
  void release();

 private:
  std::size_t bytes_ = 0;
};

// What to tell a client whose request the memory limit has no room for.
std::string out_of_memory_message();

}  // namespace fuseline::serving
