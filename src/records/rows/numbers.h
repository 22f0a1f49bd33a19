#pragma once

#include <string_view>

#include "fuseline/dtype.h"

namespace fuseline::records {

// Whether the text is what R, SQL or a spreadsheet writes for no number, such as NA.
bool stands_for_no_number(std::string_view text, DType dtype);

}  // namespace fuseline::records
