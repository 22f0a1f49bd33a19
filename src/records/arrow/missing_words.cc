#include "records/arrow/missing_words.h"

#include "core/check.h"
#include "records/rows/numbers.h"
#include "records/text.h"

namespace fuseline::records {

bool MissingWords::is_missing(std::string_view text, const Field& field) {
  const std::string_view word = trimmed(text);
  if (!stands_for_no_number(word, DType::kInt64)) return false;
  const bool is_text = field.dtype == DType::kString;
  if (auto& role = is_text ? as_text_ : as_numbers_; !word.empty() && !role.contains(word))
    role.emplace(word, field.name);
  return !is_text && stands_for_no_number(word, field.dtype);
}

void MissingWords::add(MissingWords later) {
  as_text_.merge(later.as_text_);
  as_numbers_.merge(later.as_numbers_);
}

void MissingWords::expect_one_reading() const {
  for (const auto& [word, column] : as_text_) {
    const auto number = as_numbers_.find(word);
    FL_CHECK(number == as_numbers_.end(),
             "column '{}': {} may be a word, or may be missing as it is in the column '{}'; use "
             "nulls for what is missing",
             column, excerpt(word), number->second);
  }
}

}  // namespace fuseline::records
