#include "records/files/clues.h"

#include <algorithm>

#include "core/check.h"
#include "records/rows/numbers.h"
#include "records/text.h"

namespace fuseline::records {

void Clues::add(std::string_view topic, bool is_assumed, std::string_view cell) {
  if (auto& side = is_assumed ? assumed : against; !side.contains(topic))
    side.emplace(topic, Clue{excerpt(cell), fmt::format("{}:{}", file, line)});
}

bool Clues::is_missing(std::string_view cell, DType dtype) {
  const bool is_text = dtype == DType::kString;
  cell = trimmed(cell);
  if (cell.empty()) return !is_text;
  if (options->missing && std::ranges::count(*options->missing, cell) > 0) return true;
  if (!stands_for_no_number(cell, DType::kInt64)) return false;
  if (!options->missing) add(cell, is_text, cell);
  return !is_text && stands_for_no_number(cell, dtype);
}

void Clues::weigh(const Clues& later) {
  assumed.insert(later.assumed.begin(), later.assumed.end());
  against.insert(later.against.begin(), later.against.end());
  for (const auto& [topic, clue] : assumed) {
    const auto other = against.find(topic);
    FL_CHECK(other == against.end(), "{}: {} has two readings, as {} at {} {}", clue.place,
             clue.cell, other->second.cell, other->second.place,
             topic == "." || topic == ","
                 ? "has the other decimal mark; say which is meant with --decimal-mark"
                 : "is a missing number; say --missing " + clue.cell +
                       " if text is missing too, or --missing '' if it is a word");
  }
}

}  // namespace fuseline::records
