#include "records/files/input_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "base/file.h"
#include "base/utf8.h"
#include "records/arrow/parquet_library.h"
#include "records/files/encoding.h"
#include "records/files/shards.h"
#include "records/files/tfrecord.h"
#include "records/npz.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

// The fifth byte tells it from a header that starts with a column PAR1.
constexpr std::string_view kParquetStart = "PAR1\x15";

void expect_readable_kind(std::string_view start) {
  constexpr std::string_view kWorkbook = "a spreadsheet's workbook; save the sheet as CSV";
  constexpr std::string_view kCompressed =
      "data that is compressed, but not by gzip; pipe it in through its own tool";
  constexpr std::pair<std::string_view, std::string_view> kOthers[] = {
      {"\xD0\xCF\x11\xE0", kWorkbook},
      {{"ARROW1\0", 7}, "Arrow or Feather; give it to model.predict in Python"},
      {"\x93NUMPY", "one npy array; save named arrays with numpy.savez"},
      {"\x28\xB5\x2F\xFD", kCompressed},
      {"\xFD\x37zXZ", kCompressed},
      {"BZh91AY", kCompressed}};
  std::string_view found;
  for (const auto& [magic, kind] : kOthers) {
    if (start.starts_with(magic)) found = kind;
  }
  // A zip file starts with the name of its first member.
  if (start.starts_with("PK\3\4") && start.substr(0, 512).find(".npy") == std::string_view::npos)
    found = start.find(".xml") != std::string_view::npos ? kWorkbook : "a zip file; unpack it";
  FL_CHECK(found.empty(), "expected CSV, TSV, JSON Lines, JSON, TFRecord, npz or Parquet, found {}",
           found);
}

Format format_of_text(std::string_view start) {
  start = trimmed(start);
  FL_CHECK(!start.empty(), "expected rows or tensors, found nothing");
  if (start[0] != '{' && start[0] != '[') return Format::kCsv;
  const std::size_t line_end = std::min(start.find('\n'), start.size());
  const bool has_lines = trimmed(start.substr(0, line_end)).ends_with('}') &&
                         trimmed(start.substr(line_end)).starts_with('{');
  return has_lines ? Format::kJsonLines : Format::kJson;
}

}  // namespace

std::optional<Format> format_named(std::string_view name) {
  using enum Format;
  constexpr std::pair<std::string_view, Format> kNames[] = {
      {"csv", kCsv},         {"tsv", kTsv},           {"tab", kTsv},
      {"jsonl", kJsonLines}, {"ndjson", kJsonLines},  {"json", kJson},
      {"npz", kNpz},         {"tfrecord", kTfRecord}, {"tfrecords", kTfRecord},
      {"parquet", kParquet}, {"parq", kParquet},      {"pq", kParquet},
  };
  for (const auto& [known, format] : kNames) {
    if (equals_ignoring_case(name, known)) return format;
  }
  return std::nullopt;
}

std::optional<Format> format_of_path(std::string_view path) {
  const std::size_t dot = path.rfind('.');
  if (dot == std::string_view::npos) return std::nullopt;
  const std::string_view extension = path.substr(dot + 1);
  return equals_ignoring_case(extension, "gz") ? format_of_path(path.substr(0, dot))
                                               : format_named(extension);
}

bool starts_as_parquet(int descriptor) {
  std::array<char, kParquetStart.size()> start{};
  return pread(descriptor, start.data(), start.size(), 0) > 0 &&
         std::string_view(start.data(), start.size()) == kParquetStart;
}

bool starts_as_parquet(const std::string& path) {
  if (path == kStandardStream) return starts_as_parquet(STDIN_FILENO);
  const int descriptor = is_file(path) ? ::open(path.c_str(), O_RDONLY | O_CLOEXEC) : -1;
  if (descriptor < 0) return false;
  const bool has_start = starts_as_parquet(descriptor);
  close(descriptor);
  return has_start;
}

InputFile InputFile::open(const std::string& path, const ReadOptions& options) {
  const std::string name = name_of_input({path});
  try {
    Input input = Input::open(path);
    const std::string_view start = input.peek(kBytesJudged);
    if (!is_tfrecord(start)) expect_readable_kind(start);
    // The binary formats are sure of themselves, whatever the file is called.
    std::optional<Format> format = options.format;
    if (!format && is_tfrecord(start)) format = Format::kTfRecord;
    if (format != Format::kTfRecord && start.starts_with(kParquetStart)) format = Format::kParquet;
    if (!format && is_npz(start)) format = Format::kNpz;
    if (!format) format = format_of_path(path);
    const bool is_shard = options.paths.size() > 1;
    const bool is_binary =
        format == Format::kNpz || format == Format::kTfRecord || format == Format::kParquet;
    FL_CHECK(format != Format::kParquet || ParquetLibrary::is_set(),
             "found Parquet in a pipe or a compressed file; say --input-format parquet");
    if (is_binary && !(is_shard && start.empty())) return {name, *format, std::move(input)};

    std::string encoding = options.encoding.empty() ? "UTF-8" : options.encoding;
    input = as_text(std::move(input), encoding);
    // A shard may have no rows, and then has no header either.
    const std::string_view text = input.peek(kBytesJudged);
    if (is_shard && std::min(text.find_first_not_of(" \t\r\n,;\""), kBytesJudged) > text.size()) {
      input.skip(text.size());
      return {name, Format::kJsonLines, std::move(input), encoding};
    }
    if (!format || (format == Format::kJson && !options.format)) {
      const Format found = format_of_text(text);
      if (!format || found == Format::kJsonLines) format = found;
    }
    return {name, *format, std::move(input), encoding};
  } catch (const Error& error) {
    rethrow_at(error, name);
  }
}

void InputFile::expect_text(std::string_view text) const {
  // UTF-16 without a mark passes for UTF-8, but no file starts with a line that has NULs.
  const auto is_text = [](std::string_view part, std::int64_t number) {
    return is_utf8(part) && (number > 1 || part.find('\0') >= part.find('\n'));
  };
  if (is_text(text, line)) return;
  std::int64_t number = line;
  while (is_text(text.substr(0, text.find('\n')), number)) {
    text.remove_prefix(text.find('\n') + 1);
    ++number;
  }
  throw LineError(number,
                  "expected {} text, found other bytes; name the file's encoding with "
                  "--encoding, such as windows-1252, shift_jis or utf-16le",
                  encoding);
}

std::string_view InputFile::take(std::size_t size) {
  const std::string_view text = input.peek(size).substr(0, size);
  expect_text(text);
  for (auto i = text.find('\n'); i != std::string_view::npos; i = text.find('\n', i + 1)) ++line;
  input.skip(text.size());
  return text;
}

void InputFile::look_ahead(const std::function<void()>& read) {
  const std::int64_t first_line = line;
  input.mark();
  read();
  input.rewind();
  line = first_line;
}

}  // namespace fuseline::records
