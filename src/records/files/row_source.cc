#include "records/files/row_source.h"

#include "records/text.h"

namespace fuseline::records {

std::vector<std::size_t> kept_columns(const ReadOptions& options,
                                      std::span<const std::string> columns) {
  std::vector<std::size_t> places;
  for (const std::string& name : options.keep) {
    const std::optional<std::size_t> place = find_name(columns, name);
    FL_CHECK(place, "no column {} to {}; there are {}", excerpt(name),
             name == options.stream_column ? "stream by" : "keep", listed(columns));
    places.push_back(*place);
  }
  return places;
}

std::vector<std::string> sample_of(InputFile& file, Splitter next) {
  constexpr std::size_t kMostRecords = 1000;
  constexpr std::size_t kMostBytes = 1 << 22;
  std::vector<std::string> sample;
  file.look_ahead([&] {
    try {
      for (std::size_t bytes = 0; sample.size() < kMostRecords && bytes < kMostBytes;) {
        const std::optional<Record> record = next();
        if (!record) break;
        bytes += sample.emplace_back(record->bytes).size();
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it comes again in its turn.
    }
  });
  return sample;
}

std::size_t find_line_end(Input& input, std::size_t from) {
  for (;;) {
    const std::string_view ahead = input.peek(from + 1);
    if (ahead.size() <= from) return ahead.size();
    const std::size_t end = ahead.find('\n', from);
    if (end != std::string_view::npos) return end;
    from = ahead.size();
    FL_CHECK(from <= kMostRowBytes, "a row may have {} MiB, but this one goes on",
             kMostRowBytes >> 20U);
  }
}

}  // namespace fuseline::records
