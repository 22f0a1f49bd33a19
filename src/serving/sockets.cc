#include "serving/sockets.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <system_error>

#include "serving/status.h"

namespace fuseline::serving {
namespace {

bool is_abandoned(const sockaddr_un& address) {
  struct stat status{};
  if (stat(address.sun_path, &status) != 0 || !S_ISSOCK(status.st_mode)) return false;
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  const bool is_refused =
      connect(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
      errno == ECONNREFUSED;
  close(probe);
  return is_refused;
}

}  // namespace

int listen_on(std::string_view protocol, std::string host, int port) {
  const auto give_up = [&](std::string_view why) {
    refuse(Code::kFailedPrecondition, "cannot listen for {} on {}, port {}: {}", protocol, host,
           port, why);
  };
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    give_up(gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> guard(found, freeaddrinfo);
  // For a name with both kinds of address, such as localhost: more clients reach IPv4.
  const addrinfo* address = found;
  while (address != nullptr && address->ai_family != AF_INET) address = address->ai_next;
  if (address == nullptr) address = found;

  const int listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (listener < 0) give_up(std::generic_category().message(errno));
  set_socket_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
  if (address->ai_family == AF_INET6) set_socket_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(listener, address->ai_addr, address->ai_addrlen) != 0 ||
      listen(listener, SOMAXCONN) != 0) {
    const std::string why = std::generic_category().message(errno);
    close(listener);
    give_up(why);
  }
  return listener;
}

int listen_on_path(const std::string& path) {
  const auto give_up = [&](int error) {
    refuse(Code::kFailedPrecondition, "cannot listen for gRPC on {}: {}", path,
           std::generic_category().message(error));
  };
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.size() >= sizeof address.sun_path) give_up(ENAMETOOLONG);
  path.copy(address.sun_path, path.size());
  if (is_abandoned(address)) unlink(path.c_str());
  const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (bind(listener, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener, SOMAXCONN) != 0) {
    const int error = errno;
    close(listener);
    give_up(error);
  }
  return listener;
}

void stop_listening(int listener) {
  sockaddr_un address{};
  socklen_t size = sizeof address;
  getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size);
  if (address.sun_family == AF_UNIX) unlink(address.sun_path);
  shutdown(listener, SHUT_RDWR);
}

void set_socket_option(int socket, int level, int option, int value) {
  setsockopt(socket, level, option, &value, sizeof value);
}

}  // namespace fuseline::serving
