#include <algorithm>
#include <limits>

#include "core/tensor_values.h"
#include "graph/pattern.h"
#include "ops/tables/table.h"
#include "passes/columns/rules.h"
#include "passes/columns/sparse_rows.h"
#include "passes/match/indices.h"
#include "passes/match/numbers.h"

namespace fuseline::passes::columns {
namespace {

using namespace ir::patterns;
using ops::Ints;

// Whether an AsString gives an integer's digits and nothing else.
bool prints_digits(const ir::Node& as_string) {
  return is_index(as_string.input()->type().dtype) &&
         as_string.attrs().get<std::int64_t>("width") <= 1 &&
         as_string.attrs().get<std::string>("fill").empty();
}

// The one value that fills `filled`, which is a scalar or has the shape of `like`.
std::optional<std::int64_t> fill_value(ir::Operand filled, ir::Operand like) {
  const ir::Type& type = filled->type();
  if (type.rank() == 0) return type.single_int();
  if (type.range.min != type.range.max || !ops::provably_same_shape(type, like->type())) return {};
  return type.range.min;
}

struct OovBuckets {
  std::int64_t start;
  std::int64_t count;
};

// Matches a constant, or a constant plus the hash bucket of `keys`.
std::optional<OovBuckets> as_oov_buckets(ir::Operand ids, ir::Operand keys) {
  if (const auto id = fill_value(ids, keys)) return OovBuckets{*id, 1};
  static const ir::Pattern hashed = op("HashIds"_op, {any("keys")}).as("hash");
  static const ir::Pattern shifted = either({hashed + constant("start"), hashed});
  const ir::Match found = match(ids, shifted);
  if (!found || found["keys"] != before_exact_casts(keys)) return {};
  const auto start = found["start"] ? scalar_int(found["start"]) : 0;
  if (!start) return {};
  return OovBuckets{*start, setting(*found.node("hash"), "buckets")};
}

// Whether `offsets` is `stride` times each element's position in its row.
std::optional<std::int64_t> position_stride(ir::Operand offsets, ir::Dim rows, std::int64_t width) {
  if (offsets->type().rank() != 1) return {};
  static const ir::Pattern scaled = constant("stride") * any("positions");
  if (const ir::Match found = match(offsets, scaled)) {
    return repeats_positions(found["positions"], rows, width) ? scalar_int(found["stride"])
                                                              : std::nullopt;
  }
  // With a fixed batch size, the product has been folded.
  const Tensor* folded = offsets->constant();
  if (folded == nullptr || !(rows * width).is(folded->size())) return {};
  const std::vector<std::int64_t> values = to_ints(*folded);
  const std::int64_t stride = width > 1 && !values.empty() ? values[1] : 0;
  for (std::int64_t i = 0; i < values.size(); ++i) {
    if (values[i] != i % width * stride) return {};
  }
  return stride;
}

}  // namespace

bool fuse_hash(ir::Node& hash, Rewriter& rewriter) {
  ir::Operand values = hash.input();
  if (values->type().dtype != DType::kString) return false;
  if (const ir::Node* text = values->made_by("AsString"_op);
      text != nullptr && prints_digits(*text)) {
    values = before_exact_casts(text->input());
  }
  const Ints buckets{hash.attrs().get<std::int64_t>("num_buckets")};
  Rewriter::replace(hash.output(), rewriter.op("HashIds"_op, {values}, {{"buckets", buckets}}));
  return true;
}

bool fuse_vocabulary(ir::Node& find, Rewriter& rewriter) {
  const ops::Table* table = ops::Table::of(find.operand("table_handle"_in)->type());
  const auto missing = scalar_int(find.operand("default_value"_in));
  if (table == nullptr || !missing || !table->is_filled() || table->key_shape().rank() != 0 ||
      table->value_shape().rank() != 0 || table->value_dtype() != DType::kInt64 ||
      find.output()->type().dtype != DType::kInt64) {
    return false;
  }
  Rewriter::replace(
      find.output(),
      rewriter.op(
          "VocabularyIds"_op, {find.operand("table_handle"_in), find.operand("keys"_in)},
          {{"missing", Ints{*missing}}, {"oov_start", Ints{*missing}}, {"oov_buckets", Ints{1}}}));
  return true;
}

// Feature columns ask whether the key was found, and Keras whether it was not.
bool absorb_oov_buckets(ir::Node& select, Rewriter& rewriter) {
  const ir::Node* test = select.operand("condition"_in)->node();
  if (test == nullptr || !test->is_any({"NotEqual"_op, "Equal"_op})) return false;
  const ir::Operand found = select.operand(test->is("NotEqual"_op) ? "t"_in : "e"_in);
  const ir::Node* lookup = found->made_by("VocabularyIds"_op);
  if (lookup == nullptr || lookup->output_count() != 1) return false;
  const int side = test->operand(0) == found ? 0 : 1;
  const std::int64_t missing = setting(*lookup, "missing");
  if (test->operand(side) != found || scalar_int(test->operand(1 - side)) != missing ||
      setting(*lookup, "oov_start") != missing || setting(*lookup, "oov_buckets") != 1) {
    return false;
  }
  const ir::Operand other = select.operand(test->is("NotEqual"_op) ? "e"_in : "t"_in);
  const auto oov = as_oov_buckets(other, lookup->operand("keys"_in));
  // The first version of Select does not broadcast its branches.
  if (!oov || (select.is("Select"_op) && other->type().rank() != found->type().rank()))
    return false;

  const ir::Attrs attrs =
      lookup->attrs().with("oov_start", Ints{oov->start}).with("oov_buckets", Ints{oov->count});
  Rewriter::replace(select.output(), rewriter.op("VocabularyIds"_op, lookup->operands(), attrs));
  return true;
}

bool fuse_identity(ir::Node& select, Rewriter& rewriter) {
  static const ir::Pattern outside =
      op("LogicalOr"_op, {op("Less"_op, {any("values"), constant("zero")}),
                          op("GreaterEqual"_op, {any("values"), constant("count")})});
  const ir::Operand values = select.operand("e"_in);
  const ir::Match found = match(select.operand("condition"_in), outside);
  if (!found || found["values"] != values || values->type().dtype != DType::kInt64 ||
      scalar_int(found["zero"]) != 0 || scalar_int(found["count"]) <= 0) {
    return false;
  }
  const auto fallback = fill_value(select.operand("t"_in), values);
  if (!fallback ||
      (select.is("Select"_op) && select.operand("t"_in)->type().rank() != values->type().rank()))
    return false;
  Rewriter::replace(select.output(), rewriter.op("IdentityIds"_op, {before_exact_casts(values)},
                                                 {{"count", Ints{*scalar_int(found["count"])}},
                                                  {"fallback", Ints{*fallback}}}));
  return true;
}

ir::Node& build_bucket_ids(const ir::Node& bucketize, std::int64_t stride,
                           const ir::Builder& builder) {
  const auto& boundaries = bucketize.attrs().get<ops::Floats>("boundaries");
  return builder.node("BucketIds"_op, {bucketize.input()},
                      {{"boundaries", boundaries},
                       {"boundary_count", Ints{static_cast<std::int64_t>(boundaries.size())}},
                       {"stride", Ints{stride}}});
}

// A bucketized column gives each position in a row ids of its own. If there is one position and the
// batch size is fixed, the offsets were zeros, and are gone.
bool fuse_bucket_ids(ir::Node& last, Rewriter& rewriter) {
  static const ir::Pattern flat = op("Reshape"_op, {op("Bucketize"_op).as("buckets"), ints({-1})});
  static const ir::Pattern shifted = either({flat + any("offsets"), flat});
  const ir::Match found = match(last.output(), shifted);
  const auto uses = last.output()->uses();
  const auto adds = [](const ir::Use& use) { return use.node->is("AddV2"_op); };
  if (!found || (!found["offsets"] && std::any_of(uses.begin(), uses.end(), adds))) return false;
  const ir::Type& buckets = found["buckets"]->type();
  if (buckets.rank() != 2 || !buckets.dim(1).is_known() || buckets.dim(1).is(0)) return false;
  const std::int64_t width = buckets.dim(1).value();
  const auto stride =
      found["offsets"] ? position_stride(found["offsets"], buckets.dim(0), width) : 0;
  const std::int64_t room = std::numeric_limits<std::int32_t>::max() - buckets.range.max;
  if (!stride || *stride < 0 || *stride > room / width) return false;

  const ir::Node& ids = build_bucket_ids(*found.node("buckets"), *stride, rewriter);
  Rewriter::replace(last.output(),
                    rewriter.op("Cast"_op, {ids.output()}, {{"DstT", DType::kInt32}}));
  return true;
}

}  // namespace fuseline::passes::columns
