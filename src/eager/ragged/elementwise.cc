// Elementwise functions of ragged tensors: broadcast the rows, then work on the flat values.

#include <algorithm>
#include <array>
#include <limits>

#include "eager/convert.h"
#include "eager/functions/selection.h"
#include "eager/ragged/parts.h"
#include "eager/registry.h"
#include "eager/run_op.h"
#include "fuseline/array.h"
#include "fuseline/math.h"
#include "fuseline/operators.h"
#include "fuseline/ragged.h"

namespace fuseline {
namespace eager {
namespace {

// An operand on its way to the common shape. `items[i]` is its item for the result's item i, at the
// level that has been reached. It is undefined while that is its item i.
struct Stretched {
  RaggedParts* parts;
  Tensor items{};

  Tensor picked(const Tensor& own) const { return items.defined() ? gather_rows(own, items) : own; }
};

// Only a uniform dimension of size 1 repeats; a ragged row of length 1 does not.
bool repeats(const Size& size) { return size.is_known() && size.number() == 1; }
bool may_repeat(const Size& size) { return !size.is_known() || size.number() == 1; }

constexpr std::string_view kMisfit = "cannot broadcast rows of different lengths";

Size common_size(const Size& a, const Size& b) {
  if (repeats(a) || repeats(b)) return repeats(a) ? b : a;
  if (a.is_known() && b.is_known()) {
    FL_CHECK(a.number() == b.number(), "cannot broadcast a size of {} to {}", b.number(),
             a.number());
    return a;
  }
  const Tensor x = a.tensor();
  const Tensor y = b.tensor();
  require(equal(x, y) | equal(x, 1) | equal(y, 1), kMisfit);
  return a.is_known() ? a : b.is_known() ? b : Size(where(equal(x, 1), y, x));
}

Size stretch_rows(std::vector<Stretched>& operands) {
  Size rows = operands[0].parts->rows();
  const auto fits = [&](const Stretched& each) {
    return are_known_equal(each.parts->rows(), rows);
  };
  if (std::ranges::all_of(operands, fits)) return rows;
  rows = 1;
  int deciding = 0;  // The operands that may have other than one row.
  for (const Stretched& operand : operands) {
    const Size own = operand.parts->rows();
    rows = common_size(rows, own);
    if (!repeats(own)) ++deciding;
  }
  for (Stretched& operand : operands) {
    const Size own = operand.parts->rows();
    if (repeats(own) ? !repeats(rows) : may_repeat(own) && deciding > 1) {
      operand.items = minimum(positions(rows), (own - 1).tensor());
    }
  }
  return rows;
}

RowPartition common_partition(const std::vector<Stretched>& operands, int level, const Size& rows) {
  Size width = 1;
  Tensor lengths;
  const RowPartition* unchanged = nullptr;
  for (const Stretched& operand : operands) {
    const RowPartition& own = operand.parts->partitions[level];
    if (own.uniform_length) {
      width = common_size(width, *own.uniform_length);
      continue;
    }
    const Tensor own_lengths = operand.picked(own.lengths());
    FL_CHECK(!lengths.defined() || require_same(lengths, own_lengths, kMisfit), "{} on axis {}",
             kMisfit, level + 1);
    lengths = own_lengths;
    if (!operand.items.defined()) unchanged = &own;
  }
  if (!lengths.defined()) return RowPartition::uniform(rows, width);
  FL_CHECK(repeats(width) ||
               require_all(equal(lengths, width.tensor()) | equal(width.tensor(), 1), kMisfit),
           "{} on axis {}", kMisfit, level + 1);
  return unchanged != nullptr ? *unchanged : RowPartition::from_lengths(lengths);
}

void descend(Stretched& operand, int level, const RowPartition& common) {
  const RowPartition& own = operand.parts->partitions[level];
  if (own.uniform_length && may_repeat(*own.uniform_length)) {
    const Tensor rows = common.row_ids();
    operand.items = operand.items.defined() ? gather_rows(operand.items, rows) : rows;
    if (repeats(*own.uniform_length)) return;
    const Tensor length = own.uniform_length->tensor();
    operand.items = operand.items * length + minimum(common.columns(), length - 1);
  } else if (operand.items.defined()) {
    const Tensor starts = operand.picked(own.splits);
    operand.items = runs(starts, starts + common.lengths()).positions;
  }
}

// Leaves in each operand flat values that a dense function can broadcast, and returns the rows of
// the result.
RaggedParts broadcast(std::span<RaggedParts> operands) {
  RaggedParts result;
  int rank = 0;
  int item_rank = std::numeric_limits<int>::max();
  for (const RaggedParts& operand : operands) {
    rank = std::max(rank, operand.rank());
    if (operand.ragged_rank() == 0) continue;
    item_rank = std::min(item_rank, operand.flat.rank() - 1);
    result.splits_dtype = operand.splits_dtype;
  }
  const int levels = rank - 1 - item_rank;

  std::vector<Stretched> stretched;
  for (RaggedParts& operand : operands) {
    if (operand.rank() <= item_rank) continue;  // It fits within one item.
    while (operand.rank() < rank) operand = operand.expanded(0);
    operand = operand.deepened(levels);
    stretched.push_back({&operand});
  }
  const RaggedParts& first = *stretched[0].parts;
  if (std::all_of(stretched.begin(), stretched.end(), [&](const Stretched& operand) {
        return are_known_same_rows(operand.parts->partitions, first.partitions);
      })) {
    result.partitions = first.partitions;
    for (const Stretched& operand : stretched) {
      for (int level = 0; level < levels; ++level) {
        if (!operand.parts->partitions[level].uniform_length)
          result.partitions[level].uniform_length.reset();
      }
    }
    return result;
  }

  Size rows = stretch_rows(stretched);
  for (int level = 0; level < levels; ++level) {
    result.partitions.push_back(common_partition(stretched, level, rows));
    rows = result.partitions.back().items;
    for (Stretched& operand : stretched) descend(operand, level, result.partitions.back());
  }
  for (const Stretched& operand : stretched)
    operand.parts->flat = operand.picked(operand.parts->flat);
  return result;
}

Value unary(const Api& api, const Arguments& call) {
  const RaggedParts x = RaggedParts::of(call[0]);
  return x.with_flat(api.call_with(call, {address_of(x.flat)}));
}

Value binary(const Api& api, const Arguments& call) {
  std::vector<RaggedParts> operands = RaggedParts::of_each(std::array{&call[0], &call[1]});
  RaggedParts result = broadcast(operands);
  result.flat = api.call_with(call, {address_of(operands[0].flat), address_of(operands[1].flat)});
  return std::move(result).to_value();
}

Value ragged_where(const Value& condition, const Value& x, const Value& y) {
  if (x.is_none() != y.is_none()) fail(ErrorCode::kBadValue, "give both `x` and `y`, or neither");
  if (x.is_none()) {
    const SparseTensor entries = condition.as<RaggedTensor>().to_sparse();
    return gather_rows(entries.indices(), true_positions(entries.values()));
  }
  std::vector<RaggedParts> operands = RaggedParts::of_each(std::array{&x, &y});
  operands.push_back(RaggedParts::of(condition, DType::kBool));
  RaggedParts result = broadcast(operands);
  result.flat = where(operands[2].flat, operands[0].flat, operands[1].flat);
  return std::move(result).to_value();
}

}  // namespace

void support_ragged_elementwise(Registry& registry) {
  const TypePattern ragged = type_of<RaggedTensor>();
  for (const std::unique_ptr<Api>& each : registry.all()) {
    const Api& api = *each;
    if (api.info().kind == ApiInfo::Kind::kUnaryElementwise) {
      registry.support(api.info().name, {{{0, ragged}}},
                       [&api](const Arguments& call) { return unary(api, call); });
    } else if (api.info().kind == ApiInfo::Kind::kBinaryElementwise) {
      registry.support(api.info().name, {{{0, ragged}}, {{1, ragged}}},
                       [&api](const Arguments& call) { return binary(api, call); });
    }
  }
  registry.support("where", {{{0, ragged}}, {{1, ragged}}, {{2, ragged}}}, ragged_where);
}

}  // namespace eager

Value ragged::map_flat_values(const std::function<Value(const Value::List&)>& op,
                              const Value::List& arguments) {
  const eager::RaggedParts* rows = nullptr;
  Value::List flat = arguments;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto* ragged = arguments[i].get_if<RaggedTensor>();
    if (ragged == nullptr) continue;
    const eager::RaggedParts& parts = eager::RaggedParts::of(*ragged);
    if (rows == nullptr) rows = &parts;
    if (parts.ragged_rank() != rows->ragged_rank()) {
      fail(ErrorCode::kBadValue, "the arguments have ragged ranks {} and {}", rows->ragged_rank(),
           parts.ragged_rank());
    }
    constexpr std::string_view kMessage = "all ragged arguments must have the same row splits";
    FL_CHECK(require_same_rows(parts.partitions, rows->partitions, kMessage), "{}", kMessage);
    flat[i] = parts.flat;
  }
  return rows == nullptr ? op(flat) : rows->with_flat(op(flat));
}

}  // namespace fuseline
