#pragma once

#include <string>

#include "records/files/input.h"

namespace fuseline::records {

// As UTF-8 with LF or CRLF for line ends, from `encoding`, which a byte-order mark replaces. What
// cannot be decoded comes as a byte that is not UTF-8.
Input as_text(Input input, std::string& encoding);

bool is_known_encoding(const std::string& encoding);

}  // namespace fuseline::records
