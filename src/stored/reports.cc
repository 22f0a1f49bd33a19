#include "stored/reports.h"

#include "stored/message.h"

namespace fuseline::stored {
namespace {

struct NotesField {
  enum : std::uint32_t { kFusions = 1, kNearMiss };
};
struct FusionField {
  enum : std::uint32_t { kPass = 1, kOp, kScope, kReplaced, kInputs, kOutputs };
};
struct RoleField {
  enum : std::uint32_t { kRole = 1, kTensor };
};
struct MissField {
  enum : std::uint32_t { kPass = 1, kScope, kReason };
};
struct FeatureField {
  enum : std::uint32_t { kName = 1, kKind, kInSequence, kDType, kShape, kDefault, kRecord };
};

void add_roles(Message& fusion, std::uint32_t field, const std::vector<FusionPort>& ports) {
  for (const auto& [role, tensor] : ports) {
    fusion.item(field,
                Message().bytes(RoleField::kRole, role).bytes(RoleField::kTensor, tensor).take());
  }
}

std::vector<FusionPort> roles_in(std::string_view fusion, std::uint32_t field) {
  std::vector<FusionPort> ports;
  for (const std::string_view port : repeated_bytes(fusion, field)) {
    ports.push_back({field_text(port, RoleField::kRole), field_text(port, RoleField::kTensor)});
  }
  return ports;
}

template <typename Enum>
Enum enum_in(std::string_view message, std::uint32_t field, Enum last) {
  const std::int64_t number = field_number(message, field);
  expect_sound(number >= 0 && number <= static_cast<int>(last), "a feature is of kind {}", number);
  return static_cast<Enum>(number);
}

}  // namespace

std::string encode_notes(const ir::Notes& notes) {
  Message message;
  for (const Fusion& fusion : notes.fusions) {
    Message record;
    record.bytes(FusionField::kPass, fusion.pass_name)
        .bytes(FusionField::kOp, fusion.op)
        .bytes(FusionField::kScope, fusion.scope)
        .number(FusionField::kReplaced, fusion.replaced);
    add_roles(record, FusionField::kInputs, fusion.inputs);
    add_roles(record, FusionField::kOutputs, fusion.outputs);
    message.item(NotesField::kFusions, record.take());
  }
  if (const std::optional<NearMiss>& miss = notes.near_miss) {
    message.item(NotesField::kNearMiss, Message()
                                            .bytes(MissField::kPass, miss->pass_name)
                                            .bytes(MissField::kScope, miss->scope)
                                            .bytes(MissField::kReason, miss->reason)
                                            .take());
  }
  return message.take();
}

ir::Notes decode_notes(std::string_view message) {
  ir::Notes notes;
  for (const std::string_view record : repeated_bytes(message, NotesField::kFusions)) {
    notes.fusions.push_back({.pass_name = field_text(record, FusionField::kPass),
                             .op = field_text(record, FusionField::kOp),
                             .scope = field_text(record, FusionField::kScope),
                             .replaced = field_number(record, FusionField::kReplaced),
                             .inputs = roles_in(record, FusionField::kInputs),
                             .outputs = roles_in(record, FusionField::kOutputs)});
  }
  if (has_field(message, NotesField::kNearMiss)) {
    const std::string_view miss = field_bytes(message, NotesField::kNearMiss);
    notes.near_miss = {field_text(miss, MissField::kPass), field_text(miss, MissField::kScope),
                       field_text(miss, MissField::kReason)};
  }
  return notes;
}

std::string encode_feature(const FeatureSpec& feature, TensorWriter& tensors) {
  Message message;
  message.bytes(FeatureField::kName, feature.name)
      .number(FeatureField::kKind, static_cast<int>(feature.kind))
      .number(FeatureField::kInSequence, feature.in_sequence)
      .number(FeatureField::kDType, encode_dtype(feature.dtype))
      .bytes(FeatureField::kShape, encode_shape(feature.shape));
  if (feature.default_value.defined())
    message.item(FeatureField::kDefault, tensors.encode(feature.default_value));
  return message.number(FeatureField::kRecord, static_cast<int>(feature.record)).take();
}

FeatureSpec decode_feature(std::string_view message, TensorReader& tensors) {
  FeatureSpec feature{
      .name = field_text(message, FeatureField::kName),
      .kind = enum_in(message, FeatureField::kKind, FeatureSpec::Kind::kRagged),
      .in_sequence = field_flag(message, FeatureField::kInSequence),
      .dtype = decode_dtype(field_number(message, FeatureField::kDType)),
      .shape = decode_shape(field_bytes(message, FeatureField::kShape)),
      .record = enum_in(message, FeatureField::kRecord, RecordFormat::kExampleInExample)};
  const DType dtype = feature.dtype;
  expect_sound(dtype == DType::kString || dtype == DType::kInt64 || dtype == DType::kFloat32,
               "a feature is of {}", dtype);
  if (has_field(message, FeatureField::kDefault)) {
    feature.default_value = tensors.decode_dense(field_bytes(message, FeatureField::kDefault));
  }
  return feature;
}

}  // namespace fuseline::stored
