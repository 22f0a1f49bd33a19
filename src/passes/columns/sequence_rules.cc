// Sequence columns over a SequenceExample's sparse feature lists, which are [batch, steps, values].
#include "graph/pattern.h"
#include "ops/parsing/record_parser.h"
#include "passes/columns/rules.h"
#include "passes/match/indices.h"
#include "passes/match/numbers.h"
#include "passes/simplify/parts.h"

namespace fuseline::passes::columns {
namespace {

using namespace ir::patterns;

// The dense shape that goes with `indices`, if they are those of a parsed batch of feature lists.
ir::Operand shape_of_parsed_list(ir::Operand indices) {
  const ir::Node* node = indices->node();
  const auto* parser =
      node != nullptr ? dynamic_cast<const ops::RecordParser*>(node->instance().op.get()) : nullptr;
  if (parser == nullptr || indices->type().rank() != 2 || !indices->type().dim(1).is(3)) return {};
  for (const ops::FeatureRequest& feature : parser->schema().features) {
    if (feature.rows_output == indices->index() &&
        feature.layout == ops::FeatureRequest::Layout::kSparse) {
      return node->output(feature.extra_output);
    }
  }
  return {};
}

// What `part` is cut from, if it is the entries at `index` on the last axis of that.
ir::Operand source_of_entry(ir::Operand part, std::int64_t index) {
  const ir::Node* node = part->node();
  const auto taken = node != nullptr ? simplify::part_taken(*node) : std::nullopt;
  const bool matches = taken && taken->axis == node->input()->type().rank() - 1 &&
                       taken->begin == index && taken->count == 1;
  return matches ? node->input() : ir::Operand();
}

// A record is under 2 GiB, so int32 holds the sizes of whatever is parsed from it.
ir::Operand before_index_cast(ir::Operand value) {
  const ir::Node* cast = value ? value->made_by("Cast"_op) : nullptr;
  return cast != nullptr && is_index(value->type().dtype) ? cast->input() : value;
}

bool is_bound_to(const ir::Value& value, std::int64_t element) {
  return value.type().range == ops::IntRange{element, element};
}

}  // namespace

// A categorical sequence column flattens all axes after the steps, of which there is only one.
bool drop_sequence_reshape(ir::Node& reshape, Rewriter& /*rewriter*/) {
  static const ir::Pattern same_sizes =
      op("Pack"_op, {any("rows"), any("steps"), op("Prod"_op, {any("values"), ints({0})})});
  const ir::Operand shape = reshape.operand("input_shape"_in);
  const ir::Match found = match(before_index_cast(reshape.operand("new_shape"_in)), same_sizes);
  if (!found || shape_of_parsed_list(reshape.operand("input_indices"_in)) != shape ||
      !spells(found["rows"], {shape->type().elements->front()}) ||
      before_index_cast(source_of_entry(found["steps"], 1)) != shape ||
      before_index_cast(source_of_entry(found["values"], 2)) != shape) {
    return false;
  }
  Rewriter::replace(reshape, {reshape.operand("input_indices"_in), shape});
  return true;
}

// Each row's last step with a value, then zeros for the empty rows at the end of the batch.
bool fuse_sequence_length(ir::Node& concat, Rewriter& rewriter) {
  static const ir::Pattern ones =
      any("ones").where([](const ir::Value& v) { return is_bound_to(v, 1); }, "ones");
  static const ir::Pattern last_steps =
      op("SegmentMax"_op, {any("steps") + ones, any("rows")}).as("last");
  static const ir::Pattern exact = op("Cast"_op, {last_steps}).with("DstT", DType::kFloat64);
  static const ir::Pattern lengths =
      op("ConcatV2"_op,
         {op("Cast"_op, {op("Ceil"_op, {either({exact / constant("divisor"), exact})})}),
          op("Fill"_op, {any("batch") - any("counted"), ints({0})}), ints({0})});
  const ir::Match found = match(concat.output(), lengths);
  if (!found || concat.output()->type().dtype != DType::kInt64) return false;
  const ir::Operand indices = source_of_entry(found["steps"], 1);
  const ir::Operand shape = indices ? shape_of_parsed_list(indices) : ir::Operand();
  if (!shape || source_of_entry(found["rows"], 0) != indices ||
      found["steps"]->type().rank() != 1 ||
      !ops::provably_same_shape(found["ones"]->type(), found["steps"]->type()) ||
      !spells(found["batch"], {shape->type().elements->front()}) ||
      !spells(found["counted"], {found["last"]->type().dim(0)})) {
    return false;
  }
  double divisor = 1;
  if (const ir::Operand given = found["divisor"])
    divisor = given->type().rank() == 0 ? given->constant()->item<double>() : 0;
  constexpr double kLargestDivisor = 1 << 30;
  if (!(divisor >= 1 && divisor <= kLargestDivisor) ||
      divisor != static_cast<std::int64_t>(divisor))
    return false;
  Rewriter::replace(concat.output(),
                    rewriter.op("SequenceLengths"_op, {indices, shape},
                                {{"divisor", ops::Ints{static_cast<std::int64_t>(divisor)}}}));
  return true;
}

}  // namespace fuseline::passes::columns
