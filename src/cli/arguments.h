#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cli/bench.h"
#include "cli/run.h"
#include "cli/verify.h"

namespace fuseline::cli {

enum class Command : std::uint8_t { kInspect, kRun, kVerify, kBench, kCompile };

struct Arguments {
  Command command = Command::kRun;
  std::string model;
  LoadOptions load;
  std::vector<std::string> extensions;
  bool as_json = false;
  std::optional<std::string> html;
  std::string compiled_file;
  diagnostics::InputOptions inputs;
  diagnostics::ToleranceOptions tolerance;
  BenchOptions bench;
  RunRequest run;
};

// Or else the exit status, once the help, the version or what is wrong has been printed.
std::variant<Arguments, int> parse_arguments(int argc, const char* const* argv);

}  // namespace fuseline::cli
