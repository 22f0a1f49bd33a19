#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fuseline::records {

enum class Format : std::uint8_t { kCsv, kTsv, kJsonLines, kJson, kTfRecord, kNpz, kParquet };

// What becomes of a line that may or may not be a row.
enum class Treatment : std::uint8_t { kStop, kSkip, kScore };

// Which files to read, and whatever their contents cannot say.
struct ReadOptions {
  std::vector<std::string> paths;  // "-" is standard input.
  std::optional<Format> format{};  // The default follows the extension, or else the contents.
  std::string encoding{};          // As iconv names it.
  std::optional<std::int64_t> header_line{};
  std::optional<char> decimal_mark{};
  std::string list_separator{};
  std::optional<std::vector<std::string>> missing{};  // Words for no value, also among text.
  Treatment empty_rows = Treatment::kStop;
  Treatment repeated_headers = Treatment::kStop;
  std::vector<std::string> keep{};  // Columns to carry through.
  bool keeps_types = false;         // Those of Parquet go to Parquet, and not by way of text.
  // For a model that writes state, the column whose values tell its streams apart.
  std::optional<std::string> stream_column{};
  // Told of what is not read, such as a title.
  std::function<void(std::string_view note)> on_note{};
};

}  // namespace fuseline::records
