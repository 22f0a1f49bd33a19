#include "graph/pattern.h"
#include "ops/interactions/field_pairs.h"
#include "passes/products/interaction_rules.h"
#include "passes/simplify/reshapes.h"
#include "passes/simplify/uniform.h"

namespace fuseline::passes {
namespace {

// A declared size must not make a load allocate without bound.
constexpr std::int64_t kMostDottedFields = 1024;

// The float32 x of [batch, fields, width], with a known number of fields, if `products` is x x'.
ir::Operand fields_dotted_in(ir::Operand products) {
  using namespace ir::patterns;
  static const ir::Pattern x = any("x");
  static const ir::Pattern gram =
      either({op("BatchMatMulV2"_op, {x, x}).with("adj_x", false).with("adj_y", true),
              op("BatchMatMul"_op, {x, x}).with("adj_x", false).with("adj_y", true),
              op("BatchMatMulV2"_op, {x, op("Transpose"_op, {x, ints({0, 2, 1})})})
                  .with("adj_x", false)
                  .with("adj_y", false)});
  const ir::Match found = ir::match(products, gram);
  if (!found || products->type().dtype != DType::kFloat32) return {};
  const ir::Type& type = found["x"]->type();
  const bool fits = type.dtype == DType::kFloat32 && type.rank() == 3 && type.dim(1).is_known() &&
                    type.dim(1).value() <= kMostDottedFields;
  return fits ? found["x"] : ir::Operand();
}

bool has_rows_of(const ir::Type& type, const ir::Operand& x, std::int64_t columns) {
  return type.rank() == 2 && provably_equal(type.dim(0), x->type().dim(0)) &&
         type.dim(1).is(columns);
}

// The entries that `mask` picks, if it is a band of ones in the shape of `products`, or all else.
std::optional<ops::FieldPairs> pairs_under(ir::Operand mask, const ir::Type& products) {
  using namespace ir::patterns;
  static const ir::Pattern band =
      op("MatrixBandPart"_op, {any("ones"), constant("below"), constant("above")});
  static const ir::Pattern picks = maybe("Cast"_op, either({band, any("whole") - band}));
  const ir::Match found = ir::match(mask, picks);
  if (!found || simplify::uniform_value(*found["ones"].value) != 1.0 ||
      !provably_same_shape(found["ones"]->type(), products) ||
      !provably_same_shape(mask->type(), products) ||
      (found["whole"] && simplify::uniform_value(*found["whole"].value) != 1.0)) {
    return std::nullopt;
  }
  const std::int64_t fields = products.dim(1).value();
  const auto reach = [&](std::string_view side) -> std::optional<std::int64_t> {
    const std::optional<std::int64_t> given = found[side]->type().single_int();
    if (!given || found[side]->type().rank() != 0 || *given > fields) return std::nullopt;
    return *given < 0 ? fields : *given;
  };
  const std::optional<std::int64_t> below = reach("below");
  const std::optional<std::int64_t> above = reach("above");
  if (!below || !above) return std::nullopt;
  ops::FieldPairs pairs;
  for (std::int64_t i = 0; i < fields; ++i) {
    for (std::int64_t j = 0; j < fields; ++j) {
      const bool is_in_band = i - j <= *below && j - i <= *above;
      if (is_in_band == static_cast<bool>(found["whole"])) continue;
      pairs.left.push_back(i);
      pairs.right.push_back(j);
    }
  }
  return pairs;
}

bool become_dots(ir::Node& root, Rewriter& rewriter, ir::Operand x, const ops::FieldPairs& pairs) {
  if (pairs.count() == 0) return false;
  Rewriter::replace(root.output(), rewriter.op("PairwiseDots"_op, {x}, pairs.to_attrs()));
  return true;
}

}  // namespace

bool fuse_gathered_dots(ir::Node& gather, Rewriter& rewriter) {
  const ir::Operand flat = gather.operand("params"_in);
  const ir::Operand x = fields_dotted_in(simplify::before_reshapes(flat));
  if (!x) return false;
  const std::int64_t fields = x->type().dim(1).value();
  const ir::Type& indices = gather.operand("indices"_in)->type();
  const std::optional<ops::Ints> places = indices.ints();
  if (!places || indices.rank() != 1 || flat->uses().size() != 1 ||
      !has_rows_of(flat->type(), x, fields * fields) ||
      gather.operand("axis"_in)->type().single_int() != 1 ||
      gather.attrs().get<std::int64_t>("batch_dims") != 0) {
    return false;
  }
  ops::FieldPairs pairs;
  for (const std::int64_t place : *places) {
    if (place < 0 || place >= fields * fields) return false;
    pairs.left.push_back(place / fields);
    pairs.right.push_back(place % fields);
  }
  return become_dots(gather, rewriter, x, pairs);
}

bool fuse_masked_dots(ir::Node& reshape, Rewriter& rewriter) {
  using namespace ir::patterns;
  static const ir::Pattern masked =
      op("GatherV2"_op,
         {any("values"),
          op("Squeeze"_op, {op("Where"_op, {any("flags")})}).with("squeeze_dims", ops::Ints{1}),
          ints({0})})
          .with("batch_dims", 0);
  const ir::Match found = ir::match(reshape.input(), masked);
  if (!found || found["values"]->type().rank() != 1 || found["flags"]->type().rank() != 1) {
    return false;
  }
  const ir::Operand products = simplify::before_reshapes(found["values"]);
  const ir::Operand x = fields_dotted_in(products);
  if (!x) return false;
  const auto pairs = pairs_under(simplify::before_reshapes(found["flags"]), products->type());
  return pairs && has_rows_of(reshape.output()->type(), x, pairs->count()) &&
         become_dots(reshape, rewriter, x, *pairs);
}

}  // namespace fuseline::passes
