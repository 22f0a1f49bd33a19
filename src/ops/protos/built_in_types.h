#pragma once

#include <google/protobuf/descriptor.h>

#include <string>

namespace fuseline::ops {

// Those of TensorFlow's own messages that carry data, and protobuf's well-known types. Null for any
// other name.
const google::protobuf::Descriptor* find_built_in_type(const std::string& name);

}  // namespace fuseline::ops
