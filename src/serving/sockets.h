#pragma once

#include <string>
#include <string_view>

namespace fuseline::serving {

// A TCP socket that is listening, for the caller to close. `host` is a name or an address, and
// `protocol` is for the error, which is thrown if the port cannot be had.
int listen_on(std::string_view protocol, std::string host, int port);

// The same for a Unix socket. It replaces one that a dead server left behind, but no live one.
int listen_on_path(const std::string& path);
// Stops listening, and removes a Unix socket's file. The descriptor stays open.
void stop_listening(int listener);

void set_socket_option(int socket, int level, int option, int value);

}  // namespace fuseline::serving
