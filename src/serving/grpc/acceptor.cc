#include "serving/grpc/acceptor.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string>

#include "serving/log.h"
#include "serving/sockets.h"

namespace fuseline::serving {
namespace {

constexpr std::chrono::milliseconds kPause{20};
constexpr std::chrono::seconds kWarningInterval{10};

ino_t inode_of(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

// 0 for a Unix socket.
int peer_port_of(int socket) {
  sockaddr_in6 peer{};  // IPv4 keeps the port in the same place.
  socklen_t size = sizeof peer;
  getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &size);
  return peer.sin6_family == AF_INET || peer.sin6_family == AF_INET6 ? ntohs(peer.sin6_port) : 0;
}

}  // namespace

void Acceptor::start(Take take) {
  thread_ = std::thread([this, take = std::move(take)] { accept_until_stopped(take); });
}

void Acceptor::stop() {
  is_stopping_ = true;
  for (const int listener : listeners_) stop_listening(listener);
  if (thread_.joinable()) thread_.join();
  for (const int listener : listeners_) close(listener);
  listeners_.clear();
}

bool Acceptor::is_probe(std::string_view peer) const {
  const std::lock_guard lock(probes_mutex_);
  return std::ranges::any_of(probes_, [&](const Probe& probe) {
    return peer.ends_with(':' + std::to_string(probe.peer_port));
  });
}

void Acceptor::accept_until_stopped(const Take& take) {
  std::vector<pollfd> watched;
  for (const int listener : listeners_) {
    fcntl(listener, F_SETFL, O_NONBLOCK);
    watched.push_back({.fd = listener, .events = POLLIN, .revents = 0});
  }
  while (!is_stopping_) {
    poll(watched.data(), watched.size(), has_probes() ? static_cast<int>(kPause.count()) : -1);
    end_probes();
    for (const pollfd& listener : watched) {
      if (listener.revents == 0 || is_stopping_) continue;
      const int socket = accept4(listener.fd, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
      if (socket < 0) {
        if (errno != EAGAIN) std::this_thread::sleep_for(kPause);
      } else if (admit(socket)) {
        set_socket_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
        take(listener.fd, socket);
      } else {
        close(socket);
      }
    }
  }
}

bool Acceptor::admit(int socket) {
  connections_.erase(socket);
  if (has_room()) {
    connections_[socket] = inode_of(socket);
    return true;
  }
  const int peer_port = peer_port_of(socket);
  if (peer_port == 0 || probe_count_ >= limits_.most_probes) return false;
  const std::lock_guard lock(probes_mutex_);
  probes_.push_back(
      {socket, inode_of(socket), peer_port, Clock::now() + ConnectionLimits::kProbeTime});
  ++probe_count_;
  return true;
}

bool Acceptor::has_room() {
  if (std::ssize(connections_) < limits_.most_open) return true;
  const Clock::time_point now = Clock::now();
  if (now >= next_count_) {
    std::erase_if(connections_, [](auto known) { return inode_of(known.first) != known.second; });
    if (std::ssize(connections_) < limits_.most_open) return true;
    next_count_ = now + kPause;
  }
  if (now >= next_warning_) {
    log(Severity::kWarning, "gRPC is at its limit of {} connections, and turns new ones away",
        limits_.most_open);
    next_warning_ = now + kWarningInterval;
  }
  return false;
}

void Acceptor::end_probes() {
  const std::lock_guard lock(probes_mutex_);
  for (; !probes_.empty() && probes_.front().ends <= Clock::now(); --probe_count_) {
    // gRPC may close its descriptor at any time, but not this copy.
    const int copy = fcntl(probes_.front().socket, F_DUPFD_CLOEXEC, 0);
    if (inode_of(copy) == probes_.front().inode) shutdown(copy, SHUT_RDWR);
    if (copy >= 0) close(copy);
    probes_.pop_front();
  }
}

}  // namespace fuseline::serving
