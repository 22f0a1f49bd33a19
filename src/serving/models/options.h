#pragma once

#include <chrono>

#include "serving/models/loader.h"
#include "serving/request.h"

namespace fuseline::serving {

struct ManagerOptions {
  LoaderOptions loader{};
  Clock::duration poll_interval = std::chrono::seconds(1);  // 0: only when the config changes.
  // How long files must have been left alone, where it cannot be told whether they are open.
  Clock::duration quiet_time = std::chrono::seconds(20);
  int most_retries = 5;
  Clock::duration retry_interval = std::chrono::minutes(1);
  bool allow_labels_for_unavailable = false;
};

}  // namespace fuseline::serving
