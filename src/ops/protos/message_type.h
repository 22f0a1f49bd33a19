#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/dynamic_message.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "core/context.h"

namespace fuseline::ops {

// A type of protocol buffer that a graph names. Any thread may use it.
class MessageType {
 public:
  enum class Format : std::uint8_t { kBinary, kText };

  // `source` is "bytes://" and a FileDescriptorSet, or "local://" for the types that are built in.
  // TensorFlow takes any other for a file, which a model may not name here.
  MessageType(std::string_view source, const std::string& name);

  // By its name, or an extension by its full name. Throws if there is none.
  const google::protobuf::FieldDescriptor& field(const std::string& name) const;

  // A message, as the protobuf library writes it in binary after reading it. It lives in `context`.
  std::string_view rewritten(std::string_view message, Format format, Context& context) const;

 private:
  google::protobuf::DescriptorPool own_types_;
  const google::protobuf::Descriptor* descriptor_;
  mutable google::protobuf::DynamicMessageFactory factory_;
  std::size_t largest_message_;  // In memory, of this type and all that it may hold.
};

}  // namespace fuseline::ops
