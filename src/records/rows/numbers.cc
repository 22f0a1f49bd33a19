#include "records/rows/numbers.h"

#include <algorithm>

#include "records/text.h"

namespace fuseline::records {

bool stands_for_no_number(std::string_view text, DType dtype) {
  if (text.empty()) return true;
  if (text[0] >= '0' && text[0] <= '9') return false;
  if (equals_ignoring_case(text, "nan")) return !is_floating(dtype);
  constexpr std::string_view kWords[] = {"na", "n/a", "#n/a", "<na>", "null", "none", "\\n"};
  return std::ranges::any_of(
      kWords, [&](std::string_view word) { return equals_ignoring_case(text, word); });
}

}  // namespace fuseline::records
