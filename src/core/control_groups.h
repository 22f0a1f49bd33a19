#pragma once

#include <string>

// The tightest limits of the process's control group and of the groups above it, in either version
// of Linux's interface. Infinity stands for none. `root` goes in front of /proc and /sys.
namespace fuseline {

double group_cpu_quota(const std::string& root = "");  // In cores.
double group_memory_limit(const std::string& root = "");

}  // namespace fuseline
