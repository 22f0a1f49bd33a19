#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace fuseline::keras {

struct Confinement {
  std::int64_t cpu_seconds = 0;
  std::uint64_t more_bytes = 0;  // Of address space, beyond what this process has.
};

// Runs `body` in a copy of this process that can open no file or socket, and gives what it returns.
// Absent if the copy crashed, threw, or ran out of time. Nothing else that it does is seen here.
std::optional<std::string> run_isolated(const Confinement& confinement,
                                        const std::function<std::string()>& body);

}  // namespace fuseline::keras
