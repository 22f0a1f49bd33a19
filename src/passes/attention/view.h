#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "ops/nn/attention_options.h"

// However a library arranges the axes of attention, each tensor is a view with a letter for each
// axis. An op that only moves elements changes the letters, and so need not run.
namespace fuseline::passes::attention {

// Beside the letters of ops/nn/attention_options.h: the heads' batches, one after another.
inline constexpr char kStackedHeads = 's';

struct View {
  ir::Operand value;
  std::string layout;

  int axis(char letter) const { return ops::axis_of(layout, letter); }
  // Unknown if it has no such axis.
  ir::Dim size(char letter) const;
};

// The sizes that the scores are known to have been broadcast against.
class CoveredSizes {
 public:
  void add(const View& scores);
  // Whether broadcasting an axis with this letter to `size` would leave the scores as they are.
  bool covers(char letter, ir::Dim size) const;
  bool covers(const View& view) const;

 private:
  std::vector<std::pair<char, ir::Dim>> sizes_;
};

// An operand of the elementwise op that makes `result`. Absent if its rank is unknown.
std::optional<View> operand_view(const View& result, ir::Operand operand);

// These are absent unless the node is a Transpose that is sure to be accepted.
std::optional<View> before_transpose(const View& view);
std::optional<View> after_transpose(const View& view, const ir::Node& reader);

// Whether it only reshapes its first operand, and accepts it in every run.
bool is_free_reshape(const ir::Node& node);

// A term of the scores as it was before one transposition, new axis or repetition. The scores have
// `stacked_heads` along kStackedHeads.
std::optional<View> before_move(const View& term, const CoveredSizes& covered,
                                std::int64_t stacked_heads);

// x for x * c or x / c, where c is such a constant and an ordinary number.
struct Scaled {
  ir::Operand x;
  double factor;
};
std::optional<Scaled> as_scaled(const ir::Value& value);

}  // namespace fuseline::passes::attention
