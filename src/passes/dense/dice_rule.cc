#include "passes/dense/dice_rule.h"

#include "graph/pattern.h"
#include "passes/dense/affine.h"
#include "passes/dense/dense_passes.h"

namespace fuseline::passes {

bool fuse_dice(ir::Node& root, Rewriter& rewriter) {
  using namespace ir::patterns;
  static const ir::Pattern kDice = [] {
    const ir::Pattern x = any("x");
    const ir::Pattern p = sigmoid(any("normalised")).as("p");
    const ir::Pattern alpha = constant("alpha");
    const ir::Pattern rest = ir::Pattern(1).as("one") - p;
    return p * x + either({alpha * rest * x, alpha * x * rest, rest * x * alpha});
  }();
  const ir::Match found = ir::match(root.output(), kDice);
  if (!found) return false;
  const ir::Operand x = found["x"];
  const std::optional<Shape> channels = channels_of(x->type(), 1);
  if (!channels || found["one"]->type().rank() > x->type().rank() || found["p"]->uses().size() != 2)
    return false;
  const auto decline = [&root](std::string reason) {
    return Rewriter::decline(
        root, {std::string(kDenseFusionPass), std::string(root.name()), std::move(reason)});
  };
  const std::vector<double> alpha =
      spread_over(*found["alpha"]->constant(), *channels, x->type().rank());
  if (alpha.empty()) return decline("Dice's alpha is not one number for each channel");

  const std::optional<ChannelAffine> affine =
      found["normalised"] == x
          ? ChannelAffine{x, std::vector(alpha.size(), 1.0), std::vector(alpha.size(), 0.0)}
          : affine_ending_in(*found["normalised"].value);
  if (!affine || affine->input != x || found["normalised"]->type().rank() != x->type().rank()) {
    return decline("Dice's gate does not read its input through a constant scale and shift");
  }
  if (!affine->has_small_shift()) return decline("Dice's shift is too large to keep its digits");
  Rewriter::replace(root.output(),
                    rewriter.op("Dice"_op, {x, rewriter.constant(float_vector(affine->scale)),
                                            rewriter.constant(float_vector(affine->shift)),
                                            rewriter.constant(float_vector(alpha))}));
  return true;
}

}  // namespace fuseline::passes
