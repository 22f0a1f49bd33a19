#include "ops/inference.h"
#include "ops/ragged/row_splits.h"
#include "ops/registry.h"
#include "ops/strings/text.h"
#include "ops/text/linear_wordpiece.h"

namespace fuseline::ops {
namespace {

class FastWordpieceTokenize final : public Op {
 public:
  Types infer(const OperandTypes& in) const override { return kOutputs.infer(in[0]); }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    kOutputs.map_axes(0, map);
  }

  void run(Call& call) const override {
    expect_rank(call[0], 1, "input_values");
    const WordpieceModel model(call[1]);
    TokenRows tokens(call.context());
    LinearWordpiece tokenizer(model, call.wants(kOutputs.texts), call.context(), tokens);
    for (const std::string_view text : strings_of(call[0], "input_values")) {
      tokenizer.tokenize(text);
      tokens.end_row();
    }
    tokens.write(kOutputs, call);
  }

 private:
  static constexpr TokenOutputs kOutputs{.texts = 0, .ids = 1, .starts = 3, .ends = 4, .rows = 2};
};

// (ids, row splits, model) -> a string for each row.
class FastWordpieceDetokenize final : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    return {Type::vector(DType::kString, as_size(in[1].dim(0) + -1))};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.ragged(map.given_list(map.label(Out(), 0)), In(0), In(1), AxisMap::Form::kSplits);
  }

  void run(Call& call) const override {
    expect_dtype(call[0], DType::kInt32, "input_values");
    expect_rank(call[0], 1, "input_values");
    const auto ids = call[0].data<std::int32_t>();
    const RowSplits rows(call[1], call[0].size());
    const WordpieceModel model(call[2]);
    if (!model.has_vocabulary && rows.rows() > 0) {
      fail(ErrorCode::kFailedPrecondition,
           "the WordPiece model has no vocabulary: build it with support_detokenization=True");
    }

    const auto out =
        call.allocate(0, DType::kString, {rows.rows()}).mutable_data<std::string_view>();
    BudgetedString text;
    DeadlineChecker deadline(call.context());
    for (std::int64_t row = 0; row < rows.rows(); ++row) {
      text.clear();
      for (std::int64_t i = rows.begin(row); i < rows.end(row); ++i) {
        FL_CHECK(ids[i] >= 0 && ids[i] < std::ssize(model.vocabulary), "id {} is outside [0, {})",
                 ids[i], model.vocabulary.size());
        const bool is_first = i == rows.begin(row);
        const bool is_suffix = model.is_suffix[ids[i]] != 0;
        if (is_first && is_suffix) text += model.suffix_indicator;
        if (!is_first && !is_suffix) text += ' ';
        const std::string_view piece = model.table.string_at(model.vocabulary[ids[i]]);
        deadline.step(piece.size());
        text += piece;
      }
      out[row] = call.context().store_text(text);
    }
  }
};

const OpFamily kFastWordpieceFamily{
    "text",
    {define<FastWordpieceTokenize>("FastWordpieceTokenizeWithOffsets"_op,
                                   {.operands = {"input_values", "wp_model"}}),
     define<FastWordpieceDetokenize>("FastWordpieceDetokenize"_op,
                                     {.operands = {"input_values", "input_row_splits", "wp_model"},
                                      .aliases = {"TFText>FastWordpieceDetokenize"}})}};

}  // namespace
}  // namespace fuseline::ops
