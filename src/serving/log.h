#pragma once

#include <fmt/core.h>

#include <cstdint>

// One line on standard error for each event. Control characters are escaped and long lines are cut,
// so no argument can forge a line.
namespace fuseline::serving {

enum class Severity : std::uint8_t { kInfo, kWarning, kError };

void log_formatted(Severity severity, fmt::string_view format, fmt::format_args args);

template <typename... Args>
void log(Severity severity, fmt::format_string<const Args&...> format, const Args&... args) {
  log_formatted(severity, format, fmt::make_format_args(args...));
}

}  // namespace fuseline::serving
