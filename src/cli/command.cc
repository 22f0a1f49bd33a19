#include "cli/command.h"

#include <algorithm>

#include "cli/arguments.h"
#include "cli/inspect.h"
#include "cli/output_file.h"
#include "cli/python_host.h"
#include "compiler/internal.h"
#include "core/check.h"
#include "records/arrow/parquet_library.h"
#include "records/files/input_file.h"
#include "records/files/shards.h"

namespace fuseline::cli {
namespace {

constexpr int kBadModelOrInput = 1;

bool reads_parquet(const records::ReadOptions& read) {
  return std::ranges::any_of(records::files_in(read.paths), [&](const std::string& path) {
    return (read.format ? read.format : records::format_of_path(path)) ==
               records::Format::kParquet ||
           records::starts_as_parquet(path);
  });
}

bool involves_parquet(const Arguments& arguments) {
  return format_written(arguments.run) == records::Format::kParquet ||
         reads_parquet(arguments.run.input) || reads_parquet(arguments.inputs.file);
}

void inspect_model(const Arguments& arguments) {
  if (arguments.html) {
    write_all(*arguments.html, inspect_as_html(arguments.model, arguments.load));
    return;
  }
  const auto show = [&](const auto& subject) {
    write_all(std::string(kStandardStream),
              arguments.as_json ? inspect_as_json(subject) : inspect_as_text(subject));
  };
  const LoadOptions& options = arguments.load;
  const std::shared_ptr<Program> program = internal::open_program(arguments.model, options);
  const std::vector<Signature>& signatures = internal::signatures_of(*program);
  const bool is_chosen = options.signature || options.inputs || options.outputs;
  if (is_chosen || signatures.empty() || internal::default_signature_of(*program) != nullptr) {
    show(internal::compile(program, options));
  } else {
    show(signatures);
  }
}

int execute(Arguments arguments) {
  for (const std::string& path : arguments.extensions) {
    arguments.load.extensions.push_back(Extension::open(path));
  }
  const std::string& model = arguments.model;
  switch (arguments.command) {
    case Command::kInspect: inspect_model(arguments); break;
    case Command::kRun: run(model, arguments.load, arguments.run); break;
    case Command::kVerify:
      return verify(model, arguments.load, arguments.inputs, arguments.tolerance)
                 ? 0
                 : kBadModelOrInput;
    case Command::kBench: bench(model, arguments.load, arguments.inputs, arguments.bench); break;
    case Command::kCompile: Model::load(model, arguments.load).save(arguments.compiled_file); break;
  }
  return 0;
}

int run_command(int argc, const char* const* argv) {
  reserve_standard_streams();
  std::variant<Arguments, int> parsed = parse_arguments(argc, argv);
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  Arguments& arguments = std::get<Arguments>(parsed);
  if (!records::ParquetLibrary::is_set() && involves_parquet(arguments))
    restart_in_python({argv + 1, argv + argc});
  return execute(std::move(arguments));
}

int report(ErrorCode code, std::string_view message) {
  say(fmt::format("{}: {}", to_string(code), message));
  return kBadModelOrInput;
}

}  // namespace
}  // namespace fuseline::cli

int fuseline_command(int argc, const char* const* argv) {
  using fuseline::ErrorCode;
  try {
    return fuseline::cli::run_command(argc, argv);
  } catch (const fuseline::Error& error) {
    return fuseline::cli::report(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return fuseline::cli::report(ErrorCode::kResourceExhausted, "out of memory");
  } catch (const std::exception& error) {
    return fuseline::cli::report(ErrorCode::kInternal, error.what());
  }
}
