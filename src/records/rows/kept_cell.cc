#include "records/rows/kept_cell.h"

#include "base/utf8.h"
#include "records/json_tensor_writer.h"

namespace fuseline::records {

KeptCell kept_cell(const Tensor& value) {
  if (value.dtype() == DType::kString && value.rank() == 0 &&
      is_utf8(value.item<std::string_view>())) {
    return {std::string(value.item<std::string_view>()), false};
  }
  return {json_tensor(value), true};
}

void write_kept(JsonWriter& json, const KeptCell& cell) {
  if (cell.is_json) {
    json.raw(cell.text);
  } else {
    json.string(cell.text);
  }
}

}  // namespace fuseline::records
