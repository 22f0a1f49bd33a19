#include "serving/program/capacity.h"

#include <sys/resource.h>

#include <algorithm>

#include "core/machine_limits.h"
#include "core/process_memory.h"
#include "serving/log.h"

namespace fuseline::serving {
namespace {

constexpr int kCallShareOfMemory = 4;
constexpr int kConnectionsShareOfMemory = 4;
constexpr std::int64_t kBytesPerConnection = 64 << 10;
// For loading models, and for the process's own use.
constexpr std::int64_t kSpareFiles = 256;

// Many systems start a process with room for 1024 files, and let it ask for more.
std::int64_t raise_limit_on_files() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  getrlimit(RLIMIT_NOFILE, &files);
  return static_cast<std::int64_t>(std::min<rlim_t>(files.rlim_cur, 1U << 30U));
}

// Returns how many files the port may take.
std::int64_t fit_connections(ConnectionLimits& limits, std::int64_t room, const char* protocol) {
  limits.most_probes = static_cast<int>(std::clamp<std::int64_t>(room / 8, 1, limits.most_probes));
  const std::int64_t most = std::max<std::int64_t>(room - limits.most_probes, 1);
  if (most < limits.most_open) {
    log(Severity::kInfo,
        "{} takes at most {} connections, due to the limits on open files and memory", protocol,
        most);
    limits.most_open = static_cast<int>(most);
  }
  return limits.most_open + limits.most_probes;
}

}  // namespace

void fit_to_process(ServerOptions& options) {
  const std::int64_t memory = options.memory_limit_bytes > 0
                                  ? options.memory_limit_bytes
                                  : static_cast<std::int64_t>(usable_memory() / 10 * 9);
  ProcessMemory::set_limit(memory);
  Limits& limits = options.manager.loader.model.limits;
  limits.call_memory = limits.call_memory.value_or(memory / kCallShareOfMemory);

  const std::int64_t files = raise_limit_on_files();
  std::int64_t room = std::min(files - std::min(kSpareFiles, files / 4),
                               memory / kConnectionsShareOfMemory / kBytesPerConnection);
  const bool has_rest = options.http.port != 0;
  if (options.grpc.is_on()) {
    const ConnectionLimits& rest = options.http.connections;
    const std::int64_t for_rest =
        has_rest ? std::min(std::int64_t{rest.most_open} + rest.most_probes, room / 2) : 0;
    room -= fit_connections(options.grpc.connections, room - for_rest, "gRPC");
  }
  if (has_rest) fit_connections(options.http.connections, room, "REST");
}

}  // namespace fuseline::serving
