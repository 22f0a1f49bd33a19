#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "records/examples/writer.h"
#include "records/rows/column.h"

namespace fuseline::records {

// Serializes the features of typed rows, a record for each row.
class RowSerializer {
 public:
  // Throws if the features of a list's documents disagree on how many there are, or if
  // the row has a kOtherFeature.
  void append(const Rows& rows, std::int64_t row, std::string& out);
  // Appends an Example of the fields of one kind.
  void append_example(const Rows& rows, std::int64_t row, Field::Kind kind, std::string& out);

 private:
  void append_documents(const Rows& rows, std::int64_t row, std::string& out);

  ExampleWriter writer_;
  std::vector<float> floats_;
  std::vector<std::string_view> strings_;
  std::vector<FeatureValues> steps_;
};

}  // namespace fuseline::records
