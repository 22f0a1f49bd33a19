#pragma once

#include "records/files/csv_syntax.h"
#include "records/files/row_source.h"

namespace fuseline::records {

inline constexpr std::size_t kLongestName = 256;

struct CsvHeader {
  std::vector<std::string> names{};
  CsvSyntax syntax{};
  std::int64_t line = 1;
};

// Skips to the end of the header. Of the first lines, split at each likely delimiter, that is the
// one that names most of the model's fields; so a title above it does no harm.
CsvHeader read_csv_header(Opening& opening);

}  // namespace fuseline::records
