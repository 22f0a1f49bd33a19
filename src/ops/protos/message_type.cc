#include "ops/protos/message_type.h"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <memory>
#include <unordered_set>
#include <vector>

#include "core/check.h"
#include "ops/protos/built_in_types.h"
#include "ops/strings/text.h"

namespace fuseline::ops {
namespace {

namespace pb = google::protobuf;

constexpr std::string_view kInlineSource = "bytes://";
// Descriptors take some tens of times their size in memory. Real ones have a few kilobytes.
constexpr std::size_t kLongestDescriptors = 4 << 20;
constexpr int kDeepestText = 100;

// The library would otherwise print its complaints.
class FirstComplaint : public pb::DescriptorPool::ErrorCollector, public pb::io::ErrorCollector {
 public:
  void AddError(const std::string& /*file*/, const std::string& element,
                const pb::Message* /*descriptor*/, ErrorLocation /*location*/,
                const std::string& message) override {
    if (text.empty()) text = fmt::format("{}: {}", element, message);
  }
  void AddError(int line, int column, const std::string& message) override {
    if (text.empty()) text = fmt::format("line {}, column {}: {}", line + 1, column + 1, message);
  }

  std::string text;
};

void add_files(pb::DescriptorPool& pool, std::string_view descriptor_set) {
  if (descriptor_set.size() > kLongestDescriptors) {
    fail(ErrorCode::kResourceExhausted, "descriptor_source may have {} bytes, but this has {}",
         kLongestDescriptors, descriptor_set.size());
  }
  pb::FileDescriptorSet files;
  FL_CHECK(
      files.ParsePartialFromArray(descriptor_set.data(), static_cast<int>(descriptor_set.size())),
      "expected a FileDescriptorSet after bytes:// in descriptor_source, found malformed bytes");
  for (const pb::FileDescriptorProto& file : files.file()) {
    FirstComplaint complaint;
    FL_CHECK(pool.BuildFileCollectingErrors(file, &complaint) != nullptr,
             "descriptor_source has a bad file {}: {}", ops::quoted(file.name()),
             ops::quoted(complaint.text));
  }
}

const pb::Descriptor* find_type(std::string_view source, const std::string& name,
                                pb::DescriptorPool& pool) {
  constexpr std::string_view kAdvice =
      R"(export the model with descriptor_source=b"bytes://" + a serialized FileDescriptorSet)";
  if (source.starts_with(kInlineSource)) {
    add_files(pool, source.substr(kInlineSource.size()));
    const pb::Descriptor* type = pool.FindMessageTypeByName(name);
    FL_CHECK(type != nullptr, "descriptor_source has no message type {}", ops::quoted(name));
    return type;
  }
  if (!source.empty() && source != "local://") {
    fail(ErrorCode::kUnimplemented, "descriptor_source is the file {}, which is not read; {}",
         ops::quoted(source), kAdvice);
  }
  const pb::Descriptor* type = find_built_in_type(name);
  if (type == nullptr) {
    fail(ErrorCode::kUnimplemented, "the message type {} is not built in; {}", ops::quoted(name),
         kAdvice);
  }
  return type;
}

std::size_t largest_message_in(const pb::Descriptor* outermost) {
  constexpr std::size_t kBytesPerField = 32;
  int most_fields = 0;
  std::unordered_set<const pb::Descriptor*> seen{outermost};
  for (std::vector pending{outermost}; !pending.empty();) {
    const pb::Descriptor* type = pending.back();
    pending.pop_back();
    most_fields = std::max(most_fields, type->field_count());
    std::vector<const pb::FieldDescriptor*> fields;
    type->file()->pool()->FindAllExtensions(type, &fields);
    for (int i = 0; i < type->field_count(); ++i) fields.push_back(type->field(i));
    for (const pb::FieldDescriptor* field : fields) {
      const pb::Descriptor* inner = field->message_type();
      if (inner != nullptr && seen.insert(inner).second) pending.push_back(inner);
    }
  }
  return (most_fields + 2) * kBytesPerField;
}

void parse_text(std::string_view text, pb::Message& message) {
  FirstComplaint complaint;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&complaint);
  parser.SetRecursionLimit(kDeepestText);
  pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  FL_CHECK(parser.Parse(&stream, &message), "expected a {} in text form: {}", message.GetTypeName(),
           ops::quoted(complaint.text));
}

}  // namespace

MessageType::MessageType(std::string_view source, const std::string& name)
    : descriptor_(find_type(source, name, own_types_)),
      largest_message_(largest_message_in(descriptor_)) {}

const pb::FieldDescriptor& MessageType::field(const std::string& name) const {
  const pb::FieldDescriptor* found = descriptor_->FindFieldByName(name);
  if (found == nullptr) found = descriptor_->file()->pool()->FindExtensionByName(name);
  FL_CHECK(found != nullptr && found->containing_type() == descriptor_, "{} has no field {}",
           descriptor_->full_name(), ops::quoted(name));
  return *found;
}

std::string_view MessageType::rewritten(std::string_view message, Format format,
                                        Context& context) const {
  // The library's memory is not counted, and any two bytes may stand for a message.
  context.expect_room(std::ssize(message) / 2, largest_message_);
  const std::unique_ptr<pb::Message> parsed(factory_.GetPrototype(descriptor_)->New());
  if (format == Format::kText) {
    parse_text(message, *parsed);
  } else {
    FL_CHECK(parsed->ParsePartialFromArray(message.data(), static_cast<int>(message.size())),
             "expected a serialized {}, found malformed bytes", descriptor_->full_name());
    FL_CHECK(parsed->IsInitialized(), "a required field of {} is missing",
             descriptor_->full_name());
  }
  std::string bytes;
  {
    pb::io::StringOutputStream stream(&bytes);
    pb::io::CodedOutputStream out(&stream);
    out.SetSerializationDeterministic(true);  // Or the order of a map would vary between calls.
    FL_CHECK(parsed->SerializePartialToCodedStream(&out), "expected a message of under 2 GiB");
  }
  return context.store_text(bytes);
}

}  // namespace fuseline::ops
