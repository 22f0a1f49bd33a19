#pragma once

#include <string_view>

#include "core/memory_budget.h"
#include "fuzz/support/fixture.h"
#include "fuzz/support/parts.h"
#include "fuzz/support/scratch.h"
#include "records/files/scoring.h"

namespace fuseline::fuzz {

// What `fuseline run` is told, whatever the format.
struct RunFlags {
  // Consumes three choices.
  explicit RunFlags(std::string_view& bytes) {
    using records::Format;
    static constexpr const char* kSignatures[] = {"serving_default", "composites", "examples",
                                                  "sequences", "classify"};
    static constexpr Format kWritten[] = {Format::kJsonLines, Format::kCsv};
    model = &fixture(take_choice(bytes, kSignatures));
    written = take_choice(bytes, kWritten);
    if (take_flag(bytes)) read.keep = {"id"};
  }

  const Model* model;
  records::Format written;
  records::ReadOptions read;
};

// Reads, scores and writes a file as `fuseline run` does, going on past bad rows.
inline void score_file(std::string_view contents, RunFlags flags) {
  const MemoryBudget budget(*frugal_options().limits.call_memory, "call_memory");
  flags.read.paths = {write_scratch("rows", contents)};
  flags.read.on_note = [](std::string_view /*note*/) {};
  records::Destination destination{flags.written, [](std::string_view /*bytes*/) {}};
  const RunOptions options{.timeout = kCallTimeout};
  const Model& model = *flags.model;

  records::RowFile file(model, flags.read,
                        records::InputFile::open(flags.read.paths[0], flags.read));
  if (const TensorMap* tensors = file.tensors()) {
    return records::score_tensors(model, *tensors, options, destination);
  }
  const records::Scorer scorer(model, options);
  const auto writer = records::writer_for({flags.read.keep, scorer.outputs()}, destination);
  const auto skip = [](const Error& error) {
    if (error.code() == ErrorCode::kInternal) throw error;
  };
  records::score_rows(file, scorer, *writer, {.skip_bad_row = skip});
  writer->finish();
}

}  // namespace fuseline::fuzz
