#pragma once

#include <chrono>

namespace fuseline::serving {

// Of one protocol. Each connection takes one of the process's files.
struct ConnectionLimits {
  // How long a probe may stay.
  static constexpr std::chrono::seconds kProbeTime{2};

  int most_open = 4096;
  // Past that limit, so many more are let in for a moment. They may only ask for the server's
  // health, status or metrics, which matter most when it is full.
  int most_probes = 128;
};

}  // namespace fuseline::serving
