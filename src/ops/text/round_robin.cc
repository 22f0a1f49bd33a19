// Cuts the segments of each row to a total length, as if they took turns to keep a token.

#include <algorithm>
#include <numeric>

#include "ops/array/gather.h"
#include "ops/axis_map.h"
#include "ops/budgeted.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/ragged/row_splits.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// Lowers `lengths` to what each may keep.
void share_in_turns(std::int64_t budget, Ints& lengths, Ints& sorted) {
  sorted = lengths;
  std::ranges::sort(sorted);
  std::int64_t open = std::ssize(sorted);
  for (const std::int64_t shortest : sorted) {
    if (shortest * open > budget) break;
    budget -= shortest;
    --open;
  }
  if (open == 0) return;
  const std::int64_t rounds = budget / open;
  std::int64_t last_round = budget % open;
  for (std::int64_t& length : lengths) {
    if (length > rounds) length = rounds + (last_round-- > 0 ? 1 : 0);
  }
}

enum class Trimmed : std::uint8_t { kValues, kMasks };

// (budget, each segment's values, each one's row splits) -> the same without the budget, or masks.
class RoundRobin final : public Op {
 public:
  explicit RoundRobin(Trimmed result) : result_(result) {}

  Types infer(const OperandTypes& in) const override {
    const int count = segment_count(in.size());
    Types results;
    for (int i = 1; i <= count; ++i) {
      results.push_back(result_ == Trimmed::kMasks ? Type::vector(DType::kBool, in[i].dim(0))
                                                   : in[i].rearranged(Dims(1)));
    }
    for (int i = 1; i <= count && result_ == Trimmed::kValues; ++i)
      results.push_back(non_negative(in[count + i].layout()));
    return results;
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    const int count = segment_count(in.size());
    const AxisMap::Label rows = map.new_label();
    for (int i = 0; i < count; ++i) {
      const AxisMap::List list = map.given_list(rows);
      map.ragged(list, In(1 + i), In(1 + count + i), AxisMap::Form::kSplits);
      if (result_ == Trimmed::kMasks) {
        map.values(list, Out(i));
      } else {
        map.convert(1 + i, i);
        map.ragged(map.new_list(rows), Out(i), Out(count + i), AxisMap::Form::kSplits);
      }
    }
  }

  void run(Call& call) const override {
    const std::int64_t budget = scalar_int(call[0], "max_sequence_length");
    FL_CHECK(budget >= 0, "expected a max_sequence_length of at least 0, found {}", budget);
    const std::vector<RowSplits> segments = read_segments(call);
    const int count = static_cast<int>(segments.size());

    // For each segment: the positions of the values that stay, and their row splits.
    std::vector<BudgetedVector<std::int64_t>> kept(count);
    std::vector<BudgetedVector<std::int64_t>> splits(count, {0});
    Ints lengths(count);
    Ints scratch;
    for (std::int64_t row = 0; row < segments[0].rows(); ++row) {
      for (int i = 0; i < count; ++i) lengths[i] = segments[i].length(row);
      share_in_turns(budget, lengths, scratch);
      for (int i = 0; i < count; ++i) {
        kept[i].resize(kept[i].size() + lengths[i]);
        std::iota(kept[i].end() - lengths[i], kept[i].end(), segments[i].begin(row));
        splits[i].push_back(std::ssize(kept[i]));
      }
    }

    for (int i = 0; i < count; ++i) {
      if (result_ == Trimmed::kMasks) {
        call.output(i) = call.context().zeros(DType::kBool, call[1 + i].shape());
        for (const std::int64_t at : kept[i]) call.output(i).mutable_data<bool>()[at] = true;
      } else {
        call.output(i) = take_rows(call.context(), call[1 + i], kept[i]);
        call.output(count + i) =
            index_vector(call.context(), call[1 + count + i].dtype(), splits[i]);
      }
    }
  }

 private:
  static int segment_count(int operands) {
    FL_CHECK(operands >= 3 && operands % 2 == 1,
             "expected a length, and values and row splits for each segment, found {} operands",
             operands);
    return operands / 2;
  }

  static std::vector<RowSplits> read_segments(const Call& call) {
    const int count = segment_count(call.size());
    std::vector<RowSplits> segments;
    for (int i = 1; i <= count; ++i) {
      expect_rank(call[i], 1, "input_values");
      const RowSplits& own = segments.emplace_back(call[count + i], call[i].size());
      FL_CHECK(own.items() == call[i].size(), "row splits end at {}, but there are {} values",
               own.items(), call[i].size());
      FL_CHECK(own.rows() == segments[0].rows(), "expected {} rows in each segment, found {}",
               segments[0].rows(), own.rows());
    }
    return segments;
  }

  Trimmed result_;
};

constexpr OperandSpecs kRoundRobinOperands{"max_sequence_length", variadic("input_values"),
                                           variadic("input_row_splits")};

const OpFamily kRoundRobinFamily{
    "text",
    {define<RoundRobin, Trimmed::kValues>(
         "RoundRobinTrim"_op,
         {.operands = kRoundRobinOperands, .aliases = {"TFText>RoundRobinTrim"}}),
     define<RoundRobin, Trimmed::kMasks>(
         "RoundRobinGenerateMasks"_op,
         {.operands = kRoundRobinOperands, .aliases = {"TFText>RoundRobinGenerateMasks"}})}};

}  // namespace
}  // namespace fuseline::ops
