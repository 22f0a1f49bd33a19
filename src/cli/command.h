#pragma once

// All of the `fuseline` command, which returns its exit status. Python calls it too: see
// python_host.h.
extern "C" [[gnu::visibility("default")]] int fuseline_command(int argc, const char* const* argv);
