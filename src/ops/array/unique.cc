// Ops that find equal elements.

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

#include "core/tensor_values.h"
#include "ops/array/gather.h"
#include "ops/array/strided_copy.h"
#include "ops/axis_map.h"
#include "ops/budgeted.h"
#include "ops/deadline_checker.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// Distinct values, numbered in the order that they first appear.
struct Numbering {
  Ints numbers;  // Of each value.
  Ints firsts;   // For each number, where it first appears.
};

std::uint64_t hash_key(std::int64_t key) { return key; }
std::uint64_t hash_key(double key) { return key == 0 ? 0 : std::bit_cast<std::uint64_t>(key); }
std::uint64_t hash_key(std::string_view key) { return std::hash<std::string_view>{}(key); }

// The high bits of the result depend on all bits of `hash`, and on an address that differs from
// process to process, so that no request can choose ids that all collide.
std::uint64_t spread(std::uint64_t hash) {
  static constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  hash = (hash ^ reinterpret_cast<std::uintptr_t>(&kGoldenRatio)) * kGoldenRatio;
  return (hash ^ (hash >> 32U)) * kGoldenRatio;
}

template <typename Key>
Numbering number_keys(const Context& context, std::span<const Key> keys) {
  const int bits = static_cast<int>(std::bit_width(keys.size())) + 1;
  const std::size_t mask = (std::size_t{1} << bits) - 1;
  BudgetedVector<std::int64_t> table(mask + 1, -1);  // Open addressing, at most half full.
  Numbering result{.numbers = Ints(keys.size())};
  result.firsts.reserve(keys.size());
  DeadlineChecker deadline(context);
  for (std::int64_t i = 0; i < std::ssize(keys); ++i) {
    if constexpr (std::is_same_v<Key, std::string_view>) deadline.step(keys[i].size());
    bool is_new = true;
    // A NaN equals nothing, and a table full of them would be searched in vain.
    if constexpr (std::is_floating_point_v<Key>) is_new = !std::isnan(keys[i]);
    if (is_new) {
      std::size_t slot = spread(hash_key(keys[i])) >> (64 - bits);
      for (; table[slot] >= 0 && keys[table[slot]] != keys[i]; slot = (slot + 1) & mask) {
        deadline.step();
      }
      if (table[slot] >= 0) {
        result.numbers[i] = result.numbers[table[slot]];
        continue;
      }
      table[slot] = i;
    }
    result.numbers[i] = std::ssize(result.firsts);
    result.firsts.push_back(i);
  }
  return result;
}

Numbering number_elements(const Context& context, const Tensor& values) {
  const DType dtype = values.dtype();
  if (dtype == DType::kString) return number_keys(context, values.data<std::string_view>());
  if (is_floating(dtype)) return number_keys<double>(context, to_doubles(values));
  return number_keys(context, as_int64(values).data<std::int64_t>());
}

// Two rows are equal when their elements have the same numbers.
Numbering number_rows(const Context& context, const Tensor& values) {
  if (values.size() == values.dim(0)) return number_elements(context, values);
  const Ints elements = number_elements(context, values).numbers;
  const std::size_t bytes = values.shape().element_count(1, values.rank()) * sizeof(std::int64_t);
  Tensor keys = context.allocate(DType::kString, {values.dim(0)});
  const std::span rows = keys.mutable_data<std::string_view>();
  for (std::size_t row = 0; row < rows.size(); ++row) {
    rows[row] = {reinterpret_cast<const char*>(elements.data()) + row * bytes, bytes};
  }
  return number_keys<std::string_view>(context, rows);
}

enum class Counts : std::uint8_t { kWithout, kWith };

// The V2 forms have a second operand, which lists the axis to compare along, if any.
class Unique : public Op {
 public:
  Unique(AttrReader& attrs, Counts counts)
      : index_dtype_(index_dtype(attrs, "out_idx")), counts_(counts) {}

  Types infer(const OperandTypes& in) const override {
    const bool is_flat = in.size() == 1 || in[1].element_count().is(0);
    const std::optional<int> axis = is_flat ? 0 : known_axis(in[1].single_int(), in[0].rank());
    std::optional<Dims> dims;
    if (axis) {
      dims = is_flat ? Dims(1) : *in[0].shape;
      (*dims)[*axis] = Dim();
    }
    const Dim size = axis ? in[0].dim(*axis) : Dim();
    Types results{in[0].rearranged(dims), Type::vector(index_dtype_, size)};
    results[1].range = positions_in(size);
    if (counts_ == Counts::kWith) results.emplace_back(Type::vector(index_dtype_)).range.min = 1;
    return results;
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override { map.convert(0); }

  void run(Call& call) const override {
    const Context& context = call.context();
    const int axis = compared_axis(call);
    Shape order;  // Swaps that axis with axis 0, and so undoes itself.
    for (int i = 0; i < call[0].rank(); ++i) order.push_back(i);
    std::swap(order[0], order[axis]);
    const Tensor rows = transposed(context, call[0], order);
    const Numbering found = number_rows(context, rows);
    call.output(0) = transposed(context, take_rows(context, rows, found.firsts), order);
    call.output(1) = index_vector(context, index_dtype_, found.numbers);
    if (counts_ == Counts::kWithout) return;
    Ints counts(found.firsts.size());
    for (const std::int64_t number : found.numbers) ++counts[number];
    call.output(2) = index_vector(context, index_dtype_, counts);
  }

 private:
  static int compared_axis(const Call& call) {
    if (call.size() > 1) expect_rank(call[1], 1, "axis");
    if (call.size() > 1 && call[1].size() > 0) {
      return checked_axis(single_int(call[1], "axis"), call[0].rank());
    }
    expect_rank(call[0], 1, "x");
    return 0;
  }

  DType index_dtype_;
  Counts counts_;
};

// The elements of x that are not in y, and their positions.
class ListDiff : public Op {
 public:
  explicit ListDiff(AttrReader& attrs) : index_dtype_(index_dtype(attrs, "out_idx")) {}

  Types infer(const OperandTypes& in) const override {
    Types results{in[0].rearranged(Dims(1)), Type::vector(index_dtype_)};
    results[1].range = positions_in(in[0].dim(0));
    return results;
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const Context& context = call.context();
    const Tensor& x = call[0];
    const Tensor& y = call[1];
    expect_rank(x, 1, "x");
    expect_rank(y, 1, "y");
    expect_dtype(y, x.dtype(), "y");
    Tensor both = context.allocate(x.dtype(), {y.size() + x.size()});
    std::copy_n(x.bytes(), x.byte_size(),
                std::copy_n(y.bytes(), y.byte_size(), both.mutable_bytes()));
    const Numbering found = number_elements(context, both);
    Ints kept;
    for (std::int64_t i = 0; i < x.size(); ++i) {
      if (found.firsts[found.numbers[y.size() + i]] >= y.size()) kept.push_back(i);
    }
    call.output(0) = take_rows(context, x, kept);
    call.output(1) = index_vector(context, index_dtype_, kept);
  }

 private:
  DType index_dtype_;
};

const OpFamily kUniqueFamily{
    "array",
    {
        define<Unique, Counts::kWithout>("Unique"_op, {.operands = {"x"}}),
        define<Unique, Counts::kWithout>("UniqueV2"_op, {.operands = {"x", "axis"}}),
        define<Unique, Counts::kWith>("UniqueWithCounts"_op, {.operands = {"x"}}),
        define<Unique, Counts::kWith>("UniqueWithCountsV2"_op, {.operands = {"x", "axis"}}),
        define<ListDiff>("ListDiff"_op, {.operands = {"x", "y"}}),
    }};

}  // namespace
}  // namespace fuseline::ops
