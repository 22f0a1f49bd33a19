#include "records/files/clues.h"

#include <algorithm>

#include "core/check.h"
#include "records/rows/numbers.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

const Clues::Clue* find_clue(const Clues& clues, std::string_view topic, bool is_assumed) {
  const auto found = std::ranges::find_if(clues.found, [&](const Clues::Clue& clue) {
    return clue.is_assumed == is_assumed && clue.topic == topic;
  });
  return found == clues.found.end() ? nullptr : &*found;
}

[[noreturn]] void refuse_both(const Clues::Clue& assumed, const Clues::Clue& against) {
  const bool is_mark = assumed.topic == "." || assumed.topic == ",";
  fail(ErrorCode::kInvalidArgument, "{}:{}: {} has two readings, as {} at {}:{} {}", assumed.file,
       assumed.line, excerpt(assumed.cell), excerpt(against.cell), against.file, against.line,
       is_mark ? "has the other decimal mark; say which is meant with --decimal-mark"
               : fmt::format("is a missing number; say --missing {} if text is missing too, or "
                             "--missing '' if it is a word",
                             excerpt(assumed.topic)));
}

}  // namespace

void Clues::add(std::string_view topic, bool is_assumed, std::string_view cell) {
  if (find_clue(*this, topic, is_assumed) == nullptr)
    found.push_back({std::string(topic), is_assumed, std::string(cell), line});
}

bool Clues::is_missing(std::string_view cell, DType dtype) {
  const bool is_text = dtype == DType::kString;
  cell = trimmed(cell);
  if (cell.empty()) return !is_text;
  if (missing != nullptr && std::ranges::count(*missing, cell) > 0) return true;
  if (!stands_for_no_number(cell, DType::kInt64)) return false;
  if (missing == nullptr) add(cell, is_text, cell);
  return !is_text && stands_for_no_number(cell, dtype);
}

void Clues::weigh(const Clues& later, const std::string& file) {
  for (Clue clue : later.found) {
    clue.file = file;
    if (const Clue* other = find_clue(*this, clue.topic, !clue.is_assumed))
      refuse_both(clue.is_assumed ? clue : *other, clue.is_assumed ? *other : clue);
    if (find_clue(*this, clue.topic, clue.is_assumed) == nullptr) found.push_back(std::move(clue));
  }
}

}  // namespace fuseline::records
