// Ops between encoded text and code points.
#include "core/tensor_values.h"
#include "ops/axis_map.h"
#include "ops/budgeted.h"
#include "ops/index_operands.h"
#include "ops/ragged/row_splits.h"
#include "ops/registry.h"
#include "ops/strings/encodings.h"
#include "ops/strings/text.h"

namespace fuseline::ops {
namespace {

// What becomes of a malformed character.
class ErrorPolicy {
 public:
  explicit ErrorPolicy(AttrReader& attrs)
      : replacement_(attrs.get<std::int64_t>("replacement_char", kReplacementCharacter)) {
    const auto errors = attrs.get<std::string>("errors", "replace");
    refuses_ = errors == "strict";
    drops_ = errors == "ignore";
    FL_CHECK(refuses_ || drops_ || errors == "replace",
             "expected errors to be strict, replace or ignore, found {}", ops::quoted(errors));
    FL_CHECK(replacement_ >= 0 && replacement_ <= kLastCodePoint,
             "replacement_char {} is not a code point", replacement_);
  }

  bool refuses() const { return refuses_; }
  bool drops() const { return drops_; }
  std::int32_t replacement() const { return static_cast<std::int32_t>(replacement_); }

 private:
  std::int64_t replacement_;
  bool refuses_;
  bool drops_;
};

class Decoder {
 public:
  explicit Decoder(AttrReader& attrs)
      : encoding_(encoding_named(attrs.get<std::string>("input_encoding"))),
        policy_(attrs),
        replaces_controls_(attrs.get<bool>("replace_control_characters", false)) {}

  // Calls emit(code point, byte offset) for each character.
  template <typename Emit>
  void decode(std::string_view text, DeadlineChecker& deadline, const Emit& emit) const {
    for (std::string_view rest = text; !rest.empty();) {
      deadline.step();
      const std::int64_t offset = text.size() - rest.size();
      const std::int32_t code = take_character(rest, encoding_);
      FL_CHECK(code != kMalformed || !policy_.refuses(), "the string {} is malformed at byte {}",
               quoted(text), offset);
      if (code != kMalformed && !(replaces_controls_ && code < ' ')) {
        emit(code, offset);
      } else if (!policy_.drops()) {
        emit(policy_.replacement(), offset);
      }
    }
  }

 private:
  Encoding encoding_;
  ErrorPolicy policy_;
  bool replaces_controls_;
};

Encoding output_encoding(AttrReader& attrs) {
  const auto name = attrs.get<std::string>("output_encoding");
  FL_CHECK(name == "UTF-8" || name == "UTF-16-BE" || name == "UTF-32-BE",
           "expected an output_encoding of UTF-8, UTF-16-BE or UTF-32-BE, found {}",
           ops::quoted(name));
  return encoding_named(name);
}

class UnicodeDecode final : public Op {
 public:
  UnicodeDecode(AttrReader& attrs, bool with_offsets)
      : decoder_(attrs),
        splits_dtype_(index_dtype(attrs, "Tsplits", DType::kInt64)),
        with_offsets_(with_offsets) {}

  Types infer(const OperandTypes& in) const override {
    Types out{Type::vector(splits_dtype_, in[0].element_count() + 1), Type::vector(DType::kInt32)};
    if (with_offsets_) out.push_back(Type::vector(DType::kInt64));
    for (Type& type : out) type.range.min = 0;
    return out;
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.convert(0, 1);
    if (in[0].rank() != 1) return;
    const AxisMap::List list = map.new_list(map.label(In(0), 0));
    map.ragged(list, Out(1), Out(0), AxisMap::Form::kSplits);
    if (with_offsets_) map.values(list, Out(2));
  }

  void run(Call& call) const override {
    std::vector<std::int64_t> splits{0};
    BudgetedVector<std::int32_t> codes;
    BudgetedVector<std::int64_t> offsets;
    DeadlineChecker deadline(call.context());
    for (const std::string_view text : strings_of(call[0], "input")) {
      deadline.step();
      decoder_.decode(text, deadline, [&](std::int32_t code, std::int64_t offset) {
        codes.push_back(code);
        if (with_offsets_) offsets.push_back(offset);
      });
      splits.push_back(codes.size());
    }
    call.output(0) = index_vector(call.context(), splits_dtype_, splits);
    call.output(1) = Tensor::vector<std::int32_t>(codes);
    if (with_offsets_) call.output(2) = Tensor::vector<std::int64_t>(offsets);
  }

 private:
  Decoder decoder_;
  DType splits_dtype_;
  bool with_offsets_;
};

// Unicode reserves 32 codes in one block, and the last two of every plane.
bool is_character(std::int32_t code) {
  return is_scalar_value(code) && (code < 0xFDD0 || code > 0xFDEF) && (code & 0xFFFE) != 0xFFFE;
}

class UnicodeEncode final : public Op {
 public:
  explicit UnicodeEncode(AttrReader& attrs) : encoding_(output_encoding(attrs)), policy_(attrs) {}

  Types infer(const OperandTypes& /*in*/) const override { return {Type::vector(DType::kString)}; }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.convert(0);
    map.ragged(map.given_list(map.label(Out(), 0)), In(0), In(1), AxisMap::Form::kSplits);
  }

  void run(Call& call) const override {
    expect_dtype(call[0], DType::kInt32, "input_values");
    expect_rank(call[0], 1, "input_values");
    expect_rank(call[1], 1, "input_splits");
    const auto codes = call[0].data<std::int32_t>();
    const std::vector<std::int64_t> splits = to_ints(call[1]);
    expect_splits(splits, codes.size());
    const auto out =
        call.allocate(0, DType::kString, {call[1].size() - 1}).mutable_data<std::string_view>();
    std::string text;
    DeadlineChecker deadline(call.context());
    for (std::size_t row = 0; row < out.size(); ++row) {
      deadline.step();
      text.clear();
      for (const std::int32_t code : codes.subspan(splits[row], splits[row + 1] - splits[row])) {
        deadline.step();
        FL_CHECK(is_character(code) || !policy_.refuses(), "{} is not a Unicode character", code);
        if (is_character(code)) {
          append_character(code, encoding_, text);
        } else if (!policy_.drops()) {
          append_character(policy_.replacement(), encoding_, text);
        } else if (code >= 0 && code <= kLastCodePoint) {
          // TensorFlow ignores the error here, not the code, so whatever has a spelling gets it.
          const bool has_spelling = is_scalar_value(code) || encoding_ != Encoding::kUtf8;
          append_character(has_spelling ? code : kReplacementCharacter, encoding_, text);
        }
      }
      out[row] = call.context().store_text(text);
    }
  }

 private:
  Encoding encoding_;
  ErrorPolicy policy_;
};

class UnicodeTranscode final : public Op {
 public:
  explicit UnicodeTranscode(AttrReader& attrs)
      : decoder_(attrs), encoding_(output_encoding(attrs)) {}

  Types infer(const OperandTypes& in) const override { return {in[0].layout()}; }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(0), Out());
  }

  void run(Call& call) const override {
    std::string recoded;
    DeadlineChecker deadline(call.context());
    map_strings(call, [&](std::string_view text) {
      recoded.clear();
      decoder_.decode(text, deadline, [&](std::int32_t code, std::int64_t /*offset*/) {
        append_character(code, encoding_, recoded);
      });
      return call.context().store_text(recoded);
    });
  }

 private:
  Decoder decoder_;
  Encoding encoding_;
};

const OpFamily kUnicodeFamily{
    "strings",
    {define<UnicodeDecode, false>("UnicodeDecode"_op, {.operands = {"input"}}),
     define<UnicodeDecode, true>("UnicodeDecodeWithOffsets"_op, {.operands = {"input"}}),
     define<UnicodeEncode>("UnicodeEncode"_op, {.operands = {"input_values", "input_splits"}}),
     define<UnicodeTranscode>("UnicodeTranscode"_op, {.operands = {"input"}})}};

}  // namespace
}  // namespace fuseline::ops
