#pragma once

#include "core/check.h"
#include "records/files/input.h"
#include "records/files/read_options.h"

namespace fuseline::records {

// "csv", "tsv", "jsonl", "json", "tfrecord", "npz" or "parquet", in any case, or another name for
// one.
std::optional<Format> format_named(std::string_view name);
// By the path's extension, or the one before ".gz".
std::optional<Format> format_of_path(std::string_view path);

// Whether a regular file has Parquet's first bytes. Neither moves a stream on, or waits for a pipe.
bool starts_as_parquet(int descriptor);
bool starts_as_parquet(const std::string& path);

// A fault past which the file cannot be read. It is more than a bad row.
struct LineError : Error {
  template <typename... Args>
  LineError(std::int64_t at, fmt::format_string<const Args&...> format, const Args&... args)
      : Error(ErrorCode::kInvalidArgument, fmt::format(format, args...)), line(at) {}

  std::int64_t line;
};

// A file that is open, and whose format is known.
struct InputFile {
  // Errors name the path.
  static InputFile open(const std::string& path, const ReadOptions& options);

  // Throws a LineError unless this text, which lies just ahead, could be decoded.
  void expect_text(std::string_view text) const;
  // Consumes so much text, or all that is left. It is valid until the next peek.
  std::string_view take(std::size_t size);
  // Calls `read`, and goes back to before what it consumed.
  void look_ahead(const std::function<void()>& read);

  std::string name;  // For messages.
  Format format;
  Input input;  // Of a text format, as as_text() gives it.
  std::string encoding{};
  std::int64_t line = 1;  // Of what comes next. In a binary file, the record's number.
};

}  // namespace fuseline::records
