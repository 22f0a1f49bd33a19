#include "serving/grpc/reflection.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <vector>

#include "serving/grpc/messages.h"
#include "serving/grpc/protos/reflection.pb.h"
#include "serving/grpc/replies.h"
#include "serving/status.h"

namespace fuseline::serving {
namespace {

namespace pb = google::protobuf;
using Question = grpc::reflection::v1::ServerReflectionRequest;
using Response = grpc::reflection::v1::ServerReflectionResponse;

constexpr const char* kServices[] = {"grpc.health.v1.Health", "grpc.reflection.v1.ServerReflection",
                                     "grpc.reflection.v1alpha.ServerReflection",
                                     "tensorflow.serving.ModelService",
                                     "tensorflow.serving.PredictionService"};

// The file comes first, and then all that it imports, however indirectly.
void add_files(Response& answer, const pb::FileDescriptor* wanted, const std::string& name) {
  if (wanted == nullptr) refuse(Code::kNotFound, "there is no file or symbol {}", name);
  std::vector<const pb::FileDescriptor*> files = {wanted};
  for (std::size_t next = 0; next < files.size(); ++next) {
    const pb::FileDescriptor& file = *files[next];
    pb::FileDescriptorProto proto;
    file.CopyTo(&proto);
    file.CopyJsonNameTo(&proto);
    answer.mutable_file_descriptor_response()->add_file_descriptor_proto(proto.SerializeAsString());
    for (int i = 0; i < file.dependency_count(); ++i) {
      if (std::ranges::count(files, file.dependency(i)) == 0) files.push_back(file.dependency(i));
    }
  }
}

void fill_answer(Response& answer, const Question& question) {
  const pb::DescriptorPool& pool = *pb::DescriptorPool::generated_pool();
  switch (question.message_request_case()) {
    case Question::kFileByFilename: {
      const std::string& name = question.file_by_filename();
      return add_files(answer, pool.FindFileByName(name), name);
    }
    case Question::kFileContainingSymbol: {
      const std::string& name = question.file_containing_symbol();
      return add_files(answer, pool.FindFileContainingSymbol(name), name);
    }
    case Question::kFileContainingExtension: refuse(Code::kNotFound, "no message has extensions");
    case Question::kAllExtensionNumbersOfType: {
      const std::string& name = question.all_extension_numbers_of_type();
      if (pool.FindMessageTypeByName(name) == nullptr) {
        refuse(Code::kNotFound, "there is no message {}", name);
      }
      return answer.mutable_all_extension_numbers_response()->set_base_type_name(name);
    }
    case Question::kListServices:
      for (const char* name : kServices) {
        answer.mutable_list_services_response()->add_service()->set_name(name);
      }
      return;
    default: refuse(Code::kInvalidArgument, "expected a message_request, but found none");
  }
}

}  // namespace

std::string answer_reflection(std::string_view serialized_request) {
  Response answer;
  const Status status = status_of([&] {
    *answer.mutable_original_request() =
        parse_message<Question>(serialized_request, kLongestQuestion);
    answer.set_valid_host(answer.original_request().host());
    fill_answer(answer, answer.original_request());
  });
  if (!status.ok()) {
    answer.mutable_error_response()->set_error_code(static_cast<int>(status.code));
    answer.mutable_error_response()->set_error_message(error_text(status.message));
  }
  return answer.SerializeAsString();
}

}  // namespace fuseline::serving
