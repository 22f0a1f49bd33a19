#include "cli/run.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <functional>

#include "cli/output_file.h"
#include "cli/overwrites.h"
#include "cli/run_status.h"
#include "core/check.h"
#include "core/thread_pool.h"
#include "diagnostics/text.h"
#include "records/files/scoring.h"
#include "records/files/shards.h"
#include "records/text.h"

namespace fuseline::cli {
namespace {

using records::Format;

// Says what is wrong with a name that promises a format that is not written.
std::string fault_of_name(const RunRequest& request) {
  constexpr std::string_view kCompressed[] = {"gz",  "gzip", "zst", "zstd", "bz2", "xz",
                                              "lz4", "lzma", "br",  "zip",  "7z",  "snappy"};
  constexpr std::string_view kNeutral[] = {"txt", "out", "log", "tmp", "dat", "jl", "jsonlines"};
  constexpr std::size_t kRandomEndingSize = 10;  // As mktemp gives.
  const std::string extension = std::filesystem::path(request.output).extension();
  const std::string_view ending = std::string_view(extension).substr(extension.empty() ? 0 : 1);
  const auto is_ending = [&](std::string_view each) {
    return records::equals_ignoring_case(ending, each);
  };
  if (std::ranges::any_of(kCompressed, is_ending))
    return fmt::format("found {}, but compressed files are not written; pipe the output on",
                       extension);
  const std::optional<Format> named = records::format_named(ending);
  const bool is_neutral =
      ending.empty() || std::isalpha(static_cast<unsigned char>(ending[0])) == 0 ||
      ending.size() == kRandomEndingSize || std::ranges::any_of(kNeutral, is_ending);
  if (request.output_format || (named ? named != Format::kTfRecord : is_neutral)) return "";
  return fmt::format(
      "expected .csv, .tsv, .jsonl, .json, .npz or .parquet, but found {}; --output-format can "
      "name one of those",
      extension);
}

void score_file(records::RowFile& file, const records::Scorer& scorer, records::RowWriter& writer,
                const RunRequest& request, int threads, RunStatus& status) {
  const std::string name = records::name_of_input(request.input.paths);
  std::int64_t skipped = 0;
  records::ScoringOptions options{
      .threads = threads, .on_progress = std::bind_front(&RunStatus::show_progress, &status)};
  if (request.skip_bad_rows) {
    options.skip_bad_row = [&](const Error& error) {
      ++skipped;
      status.say(error.what());
    };
  }
  const std::int64_t rows = records::score_rows(file, scorer, writer, options);
  FL_CHECK(rows > 0 || skipped == 0, "{}: it has {}, and no good one", name,
           diagnostics::counted(skipped, "bad row"));
  writer.finish();
  if (skipped > 0) {
    status.say(fmt::format("{}: skipped {}, and scored {}", name,
                           diagnostics::counted(skipped, "bad row"),
                           diagnostics::with_commas(rows)));
  }
  if (rows == 0) status.say(name + ": it has no rows");
}

}  // namespace

Format format_written(const RunRequest& request) {
  return request.output_format.value_or(
      records::format_of_path(request.output).value_or(Format::kJsonLines));
}

std::string fault_of_output(const std::string& model_path, const RunRequest& request) {
  const std::string output = request.output == kStandardStream ? "/dev/stdout" : request.output;
  for (const std::string& input : request.input.paths) {
    if (is_same_file(input == kStandardStream ? "/dev/stdin" : input, output))
      return "it would overwrite the input";
  }
  if (is_part_of_model(output, model_path)) return "it would overwrite the model";
  const std::vector<std::string>& keep = request.input.keep;
  for (const std::string& name : keep) {
    if (std::ranges::count(keep, name) > 1)
      return "it would have two columns " + records::excerpt(name);
  }
  return fault_of_name(request);
}

void run(const std::string& model_path, LoadOptions load, const RunRequest& request) {
  OutputFile output = open_output(request.output);
  records::Destination destination{format_written(request),
                                   [&](std::string_view bytes) { output.write(bytes); },
                                   request.guards_formulas};
  RunStatus status(/*shows_progress=*/!output.is_terminal());
  records::ReadOptions read = request.input;
  read.keeps_types = destination.format == Format::kParquet && !read.keep.empty();
  read.on_note = [&](std::string_view note) { status.say(note); };
  records::InputFile input = records::InputFile::open(read.paths[0], read);

  // Threads take chunks of rows, and so have none to spare for a kernel. Named tensors are one
  // call.
  const int threads = load.threads.value_or(ThreadPool::available_threads());
  if (read.paths.size() > 1 || (input.format != Format::kJson && input.format != Format::kNpz))
    load.threads = 1;
  const Model model = Model::load(model_path, load);
  RunOptions options;
  if (request.timeout_seconds) options.timeout.emplace(*request.timeout_seconds);

  records::RowFile file(model, read, std::move(input));
  if (const TensorMap* tensors = file.tensors()) {
    records::score_tensors(model, *tensors, options, destination);
  } else {
    if (model.stateful() && !read.stream_column) {
      status.say(
          "the model keeps state, so all rows are scored as one stream; --stream-by COLUMN makes "
          "one for each value");
    }
    const records::Scorer scorer(model, options);
    const auto writer = records::writer_for({read.keep, scorer.outputs()}, destination);
    score_file(file, scorer, *writer, request, threads, status);
  }
  output.commit();
  if (destination.guarded_cells > 0) {
    status.say(
        fmt::format("put a ' in front of {} that a spreadsheet would run as a formula; "
                    "--no-formula-guard writes the exact bytes",
                    diagnostics::counted(destination.guarded_cells, "cell")));
  }
}

}  // namespace fuseline::cli
