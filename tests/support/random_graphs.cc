#include "support/random_graphs.h"

#include <fmt/format.h>

#include <array>
#include <string_view>

namespace fuseline::test {
namespace {

// Each makes %new from the latest value, %a. <b> is any value, <n> a number, <k> an axis, and <s> a
// size that may be the batch's.
constexpr std::array<std::string_view, 26> kSteps{
    "%new = AddV2(%a, <b>)",
    "%new = Mul(<b>, %a)",
    "%new = ConcatV2(%a, <b>, int32[]{<k>})",
    "%twice = Square(%a) %new = ConcatV2(%a, %twice, int32[]{<k>})",
    "%new = Pack(%a, <b>) {axis=<k>}",
    "%p, %q = Split(int32[]{<k>}, %a) {num_split=2} %new = Sub(%p, %q)",
    "%new = Sum(%a, int32[]{<k>})",
    "%new = Max(%a, int32[]{<k>}) {keep_dims=true}",
    "%new = Cumsum(%a, int32[]{<k>})",
    "%new = Softmax(%a)",
    "%new = ExpandDims(%a, int32[]{<k>})",
    "%new = Squeeze(%a)",
    "%new = Transpose(%a, int32[2]{1, 0})",
    "%new = Transpose(%a, int32[3]{1, 0, 2})",
    "%new = Transpose(%a, int32[3]{2, 0, 1})",
    "%new = BatchMatMulV2(%a, <b>) {adj_y=true}",
    R"(%new = ReshapeToSizes(%a, %x) {sizes="<s>, -1"})",
    R"(%new = ReshapeToSizes(%a, %x) {sizes="-1, <s>"})",
    R"(%new = ReshapeToSizes(%a, %x) {sizes="<s>, <s>, -1"})",
    R"(%new = ReshapeToSizes(%a, %x) {sizes="<s>, -1, <s>"})",
    R"(%new = TileBySizes(%a, %x) {sizes="<s>, <s>"})",
    R"(%c = TileBySizes(float32[<n>,1]{...}, %x) {sizes="<s>, 1"} %new = AddV2(%a, %c))",
    R"(%c = BroadcastToSizes(float32[<n>]{...}, %x) {sizes="<s>, <s>"} %new = Mul(%a, %c))",
    R"ir(%n = Sizes(%a) {scalar=true, sizes="size(0,0)"} %i = Range(int32[]{0}, %n, int32[]{1})
       %new = GatherV2(<b>, %i, int32[]{<k>}))ir",
    R"ir(%n = Sizes(%a) {scalar=true, sizes="size(0,1)"} %c = Cast(%n) {DstT=float32} %new = Mul(%a, %c))ir",
    "%new = StridedSlice(%a, int32[2]{0, 0}, int32[2]{<n>, <n>}, int32[2]{1, 1}) {end_mask=<n>}",
};

}  // namespace

std::string random_graph(std::mt19937& random) {
  const auto pick = [&](std::initializer_list<std::string_view> options) {
    return std::string(options.begin()[random() % options.size()]);
  };
  std::string text = "(%x: float32[?,?], %v0: float32[?,4]) {\n";
  const auto steps = static_cast<int>(1 + random() % 5);
  for (int i = 0; i < steps; ++i) {
    std::string step(kSteps[random() % kSteps.size()]);
    const auto fill = [&](std::string_view blank, const auto& make) {
      for (std::size_t at = 0; (at = step.find(blank)) != std::string::npos;) {
        step.replace(at, blank.size(), make());
      }
    };
    fill("%new", [&] { return fmt::format("%v{}", i + 1); });
    fill("%a", [&] { return fmt::format("%v{}", i); });
    fill("<b>", [&] { return random() % 4 == 0 ? "%x" : fmt::format("%v{}", random() % (i + 1)); });
    fill("<n>", [&] { return pick({"1", "2", "3"}); });
    fill("<k>", [&] { return pick({"0", "0", "1", "-1"}); });
    fill("<s>", [&] {
      return pick({"1", "2", "4", "size(1,0)", "size(1,0)", "2*size(1,0)", "size(1,1)"});
    });
    text += step + '\n';
  }
  return text + fmt::format("yield %v{} }}", steps);
}

}  // namespace fuseline::test
