#pragma once

#include "records/files/clues.h"

// Numbers as people write them: 1,234.5 and 1.234,5 and 1 234,5.
namespace fuseline::records {

// How one column writes its numbers.
struct NumberStyle {
  enum class Basis : std::uint8_t {
    kNone,
    kOtherColumns,
    kSeen,    // In a number of its own that can be read in only one way.
    kStated,  // By the user.
  };

  char decimal_mark = '.';
  Basis basis = Basis::kNone;
};

// The decimal mark that this number must have been written with, or NUL if it does not show.
char decimal_mark_shown_by(std::string_view number);

// The number as a program writes it, perhaps in `storage`. Other text comes back as it is. Throws
// for a number that could mean two things, or that goes against the style.
std::string_view plain_number(std::string_view text, const NumberStyle& style, Clues& clues,
                              std::string& storage);

}  // namespace fuseline::records
