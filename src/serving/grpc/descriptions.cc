#include "serving/grpc/descriptions.h"

#include "base/tensor_proto.h"
#include "serving/grpc/messages.h"
#include "serving/grpc/replies.h"

namespace fuseline::serving {
namespace {

void describe(const std::vector<TensorSpec>& specs,
              google::protobuf::Map<std::string, tensorflow::TensorInfo>& infos) {
  for (const TensorSpec& spec : specs) {
    tensorflow::TensorInfo& info = infos[spec.key];
    info.set_name(spec.tensor_name);
    info.set_dtype(static_cast<tensorflow::DataType>(saved_dtype(spec.dtype).code));
    tensorflow::TensorShapeProto& shape = *info.mutable_tensor_shape();
    shape.set_unknown_rank(!spec.shape);
    if (!spec.shape) continue;
    for (const std::int64_t size : *spec.shape) shape.add_dim()->set_size(size);
  }
}

void describe(const Signature& signature, tensorflow::SignatureDef& definition) {
  describe(signature.inputs, *definition.mutable_inputs());
  describe(signature.outputs, *definition.mutable_outputs());
  definition.set_method_name(signature.method);
  for (const TensorSpec& input : signature.inputs) {
    if (!input.default_value.defined()) continue;
    (*definition.mutable_defaults())[input.key].ParseFromString(
        tensor_message(input.default_value));
  }
}

}  // namespace

std::string metadata_reply(const Servable& servable) {
  tfs::SignatureDefMap signatures;
  for (const Signature& signature : servable.signatures()) {
    describe(signature, (*signatures.mutable_signature_def())[signature.name]);
  }
  tfs::GetModelMetadataResponse reply;
  reply.mutable_model_spec()->set_name(std::string(servable.name()));
  reply.mutable_model_spec()->mutable_version()->set_value(servable.version());
  (*reply.mutable_metadata())["signature_def"].PackFrom(signatures);
  return reply.SerializeAsString();
}

std::string status_reply(std::span<const VersionStatus> versions) {
  tfs::GetModelStatusResponse reply;
  for (const VersionStatus& version : versions) {
    tfs::ModelVersionStatus& entry = *reply.add_model_version_status();
    entry.set_version(version.version);
    entry.set_state(static_cast<tfs::ModelVersionStatus::State>(version.state));
    entry.mutable_status()->set_error_code(
        static_cast<tfs::StatusProto::Code>(version.status.code));
    entry.mutable_status()->set_error_message(error_text(version.status.message));
  }
  return reply.SerializeAsString();
}

}  // namespace fuseline::serving
