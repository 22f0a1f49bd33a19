#include "passes/attention/view.h"

#include <algorithm>
#include <cmath>

#include "core/tensor_values.h"
#include "passes/match/numbers.h"
#include "passes/simplify/parts.h"
#include "passes/simplify/reshapes.h"

namespace fuseline::passes::attention {
namespace {

// Factors beyond these might overflow when multiplied together, where the graph does not.
constexpr double kLeastFactor = 1e-6;
constexpr double kLargestFactor = 1e6;

// An axis of size 1 that broadcasts is as good as none.
View without_idle_letters(View view) {
  for (int axis = 0; axis < std::ssize(view.layout); ++axis) {
    char& letter = view.layout[axis];
    if (view.value->type().dim(axis).is(1) && !ops::is_exact(letter)) letter = '_';
  }
  return view;
}

// The other axes keep their order and their sizes.
std::optional<View> before_unit_axes(const View& term, ir::Operand input) {
  View source{input, std::string(input->type().rank(), '_')};
  int next = 0;
  const auto skip_units = [&] {
    while (next < input->type().rank() && input->type().dim(next).is(1)) ++next;
  };
  for (int axis = 0; axis < std::ssize(term.layout); ++axis) {
    if (term.layout[axis] == '_') continue;
    skip_units();
    if (!provably_equal(input->type().dim(next), term.value->type().dim(axis))) return std::nullopt;
    source.layout[next++] = term.layout[axis];
  }
  skip_units();
  return next == input->type().rank() ? std::optional(source) : std::nullopt;
}

std::optional<View> before_repetition(const View& term, const ir::Node& node,
                                      const CoveredSizes& covered, std::int64_t stacked_heads) {
  const bool is_tile = node.is("Tile"_op);
  const ir::Type& sizes = node.operand(is_tile ? "multiples"_in : "shape"_in)->type();
  const ir::Type& input = node.input()->type();
  const int rank = static_cast<int>(term.layout.size());
  const int added = rank - input.rank();
  if (sizes.rank() != 1 || !sizes.elements || std::ssize(*sizes.elements) != rank || added < 0 ||
      (is_tile && added != 0)) {
    return std::nullopt;
  }
  std::string layout = term.layout;
  for (int axis = 0; axis < rank; ++axis) {
    const ir::Dim own = axis < added ? ir::Dim(1) : input.dim(axis - added);
    const ir::Dim asked = (*sizes.elements)[axis];
    char& letter = layout[axis];
    if (axis >= added && (is_tile ? asked.is(1) : provably_equal(own, asked))) continue;
    if (own.is(1) && !ops::is_exact(letter) && covered.covers(letter, asked)) {
      letter = '_';
    } else if (is_tile && ops::as_broadcast(letter) == kStackedHeads && asked.is(stacked_heads)) {
      letter = 'B';
    } else {
      return std::nullopt;
    }
  }
  return View{node.input(), layout.substr(added)};
}

}  // namespace

ir::Dim View::size(char letter) const {
  return axis(letter) < 0 ? ir::Dim() : value->type().dim(axis(letter));
}

void CoveredSizes::add(const View& scores) {
  for (const char letter : scores.layout) sizes_.emplace_back(letter, scores.size(letter));
}

bool CoveredSizes::covers(char letter, ir::Dim size) const {
  return size.is(1) || std::ranges::any_of(sizes_, [&](const auto& known) {
           return known.first == letter && provably_equal(known.second, size);
         });
}

bool CoveredSizes::covers(const View& view) const {
  for (int axis = 0; axis < std::ssize(view.layout); ++axis) {
    const char letter = view.layout[axis];
    if (ops::is_exact(letter) || !covers(letter, view.value->type().dim(axis))) return false;
  }
  return true;
}

std::optional<View> operand_view(const View& result, ir::Operand operand) {
  const int rank = operand->type().rank();
  if (rank < 0 || rank > std::ssize(result.layout)) return std::nullopt;
  return without_idle_letters({operand, result.layout.substr(result.layout.size() - rank)});
}

std::optional<View> before_transpose(const View& view) {
  const ir::Node* node = view.value->made_by("Transpose"_op);
  const std::optional<ops::Ints> order =
      node != nullptr ? simplify::axis_order(*node) : std::nullopt;
  if (!order || order->size() != view.layout.size()) return std::nullopt;
  View source{node->input(), view.layout};
  for (std::size_t axis = 0; axis < order->size(); ++axis) {
    source.layout[(*order)[axis]] = view.layout[axis];
  }
  return source;
}

std::optional<View> after_transpose(const View& view, const ir::Node& reader) {
  const std::optional<ops::Ints> order =
      reader.is("Transpose"_op) ? simplify::axis_order(reader) : std::nullopt;
  if (!order || order->size() != view.layout.size()) return std::nullopt;
  View result{reader.output(), ""};
  for (const std::int64_t axis : *order) result.layout += view.layout[axis];
  return result;
}

bool is_free_reshape(const ir::Node& node) {
  if (!node.is("ReshapeToSizes"_op)) return simplify::keeps_every_element(node);
  return node.operand_count() == 1 && provably_equal(node.input()->type().element_count(),
                                                     node.output()->type().element_count());
}

std::optional<View> before_move(const View& term, const CoveredSizes& covered,
                                std::int64_t stacked_heads) {
  const ir::Node* node = term.value->node();
  if (node == nullptr || node->operand_count() == 0 || !node->input()->type().shape) {
    return std::nullopt;
  }
  std::optional<View> source = before_transpose(term);
  if (node->is_any({"Tile"_op, "BroadcastTo"_op})) {
    source = before_repetition(term, *node, covered, stacked_heads);
  } else if (is_free_reshape(*node) || simplify::only_adds_axes(*node)) {
    source = before_unit_axes(term, node->input());
  }
  return source ? std::optional(without_idle_letters(*source)) : std::nullopt;
}

std::optional<Scaled> as_scaled(const ir::Value& value) {
  const ir::Node* node = value.node();
  if (node == nullptr || !node->is_any({"Mul"_op, "RealDiv"_op})) return std::nullopt;
  const int side = node->is("Mul"_op) && node->operand(0)->constant() != nullptr ? 0 : 1;
  const std::optional<double> number = scalar_number(node->operand(side));
  if (!number || !(std::abs(*number) >= kLeastFactor && std::abs(*number) <= kLargestFactor)) {
    return std::nullopt;
  }
  return Scaled{node->operand(1 - side), node->is("Mul"_op) ? *number : 1 / *number};
}

}  // namespace fuseline::passes::attention
