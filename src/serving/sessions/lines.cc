#include "serving/sessions/lines.h"

#include <algorithm>
#include <utility>

namespace fuseline::serving {

void SessionLines::join(const QueuedRequest& request) {
  const std::lock_guard lock(mutex_);
  lines_[request.session.id()].places.push_back({&request});
}

void SessionLines::leave(const QueuedRequest& request) {
  RequestQueue::Request next;
  {
    const std::lock_guard lock(mutex_);
    Line& line = lines_.at(request.session.id());
    line.places.erase(std::ranges::find(line.places, &request, &Place::request));
    if (line.places.empty()) {
      lines_.erase(request.session.id());
    } else if (line.places.front().waiting != nullptr) {
      next = end_wait(line, line.places.front());
    }
  }
  if (next != nullptr) next->resume();
}

SessionLines::Admission SessionLines::await(const RequestQueue::Request& request,
                                            const RequestQueue& queue) {
  const std::lock_guard lock(mutex_);
  Line& line = lines_.at(request->session.id());
  const auto place = std::ranges::find(line.places, request.get(), &Place::request);
  if (place == line.places.begin()) return Admission::kFirst;
  if (line.waiting == kMostWaitingInOne || waiting_ == kMostWaitingInAll) return Admission::kFull;
  place->waiting = request;
  place->queue = &queue;
  ++line.waiting;
  ++waiting_;
  return Admission::kWaits;
}

void SessionLines::withdraw(const RequestQueue& queue,
                            const std::function<bool(const RequestQueue::Request&)>& takes) {
  const std::lock_guard lock(mutex_);
  if (waiting_ == 0) return;
  for (auto& [id, line] : lines_) {
    for (Place& place : line.places) {
      if (place.queue == &queue && takes(place.waiting)) end_wait(line, place);
    }
  }
}

bool SessionLines::has_requests(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  return lines_.contains(id);
}

RequestQueue::Request SessionLines::end_wait(Line& line, Place& place) {
  --line.waiting;
  --waiting_;
  place.queue = nullptr;
  return std::exchange(place.waiting, nullptr);
}

}  // namespace fuseline::serving
