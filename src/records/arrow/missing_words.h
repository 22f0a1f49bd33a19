#pragma once

#include <map>
#include <string>
#include <string_view>

#include "records/rows/schema.h"

namespace fuseline::records {

// Words such as NA are missing where a number belongs, and are text elsewhere. A table that has one
// in both roles has two readings.
class MissingWords {
 public:
  // Whether a cell's text stands for no value. It notes the word's role.
  bool is_missing(std::string_view text, const Field& field);
  void add(MissingWords later);

  void expect_one_reading() const;

 private:
  // The first column that has each word.
  std::map<std::string, std::string, std::less<>> as_text_;
  std::map<std::string, std::string, std::less<>> as_numbers_;
};

}  // namespace fuseline::records
