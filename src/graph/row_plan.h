#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

// What the runtime needs to compute once what all rows of a call share, and to run a batch in
// blocks of rows. passes/batching/row_plan.h works it out, and the executor follows it.
namespace fuseline::ir {

// How a value in a batch of equal rows follows from the value for one of those rows.
struct RowLayout {
  enum class Kind : std::uint8_t {
    kUnknown,
    kWhole,      // The two are the same.
    kCopies,     // There is a copy for each row, side by side along `axis`.
    kPositions,  // The same, and each copy has the number of its row added, in `column`.
    kLimits,     // Each copy counts on from the last element of the one before.
    kSplits,     // A 0, and then limits.
    kSizes,      // The elements in `scaled` are multiplied by the number of rows.
  };

  Kind kind = Kind::kUnknown;
  int axis = 0;
  // The axis may have other factors, as in [8 * batch]. This is the one before the rows, or 0 if
  // only the one after them is known. `inner` is 0 where rows differ in their numbers of entries.
  std::int64_t outer = 1;
  std::int64_t inner = 1;
  int column = -1;           // Of the last axis, or -1 for all.
  std::uint32_t scaled = 0;  // A bit for each element.
};

// Some operands of a node, and the results that depend on no others. An op that serves several
// feature columns has a part for each, and most ops have one.
struct RowPart {
  struct Read {
    enum class Use : std::uint8_t {
      kShape,
      kElements,
      kRows,        // Elements, which tell the op how many rows there are.
      kBroadcasts,  // The same, and one row may stand for all.
    };

    // Counts through the node's operands, and on through the values that its regions capture,
    // without the constants among those.
    int index;
    RowLayout layout;
    Use use;
  };
  struct Result {
    int index;
    RowLayout layout;
    bool is_field;  // It is unpacked from an input, so its rows may be equal when those are not.
  };

  std::vector<Read> reads;  // Each value once. Those that are whole or unknown are left out.
  std::vector<Result> results;
  bool can_share = false;  // It may run on one row, if all that it reads has equal rows.
};

// Steps that give the same results when they are run on some of the rows at a time.
struct RowStretch {
  struct InputAxis {
    int input;
    int axis;
  };
  struct Result {
    std::size_t step;
    int index;
    RowLayout layout;
  };

  std::size_t first = 0;
  std::size_t end = 0;
  std::vector<Result> results{};  // Those that are read afterwards.
  // One row of its largest value takes this many bytes, times the sizes of these axes.
  std::int64_t row_bytes = 0;
  std::vector<InputAxis> row_factors{};
  std::int64_t least_rows = 1;  // That a block needs to repay reading the weights.
};

struct RowPlan {
  enum class Input : std::uint8_t {
    kRows,    // It has the batch on its first axis.
    kOneRow,  // Its first axis has size 1, and the graph repeats it.
    kWhole,
  };

  std::vector<Input> inputs;
  std::vector<std::vector<RowPart>> steps;  // For each node of the root but the constants.
  std::vector<RowLayout> results;
  std::vector<RowStretch> stretches;
  // Whether the graph makes equal rows by itself, and whether any result is a field.
  bool repeats_values = false;
  bool has_fields = false;
};

}  // namespace fuseline::ir
