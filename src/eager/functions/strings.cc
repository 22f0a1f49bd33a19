#include "fuseline/strings.h"

#include "eager/convert.h"
#include "eager/function.h"
#include "eager/ragged/parts.h"
#include "eager/run_op.h"
#include "eager/trace/sizes.h"

namespace fuseline {
namespace eager {
namespace {

Tensor on_text(ops::OpId op, const ops::Attrs& attrs, const Value& input) {
  return apply(instantiate(op, attrs), to_operand(input, DType::kString));
}

Tensor hash_buckets(const Value& input, std::int64_t num_buckets) {
  return on_text("StringToHashBucketFast"_op, {{"num_buckets", num_buckets}}, input);
}

Tensor lower(const Value& input, const std::string& encoding) {
  return on_text("StringLower"_op, {{"encoding", encoding}}, input);
}

Tensor strip(const Value& input) { return on_text("StringStrip"_op, {}, input); }

Tensor length(const Value& input, const std::string& unit) {
  return on_text("StringLength"_op, {{"unit", unit}}, input);
}

Tensor regex_replace(const Value& input, const std::string& pattern, const std::string& rewrite,
                     bool replace_global) {
  return on_text("StaticRegexReplace"_op,
                 {{"pattern", pattern}, {"rewrite", rewrite}, {"replace_global", replace_global}},
                 input);
}

Tensor to_number(const Value& input, DType out_type) {
  return on_text("StringToNumber"_op, {{"out_type", out_type}}, input);
}

Tensor as_string(const Tensor& input, std::int64_t precision, bool scientific, bool shortest,
                 std::int64_t width, const std::string& fill) {
  return apply(instantiate("AsString"_op, {{"precision", precision},
                                           {"scientific", scientific},
                                           {"shortest", shortest},
                                           {"width", width},
                                           {"fill", fill}}),
               input);
}

Tensor join(const Value::List& inputs, const std::string& separator) {
  return run_op<1>(instantiate("StringJoin"_op, {{"separator", separator}}),
                   to_matching_tensors(inputs))[0];
}

Value split_text(const Value& input, const Value& sep, std::int64_t maxsplit) {
  const Tensor texts = to_operand(input, DType::kString);
  if (texts.rank() > 1) {
    fail(ErrorCode::kBadValue, "expected a string or a vector of them, found {}", input.describe());
  }
  const Tensor rows = texts.rank() == 0 ? reshaped(texts, {1}) : texts;
  const auto [indices, pieces, shape] =
      run_op<3>(instantiate("StringSplitV2"_op, {{"maxsplit", maxsplit}}),
                std::array{rows, to_tensor(sep.is_none() ? Value("") : sep, DType::kString)});
  if (texts.rank() == 0) return pieces;
  RowPartition partition = RowPartition::from_row_ids(column_of(indices, 0), dim_of(rows, 0));
  return group(std::move(partition), {.flat = pieces}).to_value();
}

}  // namespace
}  // namespace eager

namespace strings {

using eager::call;
using eager::kUnary;

Value to_hash_bucket_fast(const Value& input, std::int64_t num_buckets, std::string_view name) {
  return call<"strings.to_hash_bucket_fast", "input num_buckets name", eager::hash_buckets, kUnary>(
      input, num_buckets, name);
}

Value lower(const Value& input, std::string_view encoding, std::string_view name) {
  return call<"strings.lower", "input encoding name", eager::lower, kUnary>(
      input, std::string(encoding), name);
}

Value strip(const Value& input, std::string_view name) {
  return call<"strings.strip", "input name", eager::strip, kUnary>(input, name);
}

Value length(const Value& input, std::string_view unit, std::string_view name) {
  return call<"strings.length", "input unit name", eager::length, kUnary>(input, std::string(unit),
                                                                          name);
}

Value regex_replace(const Value& input, std::string_view pattern, std::string_view rewrite,
                    bool replace_global, std::string_view name) {
  return call<"strings.regex_replace", "input pattern rewrite replace_global name",
              eager::regex_replace, kUnary>(input, std::string(pattern), std::string(rewrite),
                                            replace_global, name);
}

Value to_number(const Value& input, DType out_type, std::string_view name) {
  return call<"strings.to_number", "input out_type name", eager::to_number, kUnary>(input, out_type,
                                                                                    name);
}

Value as_string(const Value& input, int precision, std::string_view name) {
  return call<"strings.as_string", "input precision scientific shortest width fill name",
              eager::as_string, kUnary>(input, precision, /*scientific*/ false, /*shortest*/ false,
                                        /*width*/ -1, /*fill*/ std::string(), name);
}

Value join(const Value& inputs, std::string_view separator, std::string_view name) {
  return call<"strings.join", "inputs separator name", eager::join>(inputs, std::string(separator),
                                                                    name);
}

Value split(const Value& input, const Value& sep, std::int64_t maxsplit, std::string_view name) {
  return call<"strings.split", "input sep maxsplit name", eager::split_text>(input, sep, maxsplit,
                                                                             name);
}

}  // namespace strings
}  // namespace fuseline
