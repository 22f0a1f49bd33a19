#include "runtime/rows/rules.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <numeric>

#include "ops/linalg/dense.h"
#include "ops/rnn/recurrent_options.h"
#include "runtime/rows/site.h"

namespace fuseline::runtime {

bool RowSite::only_rows(int operand) const {
  return is(operand, Kind::kRows) &&
         std::ranges::count(in, Kind::kShared, &RowFact::kind) == size() - 1;
}

std::optional<std::vector<std::int64_t>> RowSite::axes(int operand, int rank) const {
  std::optional<std::vector<std::int64_t>> axes = type(operand).ints();
  if (!axes || rank < 0) return std::nullopt;
  for (std::int64_t& axis : *axes) axis += axis < 0 ? rank : 0;
  return axes;
}

RowSite::Result RowSite::moved(int operand, int axis) const {
  return all({.kind = Kind::kRows, .axis = axis, .slices = in[operand].slices});
}

RowFact RowSite::broadcast(std::span<const int> operands) const {
  const int rank = result_rank();
  std::optional<RowFact> result;
  for (const int i : operands) {
    if (is(i, Kind::kShared)) continue;
    // With unknown ranks, only a value and scalars are sure to line up.
    const bool lines_up = rank >= 0 ? type(i).rank() >= 0 : !result;
    RowFact fact = in[i];
    if (rank >= 0) fact.axis += rank - type(i).rank();
    if (!lines_up || (fact.kind != Kind::kRows && fact.kind != Kind::kEntries)) return {};
    if (fact.kind == Kind::kEntries && fact.axis != 0) return {};
    if (result && (result->kind != fact.kind || result->axis != fact.axis)) return {};
    if (result && result->list != fact.list) return {};
    result = fact;
  }
  if (!result) return {};
  for (const int i : operands) {
    if (!is(i, Kind::kShared) || type(i).rank() == 0) continue;
    const int axis = result->axis - (rank - type(i).rank());
    if (rank < 0 || type(i).rank() < 0 || (axis >= 0 && !type(i).dim(axis).is(1))) return {};
  }
  return *result;
}

namespace {

using Kind = RowFact::Kind;
using Result = RowSite::Result;

Result elementwise(const RowSite& site) {
  // dynamic_rnn asserts that two inputs have the same batch.
  if (site.node.is("Equal") && site.is(0, Kind::kSizes) && site.is(1, Kind::kSizes) &&
      site.in[0].axis == site.in[1].axis && ops::provably_same_shape(site.type(0), site.type(1))) {
    return site.all({.kind = Kind::kShared});
  }
  std::vector<int> operands(site.size());
  std::iota(operands.begin(), operands.end(), 0);
  return site.all(site.broadcast(operands));
}

// The first version's: a vector of conditions picks whole rows.
Result select(const RowSite& site) {
  if (site.type(0).rank() != 1) return elementwise(site);
  return site.kept_if(site.has_rows_on(0, 0) && site.has_rows_on(1, 0) && site.has_rows_on(2, 0),
                      1);
}

Result table_lookup(const RowSite& site) {
  const bool has_keys = site.is(1, Kind::kRows) || site.is(1, Kind::kEntries);
  return site.kept_if(site.is(0, Kind::kShared) && has_keys && site.is(2, Kind::kShared), 1);
}

Result search(const RowSite& site) {
  return site.kept_if(site.only_rows(1) && site.in[1].axis == 1, 1);
}

Result over_last_axes(const RowSite& site, int count) {
  return site.kept_if(
      site.only_rows(0) && count > 0 && site.in[0].axis < site.type(0).rank() - count, 0);
}

Result over_last_axis(const RowSite& site) { return over_last_axes(site, 1); }
Result layer_norm(const RowSite& site) { return over_last_axes(site, site.type(1).rank()); }

Result over_images(const RowSite& site) {
  const bool learns =
      site.node.is("FusedBatchNormV3") && site.node.attrs().get<bool>("is_training");
  if (learns || !site.only_rows(0) || site.in[0].axis != 0) return std::nullopt;
  RowFacts results(site.node.output_count());
  results[0] = site.in[0];
  return results;
}

Result reduction(const RowSite& site) {
  const int rank = site.type(0).rank();
  const auto axes = site.size() == 2 ? site.axes(1, rank) : std::nullopt;
  if (!site.only_rows(0) || !axes || axes->empty() || site.result_rank() < 0) return std::nullopt;
  const int axis = site.in[0].axis;
  if (std::ranges::count(*axes, axis) > 0) {
    if (!site.node.is("All") || site.result_rank() != 0) return std::nullopt;
    return site.all({.kind = Kind::kEvery});
  }
  if (site.result_rank() == rank) return site.moved(0, axis);
  const auto before = std::ranges::count_if(*axes, [&](auto other) { return other < axis; });
  return site.moved(0, axis - static_cast<int>(before));
}

Result assertion(const RowSite& site) {
  return site.is(0, Kind::kShared) || site.is(0, Kind::kEvery) ? site.all({}) : std::nullopt;
}

Result product(const RowSite& site) {
  const bool is_plain = site.node.is("MatMul");
  const bool transposes = site.node.attrs().get<bool>(is_plain ? "transpose_a" : "adj_x");
  const int rank = site.result_rank();
  if (rank < 2 || site.type(0).rank() < 2 || site.type(1).rank() < 2) return std::nullopt;
  if (site.only_rows(0) && site.type(1).rank() == 2 && site.in[0].axis == rank - 2) {
    return site.kept_if(!transposes, 0);
  }
  const RowFact fact = site.broadcast(std::array{0, 1});
  return fact.kind == Kind::kRows && fact.axis < rank - 2 ? site.all(fact) : std::nullopt;
}

Result dense(const RowSite& site) {
  const ops::DenseOptions options = ops::DenseOptions::of(site.node.attrs());
  if (!site.is(1, Kind::kShared) || (options.has_bias && !site.is(2, Kind::kShared)) ||
      (options.has_scale && !site.is(options.scale_position(), Kind::kShared)) ||
      !site.is(0, Kind::kRows) || site.in[0].axis >= site.type(0).rank() - 1) {
    return std::nullopt;
  }
  return site.all(
      site.broadcast(std::array{0, options.has_addend ? options.addend_position() : 0,
                                options.has_residual ? options.residual_position() : 0}));
}

Result recurrent(const RowSite& site) {
  const auto has = [&](const char* name) {
    const ops::Attr* attr = site.node.attrs().find(name);
    return attr != nullptr && *attr->get_if<bool>();
  };
  bool fits = site.has_rows_on(0, has("time_major") ? 1 : 0) && site.is(1, Kind::kShared) &&
              site.is(2, Kind::kShared);
  int operand = 3;
  if (has("has_lengths")) fits &= site.has_rows_on(operand++, 0);
  if (has("has_mask")) fits &= site.has_rows_on(operand++, has("mask_time_major") ? 1 : 0);
  for (const char* state : {"has_initial_h", "has_initial_c"}) {
    if (!has(state)) continue;
    const bool is_for_all = site.is(operand, Kind::kShared) && site.type(operand).dim(0).is(1);
    fits &= is_for_all || site.has_rows_on(operand, 0);
    ++operand;
  }
  while (operand < site.size()) fits &= site.is(operand++, Kind::kShared);
  if (!fits) return std::nullopt;
  Result results = site.moved(0, 0);
  (*results)[ops::kOutputH].axis = has("output_time_major") ? 1 : 0;
  return results;
}

constexpr RowRule kRules[] = {
    {"AddN AsString Bucketize CheckNumerics ClipByValue EnsureShape Identity OnesLike "
     "StaticRegexFullMatch StaticRegexReplace StringJoin StringLength StringLower StringStrip "
     "StringToHashBucket StringToHashBucketFast StringToHashBucketStrong StringToNumber "
     "StringUpper ZerosLike",
     elementwise},
    {"Select", select},
    {"LookupTableFindV2", table_lookup},
    {"LowerBound UpperBound", search},
    {"BiasAdd LogSoftmax Softmax TopK TopKV2", over_last_axis},
    {"LayerNorm", layer_norm},
    {"AvgPool Conv2D DepthwiseConv2dNative FusedBatchNormV3 MaxPool", over_images},
    {"All Any ArgMax ArgMin Cumprod Cumsum EuclideanNorm Max Mean Min Prod ReduceJoin Sum",
     reduction},
    {"Assert", assertion},
    {"BatchMatMul BatchMatMulV2 MatMul", product},
    {"Dense", dense},
    {"DynamicGRU DynamicLSTM", recurrent},
};

auto rules_by_op() {
  absl::flat_hash_map<std::string_view, Result (*)(const RowSite&)> by_op;
  for (const auto rules :
       {std::span<const RowRule>(kRules), layout_row_rules(), column_row_rules()}) {
    for (const RowRule& rule : rules) {
      for (std::string_view names = rule.ops; !names.empty();) {
        const std::string_view name = names.substr(0, names.find(' '));
        by_op[name] = rule.apply;
        names.remove_prefix(std::min(name.size() + 1, names.size()));
      }
    }
  }
  return by_op;
}

}  // namespace

std::optional<RowFacts> apply_row_rule(const ir::Node& node, std::span<const RowFact> operands) {
  static const auto by_op = rules_by_op();
  const RowSite site{node, operands};
  if (const auto rule = by_op.find(node.op_name()); rule != by_op.end()) return rule->second(site);
  return node.traits().elementwise ? elementwise(site) : std::nullopt;
}

}  // namespace fuseline::runtime
