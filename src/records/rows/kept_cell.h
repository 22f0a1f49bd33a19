#pragma once

#include <string>

#include "base/json_writer.h"
#include "fuseline/tensor.h"

namespace fuseline::records {

// A cell that is carried from the input to the output.
struct KeptCell {
  std::string text = "null";
  bool is_json = true;  // Or else it is plain text.

  bool is_missing() const { return is_json && text == "null"; }
};

KeptCell kept_cell(const Tensor& value);

void write_kept(JsonWriter& json, const KeptCell& cell);

}  // namespace fuseline::records
