#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fuseline/dtype.h"

namespace fuseline::records {

// Some cells are read in the usual way, though they have another: NA as text, and 1.250 with a
// decimal point. Any other cell of the run, however far off, may show that the data has that other
// way. These are the first cells of either kind.
struct Clues {
  struct Clue {
    std::string topic;  // The word, or the mark.
    bool is_assumed;    // Or else it speaks against assuming so.
    std::string cell;
    std::int64_t line;
    std::string file{};
  };

  void add(std::string_view topic, bool is_assumed, std::string_view cell);
  // Whether the text stands for no value in a column of this dtype.
  bool is_missing(std::string_view cell, DType dtype);
  // Adds those of the next rows. Throws, naming both cells, if one speaks against another.
  void weigh(const Clues& later, const std::string& file);

  const std::vector<std::string>* missing = nullptr;  // The words for no value, if they are stated.
  std::int64_t line = 0;  // Of the row that is being read.
  std::vector<Clue> found{};
};

}  // namespace fuseline::records
