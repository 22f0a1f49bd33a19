#pragma once

#include <vector>

#include "records/files/input.h"

// Records and cells of delimited text, after RFC 4180. A quote is special only where a cell starts.
namespace fuseline::records {

struct CsvSyntax {
  static constexpr char kNoDelimiter = '\n';  // For a file of one column.

  char delimiter = ',';
  bool is_padded = false;       // Spaces around a cell are not part of it.
  bool escapes_quotes = false;  // As \", which is Spark's way, and not as "".
  std::size_t width = 0;        // The cells of the header, once that is known.
};

// The size of the next record, without its LF. A quote that is not
// closed as it should be ends the record with that line, so that it spoils no other.
std::size_t csv_record_size(Input& input, const CsvSyntax& syntax);

// The cells of one record at a time.
class CsvCells {
 public:
  // False if a quote is not closed as it should be. The cells before it are there.
  bool split(std::string_view record, const CsvSyntax& syntax);

  // Valid while the record is, and until the next split.
  const std::vector<std::string_view>& cells() const { return cells_; }
  bool are_blank() const;

 private:
  std::string_view unescaped(std::string_view quoted, const CsvSyntax& syntax);

  std::vector<std::string_view> cells_;
  std::string storage_;
  bool has_crlf_ = false;
};

}  // namespace fuseline::records
