#pragma once

#include <map>

#include "fuseline/dtype.h"
#include "records/files/read_options.h"

namespace fuseline::records {

// Some cells are read in the usual way, though they have another: NA as text, and 1.250 with a
// decimal point. Any other cell of the run, however far off, may show that the data has that other
// way. These are the first cells of either kind, by the word or the mark.
struct Clues {
  struct Clue {
    std::string cell;
    std::string place;
  };

  void add(std::string_view topic, bool is_assumed, std::string_view cell);
  // Whether the text stands for no value in a column of this dtype.
  bool is_missing(std::string_view cell, DType dtype);
  // Adds those of the next rows. Throws, naming both cells, if one speaks against another.
  void weigh(const Clues& later);

  const ReadOptions* options;
  std::string_view file{};  // With the line, the row that is being read.
  std::int64_t line = 0;
  char last_mark = '\0';  // That a column has shown, to spare most numbers a search.
  std::map<std::string, Clue, std::less<>> assumed{};
  std::map<std::string, Clue, std::less<>> against{};
};

}  // namespace fuseline::records
