// Ops that read strings as raw numbers or as Base64.
#include <absl/strings/escaping.h>

#include <bit>

#include "core/tensor_values.h"
#include "ops/axis_map.h"
#include "ops/registry.h"
#include "ops/strings/text.h"

namespace fuseline::ops {
namespace {

// Every string gives one row. The padded form cuts or zero-fills each to a length that it is given.
class DecodeRaw final : public Op {
 public:
  DecodeRaw(AttrReader& attrs, bool is_padded)
      : dtype_(attrs.get<DType>("out_type")),
        swaps_bytes_(attrs.get<bool>("little_endian", true) !=
                     (std::endian::native == std::endian::little)),
        is_padded_(is_padded) {
    if (!is_numeric(dtype_) && dtype_ != DType::kBool) {
      fail(ErrorCode::kUnimplemented, "bytes cannot be decoded as {}", dtype_);
    }
  }

  Types infer(const OperandTypes& in) const override {
    Type result(dtype_, in[0].shape);
    const auto length = is_padded_ ? in[1].single_int() : std::nullopt;
    if (result.shape) {
      result.shape->push_back(length > 0 ? Dim(*length / size_of(dtype_)) : Dim());
    }
    return {result};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(0), Out());
    if (!is_padded_) map.need_elements();  // They give the last size.
  }

  void run(Call& call) const override {
    const auto texts = strings_of(call[0], "bytes");
    const std::int64_t width = size_of(dtype_);
    std::int64_t length = texts.empty() ? 0 : texts[0].size();
    if (is_padded_) {
      length = to_int(call[1]);
      FL_CHECK(length > 0, "expected a positive fixed_length, found {}", length);
    }
    FL_CHECK(length % width == 0, "expected a multiple of {} bytes for {}, found {}", width, dtype_,
             length);
    Shape shape = call[0].shape();
    shape.push_back(length / width);
    Tensor& out = call.output() = call.context().zeros(dtype_, shape);

    char* const first = reinterpret_cast<char*>(out.mutable_bytes());
    char* const last = first + out.byte_size();
    for (std::size_t i = 0; i < texts.size(); ++i) {
      FL_CHECK(is_padded_ || texts[i].size() == length,
               "expected every string to have {} bytes, found {} in string {}", length,
               texts[i].size(), i);
      texts[i].copy(first + i * length, length);
    }
    if (dtype_ == DType::kBool)
      std::replace_if(first, last, [](char byte) { return byte != 0; }, 1);
    if (!swaps_bytes_) return;
    for (char* element = first; element != last; element += width)
      std::reverse(element, element + width);
  }

 private:
  DType dtype_;
  bool swaps_bytes_;
  bool is_padded_;
};

class DecodeBase64 final : public Op {
 public:
  Types infer(const OperandTypes& in) const override { return {in[0].layout()}; }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(0), Out());
  }

  void run(Call& call) const override {
    std::string decoded;
    map_strings(call, [&](std::string_view text) {
      FL_CHECK(std::none_of(text.begin(), text.end(), is_ascii_space) &&
                   absl::WebSafeBase64Unescape({text.data(), text.size()}, &decoded),
               "expected web-safe Base64, found {}", quoted(text));
      return call.context().store_text(decoded);
    });
  }
};

class EncodeBase64 final : public Op {
 public:
  explicit EncodeBase64(AttrReader& attrs) : pads_(attrs.get<bool>("pad", false)) {}

  Types infer(const OperandTypes& in) const override { return {in[0].layout()}; }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(0), Out());
  }

  void run(Call& call) const override {
    map_strings(call, [&](std::string_view text) {
      std::string encoded = absl::WebSafeBase64Escape({text.data(), text.size()});
      if (pads_) encoded.resize((encoded.size() + 3) / 4 * 4, '=');
      return call.context().store_text(encoded);
    });
  }

 private:
  bool pads_;
};

const OpFamily kDecodeBytesFamily{
    "parsing",
    {define<DecodeRaw, false>("DecodeRaw"_op, {.operands = {"bytes"}}),
     define<DecodeRaw, true>("DecodePaddedRaw"_op, {.operands = {"input_bytes", "fixed_length"}}),
     define<DecodeBase64>("DecodeBase64"_op, {.operands = {"input"}}),
     define<EncodeBase64>("EncodeBase64"_op, {.operands = {"input"}})}};

}  // namespace
}  // namespace fuseline::ops
