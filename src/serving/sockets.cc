#include "serving/sockets.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <system_error>

#include "serving/status.h"

namespace fuseline::serving {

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

void expect_unused_socket(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  const bool answers = connect(probe, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
  // A full backlog, or a socket of another type, has an owner too. Without access, none can tell.
  const int error = answers || errno == EAGAIN || errno == EPROTOTYPE ? EADDRINUSE : errno;
  close(probe);
  if (error == ECONNREFUSED || error == ENOENT) return;
  refuse(Code::kFailedPrecondition, "cannot listen for gRPC on {}: {}", path,
         std::generic_category().message(error));
}

void set_socket_option(int socket, int level, int option, int value) {
  setsockopt(socket, level, option, &value, sizeof value);
}

}  // namespace fuseline::serving
