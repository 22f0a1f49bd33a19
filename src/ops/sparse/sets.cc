// Set operations. The last axis of a tensor lists the members of a set, and the others say which.

#include <algorithm>
#include <array>
#include <functional>
#include <tuple>

#include "core/tensor_values.h"
#include "ops/array/gather.h"
#include "ops/budgeted.h"
#include "ops/deadline_checker.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/sparse/coo.h"

namespace fuseline::ops {
namespace {

enum class Storage : std::uint8_t { kDense, kSparse };

struct Sets {
  Shape shape;    // Without the last axis.
  Tensor values;  // A vector.
  Ints owners;    // For each value, the flat position of its set.

  static Sets read(const Call& call, int first, Storage storage, bool validates) {
    const bool is_dense = storage == Storage::kDense;
    const Coo coo = is_dense ? Coo{.values = call[first].reshaped({call[first].size()}),
                                   .shape = call[first].shape()}
                             : Coo::read(call[first], call[first + 1], call[first + 2]);
    FL_CHECK(coo.rank() >= 2, "sets must have at least 2 axes, but have shape {}", coo.shape);
    coo.shape.element_count();  // Refuses a shape whose flat positions would overflow.
    Ints owners = is_dense ? Ints(coo.size())
                           : to_ints(flat_positions(call.context(), coo.indices, coo.shape));
    FL_CHECK(
        is_dense || !validates ||
            std::adjacent_find(owners.begin(), owners.end(), std::greater_equal()) == owners.end(),
        "indices must be in row-major order, each once");
    for (std::int64_t i = 0; i < coo.size(); ++i)
      owners[i] = (is_dense ? i : owners[i]) / coo.shape.back();
    return {coo.shape.slice(0, coo.rank() - 1), coo.values, std::move(owners)};
  }
};

// One value of one set, and the operands that have it.
struct Member {
  std::int64_t owner;
  std::int64_t number = 0;
  std::string_view text;
  unsigned sides = 0;  // Bit 0 for the first operand, and bit 1 for the second.

  auto key() const { return std::tie(owner, number, text); }
};

using Members = BudgetedVector<Member>;

// Each once, by set and then by value.
Members sorted_members(const Context& context, std::span<const Sets> operands) {
  Members all;
  for (std::size_t side = 0; side < operands.size(); ++side) {
    const Tensor& values = operands[side].values;
    const bool is_text = values.dtype() == DType::kString;
    const Ints numbers = is_text ? Ints(values.size()) : to_ints(values);
    for (std::int64_t i = 0; i < values.size(); ++i) {
      const std::string_view text = is_text ? values.data<std::string_view>()[i] : "";
      all.push_back({operands[side].owners[i], numbers[i], text, 1U << side});
    }
  }
  DeadlineChecker deadline(context);
  std::sort(all.begin(), all.end(), [&](const Member& a, const Member& b) {
    deadline.step(a.text.size());
    return a.key() < b.key();
  });
  Members distinct;
  for (const Member& member : all) {
    if (distinct.empty() || distinct.back().key() != member.key()) distinct.push_back(member);
    distinct.back().sides |= member.sides;
  }
  return distinct;
}

class SetOperation : public Op {
 public:
  SetOperation(AttrReader& attrs, Storage first, Storage second)
      : first_(first), second_(second), validates_(attrs.get<bool>("validate_indices", true)) {
    const auto name = attrs.get<std::string>("set_operation");
    keeps_ = {false, name == "a-b" || name == "union", name == "b-a" || name == "union",
              name == "intersection" || name == "union"};
    FL_CHECK(keeps_ != decltype(keeps_){}, "there is no set operation '{}'", name);
  }

  Types infer(const OperandTypes& in) const override {
    const bool is_dense = first_ == Storage::kDense;
    const Dim dense_rank = in[0].shape ? Dim(in[0].rank()) : Dim();
    return coo_types({}, is_dense ? dense_rank : in[2].dim(0), in[is_dense ? 0 : 1].layout());
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const std::array sets{Sets::read(call, 0, first_, validates_),
                          Sets::read(call, first_ == Storage::kDense ? 1 : 3, second_, validates_)};
    const Shape& outer = sets[0].shape;
    FL_CHECK(outer == sets[1].shape,
             "the shapes must agree but for their last axis, but start with {} and {}", outer,
             sets[1].shape);
    const DType dtype = sets[0].values.dtype();
    expect_dtype(sets[1].values, dtype, "the second set");
    Members members = sorted_members(call.context(), sets);
    std::erase_if(members, [&](const Member& member) { return !keeps_[member.sides]; });

    const std::int64_t count = std::ssize(members);
    Coo result{call.context().allocate(DType::kInt64, {count, outer.rank() + 1}),
               values_of(call.context(), members, dtype), outer};
    std::int64_t* index = result.indices.mutable_data<std::int64_t>().data();
    std::int64_t widest = 0;
    for (std::int64_t i = 0, position = 0; i < count; ++i, index += outer.rank() + 1) {
      position = i > 0 && members[i - 1].owner == members[i].owner ? position + 1 : 0;
      widest = std::max(widest, position + 1);
      index[outer.rank()] = position;
      std::int64_t owner = members[i].owner;
      for (int axis = outer.rank() - 1; axis >= 0; owner /= outer[axis--])
        index[axis] = owner % outer[axis];
    }
    result.shape.push_back(widest);
    result.emit(call);
  }

 private:
  static Tensor values_of(const Context& context, const Members& members, DType dtype) {
    if (dtype == DType::kString) {
      Tensor texts = context.allocate(dtype, {std::ssize(members)});
      std::transform(members.begin(), members.end(), texts.mutable_data<std::string_view>().begin(),
                     std::mem_fn(&Member::text));
      return texts;
    }
    Ints numbers(members.size());
    std::transform(members.begin(), members.end(), numbers.begin(), std::mem_fn(&Member::number));
    return from_ints(dtype, {std::ssize(members)}, numbers);
  }

  Storage first_;
  Storage second_;
  bool validates_;
  std::array<bool, 4> keeps_;  // By a member's sides.
};

class SetSize : public Op {
 public:
  explicit SetSize(AttrReader& attrs) : validates_(attrs.get<bool>("validate_indices", true)) {}

  Types infer(const OperandTypes& in) const override {
    std::optional<Dims> dims = in[2].spelled_shape();
    if (dims && !dims->empty()) dims->pop_back();
    return only(non_negative(Type(DType::kInt32, dims)));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const Sets sets = Sets::read(call, 0, Storage::kSparse, validates_);
    call.output() = call.context().zeros(DType::kInt32, sets.shape);
    const std::span<std::int32_t> sizes = call.output().mutable_data<std::int32_t>();
    for (const Member& member : sorted_members(call.context(), {&sets, 1})) {
      ++sizes[member.owner];
    }
  }

 private:
  bool validates_;
};

using enum Storage;

const OpFamily kSetsFamily{
    "sparse",
    {
        define<SetOperation, kDense, kDense>("DenseToDenseSetOperation"_op,
                                             {.operands = {"set1", "set2"}}),
        define<SetOperation, kDense, kSparse>(
            "DenseToSparseSetOperation"_op,
            {.operands = {"set1", "set2_indices", "set2_values", "set2_shape"}}),
        define<SetOperation, kSparse, kSparse>(
            "SparseToSparseSetOperation"_op,
            {.operands = {"set1_indices", "set1_values", "set1_shape", "set2_indices",
                          "set2_values", "set2_shape"}}),
        define<SetSize>("SetSize"_op, {.operands = {"set_indices", "set_values", "set_shape"}}),
    }};

}  // namespace
}  // namespace fuseline::ops
