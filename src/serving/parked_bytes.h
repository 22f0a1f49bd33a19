#pragma once

#include <cstddef>
#include <string>

namespace fuseline::serving {

// The memory of a message that no thread is working on: a request that is arriving or queued, or a
// reply that is on its way. All of these together may take as much as they leave free, so calls
// still have room to run, and small messages pass until next to nothing is free.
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
