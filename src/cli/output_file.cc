#include "cli/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "core/messages.h"

namespace fuseline::cli {

OutputFile open_output(const std::string& path) {
  if (path == kStandardStream) return {STDOUT_FILENO, "standard output"};
  return OutputFile(path);
}

void write_all(const std::string& path, std::string_view contents) {
  OutputFile file = open_output(path);
  file.write(contents);
  file.commit();
}

void say(std::string_view text) { std::fprintf(stderr, "fuseline: %s\n", printable(text).c_str()); }

void reserve_standard_streams() {
  // Each is opened in the opposite direction, so that using it still fails.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

}  // namespace fuseline::cli
