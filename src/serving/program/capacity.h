#pragma once

#include "serving/program/options.h"

namespace fuseline::serving {

// Sets the process's limits on memory and open files, and lowers the limits in `options` to fit
// them.
void fit_to_process(ServerOptions& options);

}  // namespace fuseline::serving
