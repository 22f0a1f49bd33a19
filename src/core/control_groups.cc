#include "core/control_groups.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <vector>

namespace fuseline {
namespace {

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

// "max" and -1 both mean that there is no limit.
double limit_in(const std::string& file, int field = 0) {
  std::ifstream in(file);
  double value = 0;
  for (int i = 0; i <= field; ++i) in >> value;
  return in && value > 0 ? value : kUnlimited;
}

// A container often sees its own group as the root, and the folders below it then do not exist.
std::vector<std::string> group_folders(const std::string& root, const std::string& controller) {
  const std::string unified = root + "/sys/fs/cgroup";
  const std::string separate = unified + '/' + controller;
  std::vector<std::string> folders = {unified, separate};
  std::ifstream memberships(root + "/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(memberships, id, ':') &&
                                          std::getline(memberships, controllers, ':') &&
                                          std::getline(memberships, path);) {
    const bool has_it = (',' + controllers + ',').find(',' + controller + ',') != std::string::npos;
    if (!has_it && !controllers.empty()) continue;
    for (; path.size() > 1 && path[0] == '/'; path.erase(path.rfind('/'))) {
      folders.push_back((has_it ? separate : unified) + path);
    }
  }
  return folders;
}

}  // namespace

double group_cpu_quota(const std::string& root) {
  double cores = kUnlimited;
  const auto allow = [&](double quota, double period) {
    if (period != kUnlimited) cores = std::min(cores, quota / period);
  };
  for (const std::string& folder : group_folders(root, "cpu")) {
    allow(limit_in(folder + "/cpu.max"), limit_in(folder + "/cpu.max", 1));
    allow(limit_in(folder + "/cpu.cfs_quota_us"), limit_in(folder + "/cpu.cfs_period_us"));
  }
  return cores;
}

double group_memory_limit(const std::string& root) {
  double bytes = kUnlimited;
  for (const std::string& folder : group_folders(root, "memory")) {
    bytes = std::min(
        {bytes, limit_in(folder + "/memory.max"), limit_in(folder + "/memory.limit_in_bytes")});
  }
  return bytes;
}

}  // namespace fuseline
