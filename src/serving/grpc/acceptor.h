#pragma once

#include <sys/types.h>

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string_view>
#include <thread>
#include <vector>

#include "serving/connection_limits.h"
#include "serving/request.h"

namespace fuseline::serving {

// Accepts connections on gRPC's behalf. Left to itself, gRPC sets no limit on their number, and
// never accepts another once the process has run out of files.
class Acceptor {
 public:
  // Takes the socket over, and closes it some day.
  using Take = std::function<void(int listener, int socket)>;

  explicit Acceptor(const ConnectionLimits& limits) : limits_(limits) {}
  Acceptor(const Acceptor&) = delete;
  Acceptor& operator=(const Acceptor&) = delete;
  ~Acceptor() { stop(); }

  // Takes a listening socket over. Only before start().
  void add_listener(int listener) { listeners_.push_back(listener); }
  void start(Take take);
  void stop();

  bool has_probes() const { return probe_count_ > 0; }
  // Whether a client came in past the limit. `peer` is as gRPC gives it: "ipv4:ADDRESS:PORT".
  bool is_probe(std::string_view peer) const;

 private:
  struct Probe {
    int socket;
    ino_t inode;
    int peer_port;
    Clock::time_point ends;
  };

  void accept_until_stopped(const Take& take);
  bool admit(int socket);
  bool has_room();
  void end_probes();

  const ConnectionLimits limits_;
  std::vector<int> listeners_;
  // The inode tells whether a descriptor is still the socket that was handed over.
  std::map<int, ino_t> connections_;
  Clock::time_point next_count_{};
  Clock::time_point next_warning_{};

  mutable std::mutex probes_mutex_;
  std::deque<Probe> probes_;  // Oldest first.
  std::atomic<int> probe_count_ = 0;

  std::atomic<bool> is_stopping_ = false;
  std::thread thread_;
};

}  // namespace fuseline::serving
