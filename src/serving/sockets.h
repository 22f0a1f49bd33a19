#pragma once

#include <string>
#include <string_view>

namespace fuseline::serving {

// A TCP socket that is listening, for the caller to close. `host` is a name or an address, and
// `protocol` is for the error, which is thrown if the port cannot be had.
int listen_on(std::string_view protocol, std::string host, int port);

// Throws if a process listens on this Unix socket. gRPC would replace the file without asking,
// which suits only one that a dead server left behind.
void expect_unused_socket(const std::string& path);

void set_socket_option(int socket, int level, int option, int value);

}  // namespace fuseline::serving
