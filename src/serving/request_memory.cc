#include "serving/request_memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <utility>

namespace fuseline::serving {
namespace {

// The limits on connections and queues bound the sum of these.
constexpr std::size_t kLargestUnchecked = 16 << 10;
constexpr std::size_t kLargestSmall = 256 << 10;
constexpr int kReserveShareOfLimit = 32;
constexpr int kMostShareLeftFree = 4;

constinit std::atomic<std::size_t> all_parked = 0;

}  // namespace

MemoryShare share_for_request(std::size_t bytes) {
  return MemoryShare({.held = static_cast<std::int64_t>(bytes),
                      .most_left_free = ProcessMemory::limit() / kMostShareLeftFree});
}

bool has_room_for_request(std::size_t bytes) {
  const MemoryShare share = share_for_request(bytes);
  return ProcessMemory::has_room(0);
}

bool ParkedBytes::hold(std::size_t bytes) {
  if (bytes == bytes_) return true;
  release();
  if (bytes <= kLargestUnchecked) return true;
  bytes_ = bytes;
  const std::size_t parked = all_parked += bytes;
  const std::size_t reserve = ProcessMemory::limit() / kReserveShareOfLimit;
  if (ProcessMemory::has_room(bytes <= kLargestSmall ? std::min(parked, reserve) : parked)) {
    return true;
  }
  release();
  return false;
}

void ParkedBytes::release() {
  if (bytes_ != 0) all_parked -= std::exchange(bytes_, 0);
}

std::string out_of_memory_message() {
  return fmt::format(
      "out of memory: the server has no room for this within --memory_limit_bytes={}",
      ProcessMemory::limit());
}

}  // namespace fuseline::serving
