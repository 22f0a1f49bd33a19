#include "cli/arguments.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cmath>

#include "base/decimal.h"
#include "cli/output_file.h"
#include "cli/overwrites.h"
#include "compiler/internal.h"
#include "core/machine_limits.h"
#include "records/files/encoding.h"
#include "records/files/input_file.h"
#include "records/files/shards.h"

namespace fuseline::cli {
namespace {

constexpr int kBadUsage = 2;

using Names = std::vector<std::string>;

// CLI11's own ranges let NaN through.
CLI::Validator finite_number() {
  return {[](const std::string& text) {
            const double value = parse_double(text).value_or(-1);
            return std::isfinite(value) && value >= 0 ? ""
                                                      : "expected 0 or more, but found " + text;
          },
          ""};
}

// One value at a time, so that a list flag does not swallow the model's path.
template <typename Target>
CLI::Option* add_list(CLI::App& command, const char* flag, Target& target, const char* help) {
  return command
      .add_option_function<Names>(
          flag, [&](const Names& names) { target = names; }, help)
      ->allow_extra_args(false);
}

CLI::Option* add_format(CLI::App& command, const char* flag, std::optional<records::Format>& format,
                        const Names& names) {
  return command
      .add_option_function<std::string>(
          flag, [&](const std::string& name) { format = records::format_named(name); },
          "Default: by the file's extension")
      ->check(CLI::IsMember(names, CLI::ignore_case))
      ->type_name("FORMAT");
}

void add_precision(CLI::App& command, const char* flag, std::optional<Precision>& precision,
                   const char* help) {
  command
      .add_option_function<std::string>(
          flag, [&](const std::string& name) { precision = parse_precision(name); }, help)
      ->check(CLI::IsMember({"exact", "float16", "int8"}).description(""))
      ->type_name("exact|float16|int8");
}

void add_load_options(CLI::App& command, Arguments& arguments) {
  LoadOptions& load = arguments.load;
  command
      .add_option("MODEL", arguments.model,
                  "A SavedModel, Keras file, GraphDef, .meta file or compiled file")
      ->required()
      ->type_name("");
  command
      .add_option("--signature", load.signature,
                  "Or a saved function. Default: serving_default, __call__ or the only one")
      ->type_name("NAME");
  add_list(command, "--tags", load.tags, "Which graph of a SavedModel")
      ->delimiter(',')
      ->type_name("TAG,");
  add_list(command, "--inputs", load.inputs, "Tensors to feed, by name")
      ->delimiter(',')
      ->type_name("NAME,");
  add_list(command, "--outputs", load.outputs, "Tensors to fetch, by name")
      ->delimiter(',')
      ->type_name("NAME,");
  command.add_option("--threads", load.threads, "Default: one for each available CPU")
      ->check(CLI::Range(1, kMostThreads).description(""))
      ->type_name("N");
  add_precision(command, "--precision", load.precision,
                "Narrow the weights of products and tables, trading digits for speed");
  add_precision(command, "--table-precision", load.table_precision,
                "The same for tables alone; default: as --precision");
  command.add_flag_callback(
      "--no-fuse", [&] { load.fuse = false; }, "Run the graph as it was saved");
  add_list(command, "--disable-passes", load.disable_passes, "Compiler passes to skip")
      ->delimiter(',')
      ->type_name("PASS,");
  command.add_flag("--mmap", load.mmap,
                   "Use a compiled file's tables in place, unread and unchecked");
  add_list(command, "--asset-dirs", load.asset_dirs, "Another folder with assets; may be repeated")
      ->type_name("DIR");
  add_list(command, "--extensions", arguments.extensions,
           "A shared library of kernels; may be repeated")
      ->type_name("FILE");
  command
      .add_option_function<Names>(
          "--limits",
          [&](const Names& assignments) {
            try {
              for (const std::string& each : assignments) internal::set_limit(load.limits, each);
            } catch (const Error& error) {
              throw CLI::ValidationError("--limits", error.what());
            }
          },
          "call_memory, load_memory, nesting_depth, nodes or setup_timeout")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->type_name("NAME=N,");
}

CLI::Option* add_treatment(CLI::App& command, const char* flag, records::Treatment& treatment,
                           const char* help) {
  const auto set = [&](const std::string& name) {
    treatment = name == "skip" ? records::Treatment::kSkip : records::Treatment::kScore;
  };
  return command.add_option_function<std::string>(flag, set, help)
      ->check(CLI::IsMember({"skip", "score"}).description(""))
      ->type_name("skip|score");
}

// For each command that reads files of rows. Returns the option that names them.
CLI::Option* add_read_options(CLI::App& command, Arguments& arguments, records::ReadOptions& read) {
  const auto set_paths = [&](const Names& paths) {
    read.paths = paths;
    // It takes all the names that a shell's pattern gives, and so also a model's that follows them.
    if (CLI::Option* model = command.get_option("MODEL"); model->empty() && paths.size() > 1) {
      model->add_result(arguments.model = paths.back());
      read.paths.pop_back();
    }
  };
  CLI::Option* input =
      command
          .add_option_function<Names>("--input", set_paths,
                                      "Files, folders or patterns of CSV, TSV, JSON Lines, JSON, "
                                      "TFRecord, npz or Parquet; - for stdin")
          ->check([](const std::string& path) { return path.empty() ? "expected a file" : ""; })
          ->type_name("FILE");
  add_format(command, "--input-format", read.format,
             {"csv", "tsv", "jsonl", "json", "tfrecord", "npz", "parquet"})
      ->needs(input);
  command.add_option("--encoding", read.encoding, "Default: UTF-8, or what a byte-order mark says")
      ->check([](const std::string& name) {
        return records::is_known_encoding(name) ? "" : "iconv -l does not list " + name;
      })
      ->needs(input)
      ->type_name("NAME");
  command
      .add_option_function<std::string>(
          "--decimal-mark", [&](const std::string& mark) { read.decimal_mark = mark[0]; },
          "A point or a comma; default: as the numbers show")
      ->check(CLI::IsMember({".", ","}).description(""))
      ->needs(input)
      ->type_name("MARK");
  command
      .add_option("--list-separator", read.list_separator,
                  "Separator of the values in a cell, such as |")
      ->needs(input)
      ->type_name("TEXT");
  add_list(command, "--missing", read.missing,
           "Words such as NA that mean a missing value, in any column")
      ->delimiter(',')
      ->needs(input)
      ->type_name("WORD,");
  command
      .add_option("--header-line", read.header_line,
                  "Line number of the header; default: the line that names most inputs")
      ->check(CLI::PositiveNumber.description(""))
      ->needs(input)
      ->type_name("N");
  add_treatment(command, "--empty-rows", read.empty_rows,
                "What to do with rows whose cells are all empty")
      ->needs(input);
  add_treatment(command, "--repeated-headers", read.repeated_headers,
                "What to do with later rows that look like a header")
      ->needs(input);
  add_list(command, "--keep", read.keep, "Columns, such as ids, to copy to the output")
      ->delimiter(',')
      ->needs(input)
      ->type_name("COLUMN,");
  return input;
}

void add_run_options(CLI::App& command, Arguments& arguments) {
  RunRequest& request = arguments.run;
  add_read_options(command, arguments, request.input)->required();
  command
      .add_option("--output", request.output,
                  "CSV, TSV, JSON Lines, JSON, npz or Parquet; default: stdout")
      ->type_name("FILE");
  add_format(command, "--output-format", request.output_format,
             {"csv", "tsv", "jsonl", "json", "npz", "parquet"});
  command.add_flag_callback(
      "--no-formula-guard", [&] { request.guards_formulas = false; },
      "Write exact bytes to CSV and TSV, even if a spreadsheet would run them");
  command
      .add_option("--stream-by", request.input.stream_column,
                  "For a model with state, a stream for each value; default: all rows are one")
      ->type_name("COLUMN");
  command.add_flag("--skip-bad-rows", request.skip_bad_rows, "Report each bad row, and go on");
  command.add_option("--timeout", request.timeout_seconds, "Give up on a call that takes longer")
      ->check(finite_number())
      ->check(CLI::PositiveNumber.description(""))
      ->type_name("SECONDS");
  command.callback([&] {
    request.input.paths = records::files_in(request.input.paths);
    const std::string fault = fault_of_output(arguments.model, request);
    if (!fault.empty()) throw CLI::ValidationError("--output", fault);
  });
}

void add_inspect_options(CLI::App& command, Arguments& arguments) {
  CLI::Option* json = command.add_flag("--json", arguments.as_json, "Print one JSON object");
  command.add_option("--html", arguments.html, "Write a page with pictures of the graph")
      ->type_name("FILE")
      ->excludes(json);
  command.callback([&] {
    if (arguments.html && is_part_of_model(*arguments.html, arguments.model)) {
      throw CLI::ValidationError("--html", "it would overwrite the model");
    }
  });
}

void add_compile_options(CLI::App& command, Arguments& arguments) {
  command.add_option("--output", arguments.compiled_file, "Such as model.fuseline")
      ->required()
      ->type_name("FILE");
  command.callback([&] {
    const std::string& output = arguments.compiled_file;
    if (output == kStandardStream) throw CLI::ValidationError("--output", "expected a file");
    // A compiled file may replace itself, as when a new release brings its cache up to date.
    if (is_part_of_model(output, arguments.model) && !internal::is_compiled_file(output)) {
      throw CLI::ValidationError("--output", "it would overwrite the model");
    }
  });
}

void add_input_options(CLI::App& command, Arguments& arguments) {
  diagnostics::InputOptions& inputs = arguments.inputs;
  CLI::Option* file = add_read_options(command, arguments, inputs.file)
                          ->description("Input files, as for run; default: synthetic inputs");
  command.get_option("--keep")->description("Columns that are not model inputs");
  inputs.file.on_note = say;
  command.add_option("--batch-size", inputs.samples.batch_size, "Rows in a call; default: 32")
      ->check(CLI::Range(std::int64_t{1}, diagnostics::kMostBatchSize).description(""))
      ->type_name("N");
  command
      .add_option("--length", inputs.samples.length,
                  "Length of synthetic sequences and lists; default: 16")
      ->check(CLI::Range(std::int64_t{1}, diagnostics::kMostLength).description(""))
      ->type_name("N")
      ->excludes(file);
  command.add_option("--seed", inputs.samples.seed, "Seed for synthetic inputs; default: 0")
      ->check(finite_number())
      ->type_name("N")
      ->excludes(file);
}

void add_verify_options(CLI::App& command, diagnostics::ToleranceOptions& tolerance) {
  command
      .add_option("--rtol", tolerance.relative,
                  "Relative tolerance; default: 1e-4, or more for 16-bit floats")
      ->check(finite_number())
      ->type_name("X");
  command
      .add_option("--atol", tolerance.absolute,
                  "Absolute tolerance; default: 1e-5, or more for 16-bit floats")
      ->check(finite_number())
      ->type_name("X");
}

void add_bench_options(CLI::App& command, BenchOptions& options) {
  command.add_option("--seconds", options.seconds, "How long to measure; default: 2")
      ->check(finite_number())
      ->type_name("S");
  command.add_flag("--profile", options.profile, "Show the time by scope and by op");
}

}  // namespace

std::variant<Arguments, int> parse_arguments(int argc, const char* const* argv) {
  Arguments arguments;
  CLI::App app("Runs TensorFlow's sparse and recurrent models on fused kernels.", "fuseline");
  app.set_version_flag("--version", "fuseline " FUSELINE_VERSION);
  app.require_subcommand(1);

  CLI::App* inspect =
      app.add_subcommand("inspect", "Show signatures, features, and what did and did not fuse");
  add_inspect_options(*inspect, arguments);
  add_load_options(*inspect, arguments);

  CLI::App* score = app.add_subcommand("run", "Run the model on each row of data files");
  add_run_options(*score, arguments);
  add_load_options(*score, arguments);

  CLI::App* check =
      app.add_subcommand("verify", "Compare fused with unfused answers, or narrowed with exact");
  add_input_options(*check, arguments);
  add_verify_options(*check, arguments.tolerance);
  add_load_options(*check, arguments);
  check->remove_option(check->get_option("--no-fuse"));  // It would compare the model with itself.

  CLI::App* timing = app.add_subcommand("bench", "Measure latency and throughput");
  add_input_options(*timing, arguments);
  add_bench_options(*timing, arguments.bench);
  add_load_options(*timing, arguments);

  CLI::App* compile =
      app.add_subcommand("compile", "Write the model as one file that loads quickly");
  add_compile_options(*compile, arguments);
  add_load_options(*compile, arguments);
  compile->remove_option(compile->get_option("--no-fuse"));  // That is chosen at each load.

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }
  if (inspect->parsed()) arguments.command = Command::kInspect;
  if (check->parsed()) arguments.command = Command::kVerify;
  if (timing->parsed()) arguments.command = Command::kBench;
  if (compile->parsed()) arguments.command = Command::kCompile;
  return arguments;
}

}  // namespace fuseline::cli
