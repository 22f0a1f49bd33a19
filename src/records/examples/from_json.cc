#include "records/examples/from_json.h"

namespace fuseline::records {

std::string JsonExamples::serialize(std::string_view object) {
  rows_.resize(0);
  cells_.add_row(object, rows_);
  std::string record;
  serializer_.append(rows_, 0, record);
  return record;
}

}  // namespace fuseline::records
