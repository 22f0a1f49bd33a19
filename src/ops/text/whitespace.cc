#include "ops/registry.h"
#include "ops/strings/text.h"
#include "ops/text/characters.h"
#include "ops/text/token_rows.h"

namespace fuseline::ops {
namespace {

// The second operand has a bit for each character, which is set for white space.
class WhitespaceTokenize final : public Op {
 public:
  Types infer(const OperandTypes& in) const override { return kOutputs.infer(in[0]); }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    kOutputs.map_axes(0, map);
  }

  void run(Call& call) const override {
    expect_rank(call[0], 1, "input_values");
    const std::string_view bits = scalar_string(call[1], "input_config");
    const auto is_space = [bits](std::int32_t code) {
      return code >= 0 && code / 8 < std::ssize(bits) && (bits[code / 8] >> code % 8 & 1) != 0;
    };
    TokenRows tokens(call.context());
    for (const std::string_view text : strings_of(call[0], "input_values")) {
      tokens.deadline().step(text.size());
      std::size_t start = 0;
      for (std::string_view rest = text; !rest.empty();) {
        const std::size_t at = text.size() - rest.size();
        if (!is_space(take_utf8_character(rest))) continue;
        const std::size_t next = text.size() - rest.size();
        // TensorFlow leaves all but the last byte of a space on the token before it.
        if (at > start) tokens.add_part(text, start, next - 1);
        start = next;
      }
      if (start < text.size()) tokens.add_part(text, start, text.size());
      tokens.end_row();
    }
    tokens.write(kOutputs, call);
  }

 private:
  static constexpr TokenOutputs kOutputs{
      .texts = 0, .starts = 2, .ends = 3, .rows = 1, .offset_dtype = DType::kInt32};
};

const OpFamily kWhitespaceFamily{
    "text",
    {define<WhitespaceTokenize>("WhitespaceTokenizeWithOffsetsV2"_op,
                                {.operands = {"input_values", "input_config"},
                                 .aliases = {"TFText>WhitespaceTokenizeWithOffsetsV2"}})}};

}  // namespace
}  // namespace fuseline::ops
