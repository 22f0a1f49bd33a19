// Ops on code points: their scripts, and tokens of them.

#include "ops/axis_map.h"
#include "ops/budgeted.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/ragged/row_splits.h"
#include "ops/registry.h"
#include "ops/strings/text.h"
#include "ops/text/characters.h"

namespace fuseline::ops {
namespace {

class UnicodeScript final : public Op {
 public:
  Types infer(const OperandTypes& in) const override { return {Type(DType::kInt32, in[0].shape)}; }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(0), Out());
  }

  void run(Call& call) const override {
    expect_dtype(call[0], DType::kInt32, "input");
    Tensor& scripts = call.allocate(0, DType::kInt32, call[0].shape());
    std::ranges::transform(call[0].data<std::int32_t>(),
                           scripts.mutable_data<std::int32_t>().begin(),
                           [](std::int32_t code) { return scripts_of(code).in_tensorflow; });
  }
};

enum class Boundary : std::uint8_t { kSpace, kScript };

// Rows of code points -> (code points, their splits into tokens, starts, ends, the tokens' splits).
class CodePointTokenize final : public Op {
 public:
  CodePointTokenize(AttrReader& attrs, Boundary boundary)
      : boundary_(boundary),
        keeps_space_(boundary == Boundary::kScript && attrs.get<bool>("keep_whitespace", false)) {}

  Types infer(const OperandTypes& in) const override {
    const Type offsets = non_negative(Type::vector(DType::kInt64));
    return {Type::vector(DType::kInt32), non_negative(Type::vector(in[1].dtype)), offsets, offsets,
            non_negative(in[1].layout())};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    const AxisMap::List given = map.given_list();
    map.convert(0);
    map.ragged(given, In(0), In(1), AxisMap::Form::kSplits);
    const AxisMap::List tokens = map.new_list(given.rows);
    map.ragged(tokens, Out(2), Out(4), AxisMap::Form::kSplits);
    map.values(tokens, Out(3));
    map.ragged(map.new_list(tokens.entries), Out(0), Out(1), AxisMap::Form::kSplits);
  }

  void run(Call& call) const override {
    expect_dtype(call[0], DType::kInt32, "input_values");
    expect_rank(call[0], 1, "input_values");
    const auto codes = call[0].data<std::int32_t>();
    const RowSplits rows(call[1], call[0].size());

    BudgetedVector<std::int32_t> kept;
    BudgetedVector<std::int64_t> inner_splits;
    BudgetedVector<std::int64_t> starts;
    BudgetedVector<std::int64_t> ends;
    BudgetedVector<std::int64_t> outer_splits{0};
    for (std::int64_t row = 0; row < rows.rows(); ++row) {
      std::optional<Kind> open;  // Of the token that the next character may join.
      for (std::int64_t i = 0; i < rows.length(row); ++i) {
        const std::int32_t code = codes[rows.begin(row) + i];
        const bool is_space = is_white_space(code);
        const Kind kind = kind_of(code, is_space);
        if (open != kind) open.reset();
        if (is_space && !keeps_space_) continue;
        if (!open) {
          open = kind;
          inner_splits.push_back(std::ssize(kept));
          starts.push_back(i);
          ends.emplace_back();
        }
        kept.push_back(code);
        ends.back() = i + 1;
      }
      outer_splits.push_back(std::ssize(starts));
    }
    inner_splits.push_back(std::ssize(kept));

    call.output(0) = Tensor::vector<std::int32_t>(kept);
    call.output(1) = index_vector(call.context(), call[1].dtype(), inner_splits);
    call.output(2) = Tensor::vector<std::int64_t>(starts);
    call.output(3) = Tensor::vector<std::int64_t>(ends);
    call.output(4) = index_vector(call.context(), call[1].dtype(), outer_splits);
  }

 private:
  using Kind = std::pair<std::int32_t, bool>;

  // A space that is dropped has the script of punctuation, so ". ." is one token.
  Kind kind_of(std::int32_t code, bool is_space) const {
    if (boundary_ == Boundary::kSpace) return {0, is_space};
    return {scripts_of(code).in_text, keeps_space_ && is_space};
  }

  Boundary boundary_;
  bool keeps_space_;
};

const OpFamily kUnicodeScriptFamily{
    "strings", {define<UnicodeScript>("UnicodeScript"_op, {.operands = {"input"}})}};

const OpFamily kCodePointTokenFamily{
    "text",
    {define<CodePointTokenize, Boundary::kScript>("UnicodeScriptTokenizeWithOffsets"_op,
                                                  {.operands = {"input_values", "input_splits"}}),
     define<CodePointTokenize, Boundary::kSpace>("WhitespaceTokenizeWithOffsets"_op,
                                                 {.operands = {"input_values", "input_splits"}})}};

}  // namespace
}  // namespace fuseline::ops
