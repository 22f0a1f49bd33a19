#include "ops/protos/built_in_types.h"

#include <google/protobuf/descriptor.pb.h>

namespace fuseline::ops {

const google::protobuf::Descriptor* find_built_in_type(const std::string& name) {
  using google::protobuf::DescriptorPool;
  if (name.starts_with("google.protobuf.")) {
    return DescriptorPool::generated_pool()->FindMessageTypeByName(name);
  }
  // As generated classes, they would clash with the server's messages of the same names. The pool
  // is never destroyed, as a model may outlive this file's statics.
  static const DescriptorPool* const kPool = [] {
    static constexpr unsigned char kDescriptors[] = {
#include "built_in_descriptors.inc"
    };
    google::protobuf::FileDescriptorSet files;
    files.ParseFromArray(kDescriptors, sizeof(kDescriptors));
    auto* pool = new DescriptorPool();
    for (const auto& file : files.file()) pool->BuildFile(file);
    return pool;
  }();
  return kPool->FindMessageTypeByName(name);
}

}  // namespace fuseline::ops
