#include "cli/python_host.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>
#include <vector>

#include "base/file.h"
#include "core/check.h"
#include "records/arrow/parquet_library.h"

namespace fuseline::cli {
namespace {

// The working folder leaves the path, as it is for data and may hold anybody's files.
constexpr const char* kHostProgram = R"python(import sys
sys.path = list(filter(None, sys.path))
try:
    import fuseline._command, pyarrow.parquet
except ImportError as error:
    sys.exit(f"fuseline: FailedPrecondition: {} ({{error}}, in {{sys.executable}})")
fuseline._command.main())python";

// pip's launcher sets the variable, and a build tree has the script.
std::string python_to_use() {
  if (const char* named = std::getenv("FUSELINE_PYTHON"); named != nullptr && *named != '\0')
    return named;
  const std::string script = join_path(folder_of(real_path("/proc/self/exe")), "fuseline-python");
  return is_file(script) ? script : "python3";
}

}  // namespace

void restart_in_python(std::span<const char* const> arguments) {
  const std::string python = python_to_use();
  const std::string program = fmt::format(kHostProgram, records::kParquetNeedsPyArrow);
  std::vector<const char*> line{python.c_str(), "-c", program.c_str()};
  line.insert(line.end(), arguments.begin(), arguments.end());
  line.push_back(nullptr);
  execvp(line[0], const_cast<char* const*>(line.data()));
  const int cause = errno;
  fail(ErrorCode::kFailedPrecondition, "{} ({} cannot be started: {})",
       records::kParquetNeedsPyArrow, python, std::generic_category().message(cause));
}

}  // namespace fuseline::cli
