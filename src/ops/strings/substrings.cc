// Ops that measure a string or take a part of it.
#include "core/tensor_values.h"
#include "ops/array/strided_copy.h"
#include "ops/axis_map.h"
#include "ops/math/broadcast.h"
#include "ops/registry.h"
#include "ops/strings/text.h"

namespace fuseline::ops {
namespace {

bool counts_characters(AttrReader& attrs) {
  const auto unit = attrs.get<std::string>("unit", "BYTE");
  FL_CHECK(unit == "BYTE" || unit == "UTF8_CHAR", "expected the unit BYTE or UTF8_CHAR, found {}",
           ops::quoted(unit));
  return unit == "UTF8_CHAR";
}

class StringLength final : public Op {
 public:
  explicit StringLength(AttrReader& attrs) : in_characters_(counts_characters(attrs)) {}

  Types infer(const OperandTypes& in) const override {
    Type lengths(DType::kInt32, in[0].shape);
    lengths.range.min = 0;
    return {lengths};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(0), Out());
  }

  void run(Call& call) const override {
    map_strings(call, [&](std::string_view text) -> std::int32_t {
      if (!in_characters_) return text.size();
      return text.size() - std::count_if(text.begin(), text.end(), is_utf8_continuation);
    });
  }

 private:
  bool in_characters_;
};

class StringStrip final : public Op {
 public:
  Types infer(const OperandTypes& in) const override { return {in[0].layout()}; }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(0), Out());
    map.convert(0);
  }

  void run(Call& call) const override {
    map_strings(call, [](std::string_view text) {
      while (!text.empty() && is_ascii_space(text.back())) text.remove_suffix(1);
      return without_leading_space(text);
    });
  }
};

class Substr final : public Op {
 public:
  explicit Substr(AttrReader& attrs) : in_characters_(counts_characters(attrs)) {}

  Types infer(const OperandTypes& in) const override {
    return {Type(DType::kString, broadcast(in[0].shape, in[1].shape))};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override { map.elementwise(); }

  void run(Call& call) const override {
    expect_dtype(call[0], DType::kString, "input");
    expect_shape(call[2], call[1].shape(), "len");
    const Shape shape = Broadcast(std::array{&call[0], &call[1]}).shape();
    const Tensor texts = broadcast_to(call.context(), call[0], shape);
    const Tensor starts = broadcast_to(call.context(), as_int64(call[1]), shape);
    const Tensor lengths = broadcast_to(call.context(), as_int64(call[2]), shape);
    const auto out = call.allocate(0, DType::kString, shape).mutable_data<std::string_view>();
    DeadlineChecker deadline(call.context());
    for (std::size_t i = 0; i < out.size(); ++i) {
      const std::string_view text = texts.data<std::string_view>()[i];
      deadline.step(text.size());
      out[i] = (in_characters_ ? characters : bytes)(text, starts.data<std::int64_t>()[i],
                                                     lengths.data<std::int64_t>()[i]);
    }
  }

 private:
  static std::int64_t checked_start(std::string_view text, std::int64_t start, std::int64_t size) {
    FL_CHECK(start >= -size && start <= size, "position {} is outside the string {}", start,
             quoted(text));
    return start < 0 ? start + size : start;
  }

  // A negative length reaches the end.
  static std::string_view bytes(std::string_view text, std::int64_t start, std::int64_t length) {
    return text.substr(checked_start(text, start, text.size()), length);
  }

  // Here TensorFlow takes nothing for a negative length, or refuses it.
  static std::string_view characters(std::string_view text, std::int64_t start,
                                     std::int64_t length) {
    const auto advance = [&](std::size_t byte, std::int64_t count) {
      for (; count > 0 && byte < text.size(); --count) {
        for (++byte; byte < text.size() && is_utf8_continuation(text[byte]);) ++byte;
      }
      return byte;
    };
    std::int64_t size = 0;
    for (std::size_t byte = 0; byte < text.size(); byte = advance(byte, 1)) ++size;
    FL_CHECK(start >= 0 || length >= 0,
             "expected a length of at least 0 from position {}, found {}", start, length);
    const std::size_t first = advance(0, checked_start(text, start, size));
    return text.substr(first, advance(first, length) - first);
  }

  bool in_characters_;
};

const OpFamily kSubstringsFamily{
    "strings",
    {define<StringLength>("StringLength"_op, {.operands = {"input"}}),
     define<StringStrip>("StringStrip"_op, {.operands = {"input"}}),
     define<Substr>("Substr"_op, {.operands = {"input", "pos", "len"}})}};

}  // namespace
}  // namespace fuseline::ops
