#include "core/machine_limits.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "core/control_groups.h"

namespace fuseline {

int usable_cores() {
  auto cores = static_cast<int>(std::thread::hardware_concurrency());
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof(mask), &mask) == 0) cores = CPU_COUNT(&mask);
  return std::max(static_cast<int>(std::min<double>(cores, std::ceil(group_cpu_quota()))), 1);
}

std::size_t usable_memory() {
  static const auto bytes = static_cast<std::size_t>(std::min(
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE)),
      group_memory_limit()));
  return bytes;
}

}  // namespace fuseline
