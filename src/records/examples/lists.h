#pragma once

#include <span>
#include <string>
#include <string_view>

#include "fuseline/signature.h"

namespace fuseline::records {

// Appends one record that holds a list of documents. They and the context are serialized Examples.
void append_list(RecordFormat format, std::string_view context,
                 std::span<const std::string_view> documents, std::string& out);

}  // namespace fuseline::records
