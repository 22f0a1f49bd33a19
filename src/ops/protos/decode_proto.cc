#include "ops/protos/decode_proto.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "core/tensor_values.h"
#include "ops/axis_map.h"
#include "ops/inference.h"
#include "ops/protos/message_type.h"
#include "ops/registry.h"
#include "ops/strings/text.h"

namespace fuseline::ops {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::io::CodedInputStream;
using Wire = google::protobuf::internal::WireFormatLite;

// One value as it lies in a message: a number's bits, or some bytes.
struct WireValue {
  std::uint64_t bits = 0;
  std::string_view bytes{};
  bool is_packed = false;
};

// In the field's own dtype.
Tensor default_of(const FieldDescriptor& field) {
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32: return Tensor::scalar(field.default_value_int32());
    case FieldDescriptor::CPPTYPE_INT64: return Tensor::scalar(field.default_value_int64());
    case FieldDescriptor::CPPTYPE_UINT32: return Tensor::scalar(field.default_value_uint32());
    case FieldDescriptor::CPPTYPE_UINT64: return Tensor::scalar(field.default_value_uint64());
    case FieldDescriptor::CPPTYPE_DOUBLE: return Tensor::scalar(field.default_value_double());
    case FieldDescriptor::CPPTYPE_FLOAT: return Tensor::scalar(field.default_value_float());
    case FieldDescriptor::CPPTYPE_BOOL: return Tensor::scalar(field.default_value_bool());
    case FieldDescriptor::CPPTYPE_ENUM: return Tensor::scalar(field.default_value_enum()->number());
    case FieldDescriptor::CPPTYPE_STRING:
      return Tensor::scalar<std::string_view>(field.default_value_string());
    default: return Tensor::scalar<std::string_view>("");
  }
}

// A number of 32 bits may also be read as one of 64.
Tensor default_as(DType dtype, const FieldDescriptor& field) {
  Tensor own = default_of(field);
  if (own.dtype() == dtype) return own;
  const auto widens = [&](DType from, DType to) { return own.dtype() == from && dtype == to; };
  FL_CHECK((widens(DType::kInt32, DType::kInt64) && field.enum_type() == nullptr) ||
               widens(DType::kUInt32, DType::kUInt64) || widens(DType::kFloat32, DType::kFloat64),
           "the field {} is of type {}, and cannot be read as {}", field.full_name(),
           field.type_name(), dtype);
  return from_doubles(dtype, {}, to_doubles(own));
}

template <typename Narrow, typename Wide>
void store_as(Narrow value, DType dtype, std::byte* place) {
  const Wide wide = value;
  if (size_of(dtype) == sizeof(Narrow)) {
    std::memcpy(place, &value, sizeof(Narrow));
  } else {
    std::memcpy(place, &wide, sizeof(Wide));
  }
}

void store(const WireValue& value, const DecodeProto::Field& field, std::byte* place) {
  const DType dtype = field.default_value.dtype();
  const auto low = static_cast<std::uint32_t>(value.bits);
  switch (field.type) {
    case Wire::TYPE_FLOAT: return store_as<float, double>(std::bit_cast<float>(low), dtype, place);
    case Wire::TYPE_INT32:
      // TensorFlow drops the sign of a packed one that it widens.
      if (value.is_packed) return store_as<std::uint32_t, std::uint64_t>(low, dtype, place);
      [[fallthrough]];
    case Wire::TYPE_SFIXED32:
    case Wire::TYPE_ENUM:
      return store_as<std::int32_t, std::int64_t>(static_cast<std::int32_t>(low), dtype, place);
    case Wire::TYPE_SINT32:
      return store_as<std::int32_t, std::int64_t>(Wire::ZigZagDecode32(low), dtype, place);
    case Wire::TYPE_UINT32:
    case Wire::TYPE_FIXED32: return store_as<std::uint32_t, std::uint64_t>(low, dtype, place);
    case Wire::TYPE_SINT64:
      return store_as<std::int64_t, std::int64_t>(Wire::ZigZagDecode64(value.bits), dtype, place);
    case Wire::TYPE_BOOL: return store_as<bool, bool>(value.bits != 0, dtype, place);
    case Wire::TYPE_STRING:
    case Wire::TYPE_BYTES:
    case Wire::TYPE_MESSAGE:
    case Wire::TYPE_GROUP:
      return store_as<std::string_view, std::string_view>(value.bytes, dtype, place);
    default: return store_as<std::uint64_t, std::uint64_t>(value.bits, dtype, place);
  }
}

bool read_number(CodedInputStream& input, Wire::WireType wire_type, std::uint64_t& bits) {
  if (wire_type == Wire::WIRETYPE_VARINT) return input.ReadVarint64(&bits);
  if (wire_type == Wire::WIRETYPE_FIXED64) return input.ReadLittleEndian64(&bits);
  std::uint32_t low = 0;
  const bool is_read = input.ReadLittleEndian32(&low);
  bits = low;
  return is_read;
}

bool read_delimited(CodedInputStream& input, std::string_view message, std::string_view& bytes) {
  int size = 0;
  if (!input.ReadVarintSizeAsInt(&size) || !input.Skip(size)) return false;
  bytes = message.substr(input.CurrentPosition() - size, size);
  return true;
}

CodedInputStream stream_of(std::string_view bytes) {
  return CodedInputStream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                          static_cast<int>(bytes.size()));
}

// Reads what follows a tag of this field, which began at `start`. Returns false if it is malformed.
template <typename Emit>
bool read_field(CodedInputStream& input, std::string_view message, int start, std::uint32_t tag,
                const DecodeProto::Field& field, const Emit& emit) {
  const Wire::WireType found = Wire::GetTagWireType(tag);
  const Wire::WireType wanted =
      Wire::WireTypeForFieldType(static_cast<Wire::FieldType>(field.type));
  WireValue value;
  if (found == Wire::WIRETYPE_LENGTH_DELIMITED) {
    if (!read_delimited(input, message, value.bytes)) return false;
    if (wanted == Wire::WIRETYPE_START_GROUP) return value.bytes.empty();
    value.is_packed = wanted != found;
    for (CodedInputStream packed = stream_of(value.bytes); value.is_packed; emit(value)) {
      if (packed.CurrentPosition() == std::ssize(value.bytes)) return true;
      if (!read_number(packed, wanted, value.bits)) return false;
    }
  } else if (found != wanted) {
    return Wire::SkipField(&input, tag);
  } else if (found == Wire::WIRETYPE_START_GROUP) {
    if (!Wire::SkipField(&input, tag)) return false;
    value.bytes = message.substr(start, input.CurrentPosition() - start);
  } else if (!read_number(input, wanted, value.bits)) {
    return false;
  }
  emit(value);
  return true;
}

Shape with_last_axis(Shape shape, std::int64_t size) {
  shape.push_back(size);
  return shape;
}

}  // namespace

DecodeProto::DecodeProto(AttrReader& attrs) : type_name_(attrs.get<std::string>("message_type")) {
  const auto names = attrs.get<Strings>("field_names", {});
  const auto dtypes = attrs.get<DTypes>("output_types", {});
  const auto format = attrs.get<std::string>("message_format", "binary");
  const bool sanitizes = attrs.get<bool>("sanitize", false);
  FL_CHECK(names.size() == dtypes.size(), "expected an output type for each of {} fields, found {}",
           names.size(), dtypes.size());
  FL_CHECK(format == "binary" || format == "text",
           "expected the message_format binary or text, found {}", ops::quoted(format));
  reads_text_ = format == "text";

  auto type = std::make_unique<const MessageType>(
      attrs.get<std::string>("descriptor_source", "local://"), type_name_);
  for (int i = 0; i < std::ssize(names); ++i) {
    const FieldDescriptor& field = type->field(names[i]);
    fields_.push_back(
        {field.number(), field.type(), field.is_repeated(), default_as(dtypes[i], field)});
    by_number_.emplace_back(field.number(), i);
  }
  std::ranges::sort(by_number_);
  if (reads_text_ || sanitizes) rewriting_ = std::move(type);
}

DecodeProto::~DecodeProto() = default;

Types DecodeProto::infer(const OperandTypes& in) const {
  const auto of_messages = [&](DType dtype, Dim last) {
    return in[0].shape ? Type(dtype, joined(*in[0].shape, {last})) : Type(dtype);
  };
  Types out{non_negative(of_messages(DType::kInt32, std::ssize(fields_)))};
  for (const Field& field : fields_)
    out.push_back(of_messages(field.default_value.dtype(), field.is_repeated ? Dim() : Dim(1)));
  return out;
}

void DecodeProto::map_axes(const OperandTypes& in, AxisMap& map) const {
  const int rank = in[0].rank();
  if (rank < 1) return;
  map.need_elements();
  for (int i = 0; i < map.result_count(); ++i) {
    map.keep_leading(In(0), Out(i), rank);
    if (i > 0 && fields_[i - 1].is_repeated) map.pad(Out(i), {.axis = rank, .value_operand = -1});
  }
}

// Calls on_value(position of the field, value) for each value of a field that is asked for.
template <typename OnValue>
void DecodeProto::scan(std::string_view message, const OnValue& on_value) const {
  CodedInputStream input = stream_of(message);
  for (int start = 0; start < std::ssize(message); start = input.CurrentPosition()) {
    const std::uint32_t tag = input.ReadTag();
    const int number = Wire::GetTagFieldNumber(tag);
    const auto asked = std::ranges::lower_bound(by_number_, std::pair(number, 0));
    const bool is_read =
        asked == by_number_.end() || asked->first != number
            ? Wire::SkipField(&input, tag)
            : read_field(input, message, start, tag, fields_[asked->second],
                         [&](const WireValue& value) { on_value(asked->second, value); });
    FL_CHECK(is_read, "expected a serialized {}, found malformed bytes at position {}", type_name_,
             start);
  }
}

Tensor DecodeProto::rewritten(const Tensor& messages, Context& context) const {
  const auto format = reads_text_ ? MessageType::Format::kText : MessageType::Format::kBinary;
  Tensor binary = context.allocate(DType::kString, messages.shape());
  for (std::int64_t i = 0; i < messages.size(); ++i) {
    context.check_deadline();
    try {
      binary.mutable_data<std::string_view>()[i] =
          rewriting_->rewritten(messages.data<std::string_view>()[i], format, context);
    } catch (const Error& error) {
      rethrow_at(error, fmt::format("message {}", i));
    }
  }
  return binary;
}

void DecodeProto::run(Call& call) const {
  FL_CHECK(call[0].size() > 0, "expected at least one message, found none");
  for (const std::string_view message : strings_of(call[0], "bytes")) {
    FL_CHECK(message.size() <= std::numeric_limits<std::int32_t>::max(),
             "expected a message of under 2 GiB, found {} bytes", message.size());
  }
  const Tensor input = rewriting_ ? rewritten(call[0], call.context()) : call[0];
  const auto messages = input.data<std::string_view>();
  const std::int64_t field_count = std::ssize(fields_);
  DeadlineChecker deadline(call.context());

  // The outputs' sizes are known only once all the values have been counted.
  call.output(0) = call.context().zeros(DType::kInt32, with_last_axis(input.shape(), field_count));
  const std::span<std::int32_t> counts = call.output(0).mutable_data<std::int32_t>();
  std::vector<std::int32_t> widths(field_count, 1);
  for (std::int64_t row = 0; row < input.size(); ++row) {
    deadline.step(std::ssize(messages[row]) + field_count);
    try {
      scan(messages[row], [&](int field, const WireValue& /*value*/) {
        std::int32_t& count = counts[row * field_count + field];
        count = fields_[field].is_repeated ? count + 1 : 1;
        widths[field] = std::max(widths[field], count);
      });
    } catch (const Error& error) {
      rethrow_at(error, fmt::format("message {}", row));
    }
  }

  for (int field = 0; field < field_count; ++field) {
    const Tensor& padding = fields_[field].default_value;
    Tensor& out =
        call.allocate(field + 1, padding.dtype(), with_last_axis(input.shape(), widths[field]));
    for (std::size_t at = 0; at < out.byte_size(); at += padding.byte_size())
      std::memcpy(out.mutable_bytes() + at, padding.bytes(), padding.byte_size());
  }

  std::vector<std::int64_t> next(field_count);
  for (std::int64_t row = 0; row < input.size(); ++row) {
    deadline.step(std::ssize(messages[row]) + field_count);
    for (int field = 0; field < field_count; ++field) next[field] = row * widths[field];
    scan(messages[row], [&](int position, const WireValue& value) {
      const Field& field = fields_[position];
      // TensorFlow counts a packed value of a field that is not repeated, but leaves the default.
      if (value.is_packed && !field.is_repeated) return;
      const std::int64_t at = field.is_repeated ? next[position]++ : row;
      store(value, field,
            call.output(position + 1).mutable_bytes() + at * field.default_value.byte_size());
    });
  }
}

namespace {

const OpFamily kDecodeProtoFamily{
    "parsing", {define<DecodeProto>("DecodeProtoV2"_op, {.operands = {"bytes"}})}};

}  // namespace
}  // namespace fuseline::ops
