#include "cli/run_status.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "cli/output_file.h"
#include "diagnostics/text.h"

namespace fuseline::cli {
namespace {

constexpr std::chrono::milliseconds kUpdateInterval(200);
constexpr const char* kEraseLine = "\r\x1B[K";

}  // namespace

RunStatus::RunStatus(bool shows_progress)
    : shows_progress_(shows_progress && isatty(STDERR_FILENO) != 0) {}

void RunStatus::say(std::string_view text) {
  const std::lock_guard lock(mutex_);
  erase_progress();
  cli::say(text);
}

void RunStatus::show_progress(std::int64_t rows, std::optional<double> share_read) {
  const Clock::time_point now = Clock::now();
  const std::lock_guard lock(mutex_);
  if (!shows_progress_ || now < next_update_) return;
  next_update_ = now + kUpdateInterval;
  std::string line = diagnostics::counted(rows, "row");
  if (start_) {
    const double seconds = std::chrono::duration<double>(now - *start_).count();
    line += fmt::format(", {} a second",
                        diagnostics::figure(static_cast<double>(rows - rows_at_start_) / seconds));
    if (share_read) line += fmt::format(", {:.0f}% of the input", 100 * *share_read);
  } else {
    start_ = now;
    rows_at_start_ = rows;
  }
  std::fprintf(stderr, "%s%s", kEraseLine, line.c_str());
  is_shown_ = true;
}

void RunStatus::erase_progress() {
  if (std::exchange(is_shown_, false)) std::fputs(kEraseLine, stderr);
}

}  // namespace fuseline::cli
