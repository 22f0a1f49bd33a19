#include "keras/preprocessing/text.h"

#include "core/check.h"
#include "keras/layers/axes.h"
#include "keras/preprocessing/lookup.h"

namespace fuseline::keras {
namespace {

// The tokens of a batch of texts.
struct TokenRows {
  Value* tokens;
  Value* splits;
  Value* row_ids = nullptr;  // If they are at hand.
};

// Empty for None. Anything else than these names is the author's own function.
std::string_view text_step(const Config& config, std::string_view key,
                           std::initializer_list<std::string_view> names) {
  const Datum& step = config.get(key);
  if (step.is_none()) return {};
  for (const std::string_view name : names) {
    if (step.is_text() && step.text() == name) return name;
  }
  fail(ErrorCode::kUnimplemented,
       "its `{}` is the Python function {}, and a model's code is never run. Export the model as a "
       "SavedModel from the program that defines it",
       key, to_string(step));
}

Value* standardize_text(const Call& call, Value* text) {
  const std::string_view steps = text_step(
      call.config(), "standardize", {"lower_and_strip_punctuation", "lower", "strip_punctuation"});
  if (steps.starts_with("lower")) text = call.op("StringLower"_op, {text});
  if (!steps.ends_with("punctuation")) return text;
  // All of ASCII's punctuation.
  return call.op("StaticRegexReplace"_op, {text},
                 {{"pattern", "[!-/:-@\\[-`{-~]"}, {"rewrite", ""}});
}

TokenRows split_words(const Call& call, Value* texts) {
  const ir::Node& split =
      call.node("StringSplitV2"_op, {texts, call.constant(Tensor::scalar<std::string_view>(""))});
  Value* row_ids = call.pick(split.output(0), 1, 0);
  Value* lengths = call.op(
      "DenseBincount"_op,
      {call.cast(row_ids, DType::kInt32), call.size(texts, 0), call.int_vector({}, DType::kInt64)});
  Value* limits = call.op("Cumsum"_op, {lengths, call.int_scalar(0)});
  return {split.output(1), call.concat({call.int_vector({0}, DType::kInt64), limits}, 0), row_ids};
}

TokenRows split_characters(const Call& call, Value* texts) {
  const ir::Node& decoded = call.node("UnicodeDecode"_op, {texts}, {{"input_encoding", "UTF-8"}});
  Value* code_points = decoded.output(1);
  Value* one_each =
      call.op("Range"_op,
              {call.int_scalar(0), call.add(call.size(code_points, 0), 1.0), call.int_scalar(1)});
  return {call.op("UnicodeEncode"_op, {code_points, one_each}, {{"output_encoding", "UTF-8"}}),
          decoded.output(0)};
}

TokenRows join_ngrams(const Call& call, const TokenRows& rows) {
  constexpr std::int64_t kWidest = 1 << 10;
  const Config& config = call.config();
  Ints widths = config.integers("ngrams");
  if (config.get("ngrams").is_int()) {
    if (widths[0] < 1 || widths[0] > kWidest) config.refuse("ngrams");
    widths = axis_range(1, static_cast<int>(widths[0]) + 1);
  }
  const ir::Node& grams = call.node("StringNGrams"_op, {rows.tokens, rows.splits},
                                    {{"separator", " "},
                                     {"ngram_widths", widths},
                                     {"left_pad", ""},
                                     {"right_pad", ""},
                                     {"pad_width", 0},
                                     {"preserve_short_sequences", false}});
  return {grams.output(0), grams.output(1)};
}

// To `length`, or for -1 to the longest row.
Value* pad_rows(const Call& call, Value* ids, const TokenRows& rows, Value* texts,
                std::int64_t length) {
  ir::Operands operands{call.int_vector({-1, length}, DType::kInt64), ids,
                        call.scalar_like(0, ids)};
  ops::Strings partitions{"ROW_SPLITS"};
  if (rows.row_ids != nullptr) {
    partitions = {"FIRST_DIM_SIZE", "VALUE_ROWIDS"};
    operands.emplace_back(call.cast(call.size(texts, 0), DType::kInt64));
  }
  operands.emplace_back(rows.row_ids != nullptr ? rows.row_ids : rows.splits);
  return call.op("RaggedTensorToTensor"_op, operands, {{"row_partition_types", partitions}});
}

Value* fit_last_axis(const Call& call, Value* ids, std::int64_t length) {
  const int rank = rank_of(ids);
  Ints sizes(rank, -1);
  sizes[axis_in(-1, rank)] = length;
  return call.op("Slice"_op, {pad_axes(call, ids, rank - 1, {0, length}),
                              call.int_vector(Ints(rank, 0)), call.int_vector(sizes)});
}

}  // namespace

Outputs text_vectorization(const Call& call) {
  const Config& config = call.config();
  if (!config.has("output_mode")) config.refuse("output_mode");
  Value* texts = standardize_text(call, call.input().value);
  const std::string_view split = text_step(config, "split", {"whitespace", "character"});
  const IndexLookup lookup(call, DType::kString, Datum::of_text(""), Datum::of_text("[UNK]"), 1);
  const bool gives_ids = lookup.mode() == OutputMode::kInt;
  const DType dtype = gives_ids || call.release().at_least(3) ? DType::kInt64 : DType::kFloat32;
  const std::int64_t length =
      config.has("output_sequence_length") ? config.size("output_sequence_length") : -1;
  if (split.empty()) {
    Value* y = lookup.encode(lookup.ids_of(texts), nullptr, dtype);
    return {gives_ids && length > 0 ? fit_last_axis(call, y, length) : y};
  }

  if (rank_of(texts) == 2) texts = call.squeeze(texts, 1);
  FL_CHECK(rank_of(texts) == 1, "expected one text for each row, found {}", texts->type());
  TokenRows rows = split == "whitespace" ? split_words(call, texts) : split_characters(call, texts);
  if (config.has("ngrams")) rows = join_ngrams(call, rows);
  Value* ids = lookup.ids_of(rows.tokens);
  return {gives_ids ? pad_rows(call, ids, rows, texts, length)
                    : lookup.encode(ids, rows.splits, dtype)};
}

}  // namespace fuseline::keras
