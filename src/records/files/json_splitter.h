#pragma once

#include "records/files/row_source.h"

namespace fuseline::records {

// Cuts JSON into the objects that are its rows, without parsing them. They may be one to a line,
// one after another however they are indented, the items of an array, or those of "instances".
class JsonSplitter {
 public:
  JsonSplitter(InputFile& file, bool may_be_request);

  // Of JSON, before the first record is taken: the text of the file's only object, if that is all
  // it has.
  std::optional<std::string_view> sole_object();

  std::optional<Record> operator()();

 private:
  enum class Layout : std::uint8_t { kLines, kObjects, kArray, kEnded };

  // The first byte that is not white space, or NUL at the end.
  char skip_space();
  std::size_t value_size(std::size_t most_bytes, std::string_view what);
  std::optional<Record> next_line();
  void end_array();

  InputFile* file_;
  Input* input_;
  Layout layout_ = Layout::kObjects;
  bool is_in_request_ = false;
};

}  // namespace fuseline::records
