#include <algorithm>

#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/ragged/row_splits.h"
#include "ops/registry.h"
#include "ops/sentencepiece/model.h"
#include "ops/strings/text.h"

namespace fuseline::ops::sentencepiece {
namespace {

const Model& model_of(const Call& call) { return Object::unwrap<Model>(call[0]); }

// The last three operands.
Framing framing_of(const Call& call) {
  const auto flag = [&](int from_end, std::string_view role) {
    const Tensor& operand = call[call.size() - from_end];
    expect_dtype(operand, DType::kBool, role);
    expect_rank(operand, 0, role);
    return operand.item<bool>();
  };
  return {flag(3, "add_bos"), flag(2, "add_eos"), flag(1, "reverse")};
}

class MakeModel final : public Op {
 public:
  explicit MakeModel(AttrReader& attrs)
      : handle_(Object::wrap(DType::kResource,
                             std::make_unique<Model>(attrs.get<std::string>("model")))) {}

  Types infer(const OperandTypes& /*in*/) const override {
    return {Type::scalar(DType::kResource)};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override { call.output() = handle_; }

 private:
  Tensor handle_;
};

class Tokenize final : public Op {
 public:
  Tokenize(AttrReader& attrs, bool gives_offsets)
      : outputs_{.rows = 1,
                 .id_dtype = DType::kInt32,
                 .row_dtype = index_dtype(attrs, "Tsplits", DType::kInt64)} {
    const auto dtype = attrs.get<DType>("out_type", DType::kInt32);
    FL_CHECK(dtype == DType::kInt32 || dtype == DType::kString,
             "expected an out_type of int32 or string, found {}", dtype);
    (dtype == DType::kString ? outputs_.texts : outputs_.ids) = 0;
    if (gives_offsets) {
      outputs_.starts = 2;
      outputs_.ends = 3;
    }
    if (attrs.get<bool>("return_nbest", false)) refuse_alternatives();
  }

  Types infer(const OperandTypes& in) const override {
    if (const auto counts = in[2].ints(); counts && !std::ranges::all_of(*counts, is_best_only))
      refuse_alternatives();
    Types results = outputs_.infer(in[1]);
    if (outputs_.ids == 0) results[0].range.min = 0;
    return results;
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    if (in[2].rank() == 0) outputs_.map_axes(1, map);
  }

  void run(Call& call) const override {
    expect_dtype(call[2], DType::kInt32, "nbest_size");
    if (call[2].rank() != 0) expect_shape(call[2], {call[1].size()}, "nbest_size");
    if (!std::ranges::all_of(call[2].data<std::int32_t>(), is_best_only)) refuse_alternatives();
    TokenRows tokens(call.context());
    model_of(call).encode(strings_of(call[1], "input"), framing_of(call), call.context(), tokens);
    tokens.write(outputs_, call);
  }

 private:
  static bool is_best_only(std::int64_t count) { return count == 0 || count == 1; }

  [[noreturn]] static void refuse_alternatives() {
    fail(ErrorCode::kUnimplemented,
         "SentencePiece gives only the best tokens here; save the model with nbest_size=0 and "
         "return_nbest=False");
  }

  TokenOutputs outputs_;
};

class Detokenize final : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    return {Type::vector(DType::kString, as_size(in[2].dim(0) + -1))};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.ragged(map.given_list(map.label(Out(), 0)), In(1), In(2), AxisMap::Form::kSplits);
  }

  void run(Call& call) const override {
    const Model& model = model_of(call);
    const Framing framing = framing_of(call);
    expect_rank(call[1], 1, "input_values");
    const RowSplits rows(call[2], call[1].size());
    const auto out =
        call.allocate(0, DType::kString, {rows.rows()}).mutable_data<std::string_view>();
    BudgetedVector<Token> tokens;
    DeadlineChecker deadline(call.context());
    for (std::int64_t row = 0; row < rows.rows(); ++row) {
      tokens.clear();
      for (std::int64_t i = rows.begin(row); i < rows.end(row); ++i) {
        const std::string_view text =
            call[1].dtype() == DType::kString
                ? call[1].data<std::string_view>()[i]
                : model.vocabulary().at(call[1].data<std::int32_t>()[i]).text;
        deadline.step(text.size());
        tokens.push_back({.text = text, .id = model.vocabulary().id_of(text)});
      }
      out[row] = model.decode(tokens, framing, call.context(), deadline);
    }
  }
};

class VocabularySize final : public Op {
 public:
  Types infer(const OperandTypes& /*in*/) const override {
    return {non_negative(Type::scalar(DType::kInt32))};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    call.output() = Tensor::scalar(model_of(call).vocabulary().size());
  }
};

// From ids to pieces, or back.
class Translate final : public Op {
 public:
  explicit Translate(DType result) : result_(result) {}

  Types infer(const OperandTypes& in) const override { return {Type(result_, in[1].shape)}; }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(1), Out());
  }

  void run(Call& call) const override {
    const Vocabulary& vocabulary = model_of(call).vocabulary();
    Tensor& out = call.allocate(0, result_, call[1].shape());
    DeadlineChecker deadline(call.context());
    if (result_ == DType::kInt32) {
      std::ranges::transform(strings_of(call[1], "input"), out.mutable_data<std::int32_t>().begin(),
                             [&](std::string_view text) {
                               deadline.step(text.size());
                               return vocabulary.id_of(text);
                             });
      return;
    }
    expect_dtype(call[1], DType::kInt32, "input");
    std::ranges::transform(
        call[1].data<std::int32_t>(), out.mutable_data<std::string_view>().begin(),
        [&](std::int32_t id) { return call.context().store_text(vocabulary.at(id).text); });
  }

 private:
  DType result_;
};

constexpr OperandSpecs kTokenizeOperands{"sp_handle", "input",   "nbest_size", "alpha",
                                         "add_bos",   "add_eos", "reverse"};

const OpFamily kSentencepieceFamily{
    "text",
    {define<MakeModel>("SentencepieceOp"_op),
     define<Tokenize, false>("SentencepieceTokenizeOp"_op, {.operands = kTokenizeOperands}),
     define<Tokenize, true>("SentencepieceTokenizeWithOffsetsOp"_op,
                            {.operands = kTokenizeOperands}),
     define<Detokenize>("SentencepieceDetokenizeOp"_op,
                        {.operands = {"sp_handle", "input_values", "input_splits", "add_bos",
                                      "add_eos", "reverse"}}),
     define<VocabularySize>("SentencepieceVocabSizeOp"_op, {.operands = {"sp_handle"}}),
     define<Translate, DType::kString>("SentencepieceIdToStringOp"_op,
                                       {.operands = {"sp_handle", "input"}}),
     define<Translate, DType::kInt32>("SentencepieceStringToIdOp"_op,
                                      {.operands = {"sp_handle", "input"}})}};

}  // namespace
}  // namespace fuseline::ops::sentencepiece
