#pragma once

#include <string>
#include <string_view>

#include "ops/attrs.h"
#include "stored/tensors.h"

namespace fuseline::stored {

std::string encode_attribute(const ops::Attrs::Entry& attribute, TensorWriter& tensors);
ops::Attrs::Entry decode_attribute(std::string_view message, TensorReader& tensors);

}  // namespace fuseline::stored
