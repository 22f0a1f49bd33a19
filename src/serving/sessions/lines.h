#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <unordered_map>

#include "serving/request_queue.h"

namespace fuseline::serving {

// Lets each session's requests into their queues one at a time, in order of arrival over both
// protocols. One that waits here holds no thread and no place in a queue, so a session that sends
// many at once delays only itself. Any thread may use it.
class SessionLines {
 public:
  static constexpr int kMostWaitingInOne = 512;
  static constexpr int kMostWaitingInAll = 2048;

  enum class Admission : std::uint8_t { kFirst, kWaits, kFull };

  // Each request that continues a session joins as it arrives, and leaves before its reply is
  // sent.
  void join(const QueuedRequest& request);
  void leave(const QueuedRequest& request);

  // For one that has joined and is whole. If it waits, it is resumed once it is first.
  Admission await(const RequestQueue::Request& request, const RequestQueue& queue);
  // Stops the wait of those for `queue` that `takes` accepts. They have yet to leave.
  void withdraw(const RequestQueue& queue,
                const std::function<bool(const RequestQueue::Request&)>& takes);

  bool has_requests(const std::string& id) const;

 private:
  struct Place {
    const QueuedRequest* request;
    RequestQueue::Request waiting{};
    const RequestQueue* queue = nullptr;
  };
  struct Line {
    std::list<Place> places;
    int waiting = 0;
  };

  RequestQueue::Request end_wait(Line& line, Place& place);

  mutable std::mutex mutex_;
  std::unordered_map<std::string, Line> lines_;  // By id. None is empty.
  int waiting_ = 0;
};

}  // namespace fuseline::serving
