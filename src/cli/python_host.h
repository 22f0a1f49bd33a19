#pragma once

#include <span>

namespace fuseline::cli {

// Parquet needs pyarrow, so a command that involves it starts again inside Python, as the same
// process and with the same arguments. There fuseline/_command.py calls fuseline_command(). Any
// other command spares the time and the memory. Call it before anything is read.
[[noreturn]] void restart_in_python(std::span<const char* const> arguments);

}  // namespace fuseline::cli
