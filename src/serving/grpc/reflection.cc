#include "serving/grpc/reflection.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <protozero/pbf_writer.hpp>
#include <vector>

#include "base/wire.h"
#include "core/check.h"
#include "serving/grpc/replies.h"
#include "serving/status.h"

namespace fuseline::serving {
namespace {

namespace pb = google::protobuf;
using protozero::pbf_writer;

// Replies repeat their request, and no name is nearly so long.
constexpr std::size_t kLongestQuestion = 16 << 10;

enum QuestionField : std::uint32_t {
  kHost = 1,
  kFileByName = 3,
  kFileBySymbol,
  kFileByExtension,
  kExtensionNumbers,
  kListServices
};
enum AnswerField : std::uint32_t {
  kValidHost = 1,
  kOriginalRequest,
  kFiles = 4,
  kExtensions,
  kServices,
  kErrorResponse
};

// The files in protos/, and all that they import.
class Descriptors {
 public:
  Descriptors() {
    static constexpr char kSerialized[] = {
#include "grpc_descriptors.inc"
    };
    pb::FileDescriptorSet set;
    set.ParseFromArray(kSerialized, sizeof kSerialized);
    for (const pb::FileDescriptorProto& proto : set.file()) {
      const pb::FileDescriptor* file = pool_.BuildFile(proto);
      for (int i = 0; i < file->service_count(); ++i) services_.push_back(file->service(i));
    }
  }

  const pb::DescriptorPool& pool() const { return pool_; }
  const std::vector<const pb::ServiceDescriptor*>& services() const { return services_; }

 private:
  pb::DescriptorPool pool_;
  std::vector<const pb::ServiceDescriptor*> services_;
};

// The file comes first, and then all that it imports, however indirectly.
void add_files(pbf_writer& reply, const pb::FileDescriptor* wanted, const std::string& name) {
  if (wanted == nullptr) refuse(Code::kNotFound, "there is no file or symbol {}", name);
  pbf_writer response(reply, kFiles);
  std::vector<const pb::FileDescriptor*> files = {wanted};
  for (std::size_t next = 0; next < files.size(); ++next) {
    const pb::FileDescriptor& file = *files[next];
    pb::FileDescriptorProto proto;
    file.CopyTo(&proto);
    response.add_bytes(1, proto.SerializeAsString());
    for (int i = 0; i < file.dependency_count(); ++i) {
      if (std::ranges::count(files, file.dependency(i)) == 0) files.push_back(file.dependency(i));
    }
  }
}

void add_answer(pbf_writer& reply, const WireField& question) {
  static const Descriptors descriptors;
  const pb::DescriptorPool& pool = descriptors.pool();
  const std::string name(question.bytes);
  switch (question.number) {
    case kFileByName: return add_files(reply, pool.FindFileByName(name), name);
    case kFileBySymbol: return add_files(reply, pool.FindFileContainingSymbol(name), name);
    case kFileByExtension: refuse(Code::kNotFound, "no message has extensions");
    case kExtensionNumbers:
      if (pool.FindMessageTypeByName(name) == nullptr) {
        refuse(Code::kNotFound, "there is no message {}", name);
      }
      return pbf_writer(reply, kExtensions).add_string(1, name);
    case kListServices: {
      pbf_writer list(reply, kServices);
      for (const pb::ServiceDescriptor* service : descriptors.services()) {
        pbf_writer(list, 1).add_string(1, service->full_name());
      }
      return;
    }
    default: refuse(Code::kInvalidArgument, "expected a message_request, but found none");
  }
}

}  // namespace

std::string answer_reflection(std::string_view serialized_request) {
  std::string bytes;
  pbf_writer reply(bytes);
  const Status status = status_of([&] {
    FL_CHECK(serialized_request.size() <= kLongestQuestion,
             "expected a request of at most {} bytes, but found {}", kLongestQuestion,
             serialized_request.size());
    WireField question;
    std::string host;
    for (const WireField& field : WireFields(serialized_request)) {
      if (field.number == kHost) host = field.bytes;
      if (field.number >= kFileByName && field.number <= kListServices) question = field;
    }
    reply.add_string(kValidHost, host);
    reply.add_bytes(kOriginalRequest, std::string(serialized_request));
    add_answer(reply, question);
  });
  if (!status.ok()) {
    // The wire reader speaks of damaged files.
    const Code code = status.code == Code::kDataLoss ? Code::kInvalidArgument : status.code;
    pbf_writer error(reply, kErrorResponse);
    error.add_int32(1, static_cast<int>(code));
    error.add_string(2, error_text(status.message));
  }
  return bytes;
}

}  // namespace fuseline::serving
