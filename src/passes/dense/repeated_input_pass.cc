#include <algorithm>

#include "core/tensor_values.h"
#include "passes/dense/affine.h"
#include "passes/dense/dense_layer.h"
#include "passes/dense/dense_passes.h"
#include "passes/dense/repeats.h"
#include "passes/match/axes.h"
#include "passes/match/readers.h"
#include "passes/size_checks.h"

namespace fuseline::passes {
namespace {

// One of the tensors that a layer's input joins, with its rows of the weights.
struct JoinedPart {
  ir::Operand value;
  std::optional<Repeat> repeat;
  std::vector<double> weights;
};

// A layer's input, as queries, which are repeated, and keys, which are not.
class QueriesAndKeys {
 public:
  QueriesAndKeys(std::span<const ir::Operand> parts, const Tensor& weights)
      : columns_(weights.dim(1)) {
    std::int64_t first = 0;
    for (const ir::Operand& part : parts) {
      const std::int64_t size = part->type().dim(-1).value() * columns_;
      JoinedPart joined{part, Repeat::of(*part.value), to_doubles(weights.view(first, {size}))};
      (joined.repeat ? queries_ : keys_).push_back(std::move(joined));
      first += size;
    }
    for (std::size_t i = 0; i < keys_.size();) i += fold_pairing(i) ? 0 : 1;
  }

  ir::Value* build(const ir::Builder& builder, ir::Operand bias, ir::Attrs attrs) const {
    ir::Operands operands;
    for (const JoinedPart& query : queries_) operands.push_back(query.repeat->row(builder));
    for (const JoinedPart& key : keys_) operands.push_back(key.value);
    keep_refusals(builder, operands);
    operands.emplace_back(stacked_weights(builder, queries_));
    operands.emplace_back(stacked_weights(builder, keys_));
    if (product_) operands.emplace_back(stacked_weights(builder, {*product_}));
    if (bias) operands.push_back(bias);
    attrs.set("queries", std::ssize(queries_));
    attrs.set("has_product", product_.has_value());
    return builder.op("RepeatedDense"_op, operands, attrs);
  }

 private:
  // Takes a part away that is the sum, difference or product of a query and a key. The
  // concatenation has both of those too, so it refuses any that the part would have broadcast.
  bool fold_pairing(std::size_t index) {
    const ir::Node* node = keys_[index].value->node();
    if (node == nullptr || !node->is_any({"AddV2"_op, "Sub"_op, "Mul"_op}) ||
        (product_ && index == 0)) {
      return false;
    }
    for (int side = 0; side < 2; ++side) {
      const auto query = std::ranges::find_if(
          queries_, [&](const JoinedPart& part) { return is_query(part, node->operand(side)); });
      const auto key = std::ranges::find(keys_, node->operand(1 - side), &JoinedPart::value);
      if (query == queries_.end() || key == keys_.end() ||
          query->weights.size() != key->weights.size()) {
        continue;
      }
      if (!node->is("Mul"_op)) {
        const double second_sign = node->is("Sub"_op) ? -1 : 1;
        add(keys_[index].weights, side == 0 ? 1 : second_sign, query->weights);
        add(keys_[index].weights, side == 0 ? second_sign : 1, key->weights);
        keys_.erase(keys_.begin() + index);
        return true;
      }
      if (product_) return false;
      // The op multiplies the first query with the first key.
      product_ = keys_[index];
      std::rotate(queries_.begin(), query, query + 1);
      std::rotate(keys_.begin(), key, key + 1);
      keys_.erase(std::ranges::find(keys_, product_->value, &JoinedPart::value));
      return true;
    }
    return false;
  }

  // Arithmetic may take the query before it is repeated, and broadcast it.
  static bool is_query(const JoinedPart& part, ir::Operand value) {
    const ir::Type& copies = part.value->type();
    return value == part.value ||
           (value == part.repeat->source && value->type().rank() == copies.rank() &&
            value->type().dim(-2).is(1) && value->type().dim(-1) == copies.dim(-1));
  }

  static void add(const std::vector<double>& terms, double sign, std::vector<double>& sums) {
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += sign * terms[i];
  }

  // The op broadcasts its first axis, and never learns how many copies a query had.
  void keep_refusals(const ir::Builder& builder, const ir::Operands& operands) const {
    const ir::Operand model = keys_[0].value;
    const int steps_axis = model->type().rank() - 2;
    for (const JoinedPart& query : queries_)
      expect_same_size(builder, query.value, model, steps_axis);
    for (std::size_t i = 0; steps_axis > 0 && i < operands.size(); ++i) {
      const bool is_spread = i < queries_.size() && operands[i]->type().dim(0).is(1);
      expect_same_size(builder, is_spread ? queries_[i].value : operands[i], model, 0);
    }
  }

  ir::Value* stacked_weights(const ir::Builder& builder,
                             const std::vector<JoinedPart>& parts) const {
    std::vector<double> all;
    for (const JoinedPart& part : parts)
      all.insert(all.end(), part.weights.begin(), part.weights.end());
    return builder.constant(
        from_doubles(DType::kFloat32, {std::ssize(all) / columns_, columns_}, all));
  }

  std::int64_t columns_;
  std::vector<JoinedPart> queries_;
  std::vector<JoinedPart> keys_;
  std::optional<JoinedPart> product_;
};

// A Reshape to [-1, width] that only `dense` reads and that keeps the last axis, or null.
const ir::Node* flattening_before(const ir::Node& dense) {
  const ir::Node* reshape = sole_producer(*dense.input().value, "Reshape"_op, dense);
  if (reshape == nullptr) return nullptr;
  const std::optional<ir::Dims>& sizes = reshape->operand("shape"_in)->type().elements;
  const bool flattens = sizes && sizes->size() == 2 && sizes->front().is(-1) &&
                        provably_equal(sizes->back(), reshape->input()->type().dim(-1));
  return flattens ? reshape : nullptr;
}

// Whether it is along the last axis, and some of its parts are repeated and some are not.
bool joins_queries_to_keys(const ir::Node& concat) {
  const std::span<const ir::Operand> parts = concat.operands("values"_in);
  const std::int64_t queries = std::ranges::count_if(
      parts, [](const ir::Operand& part) { return Repeat::of(*part.value).has_value(); });
  return working_axis(concat) == concat.output()->type().rank() - 1 && queries > 0 &&
         queries < std::ssize(parts);
}

// Empty if nothing is in the way.
std::string_view why_not_shared(const DenseLayer& layer, const ir::Node& concat) {
  const ir::Type& joined = concat.output()->type();
  const Tensor* w = layer.w->constant();
  if (w == nullptr || (layer.scale && layer.scale->constant() == nullptr)) {
    return "the weights are not constant";
  }
  if (layer.addend) return "the layer adds another tensor to its product";
  const auto fits = [&](const ir::Operand& part) {
    return part->type().rank() == joined.rank() && part->type().dim(-1).is_known();
  };
  if (w->rank() != 2 || w->size() == 0 || !joined.dim(-1).is(w->dim(0)) ||
      (layer.scale && layer.scale->constant()->shape() != Shape{w->dim(1)}) ||
      !std::ranges::all_of(concat.operands("values"_in), fits)) {
    return "the joined inputs are not known to fit the weights";
  }
  return {};
}

bool share_repeated_parts(ir::Node& root, Rewriter& rewriter) {
  const ir::Node* flatten = flattening_before(root);
  const ir::Node& reader = flatten != nullptr ? *flatten : root;
  const ir::Node* concat = reader.input()->made_by("ConcatV2"_op);
  if (concat == nullptr || !joins_queries_to_keys(*concat)) return false;
  const DenseLayer layer = DenseLayer::of(root);
  const std::string_view reason = sole_producer(*concat->output(), reader) != nullptr
                                      ? why_not_shared(layer, *concat)
                                      : "the joined input is also read elsewhere";
  if (!reason.empty()) {
    return Rewriter::decline(
        root, {std::string(kRepeatedInputPass), std::string(root.name()), std::string(reason)});
  }

  const Tensor& w = *layer.w->constant();
  const QueriesAndKeys input(
      concat->operands("values"_in),
      layer.scale ? scaled_channels(w, to_doubles(*layer.scale->constant())) : w);
  ir::Operand y = input.build(rewriter, layer.bias,
                              root.attrs().with("has_scale", false).with("has_residual", false));
  if (flatten != nullptr) {
    y = rewriter.op("Reshape"_op,
                    {y, rewriter.constant(Tensor::vector<std::int64_t>({-1, w.dim(1)}))});
  }
  if (layer.residual) y = rewriter.op("AddV2"_op, {y, layer.residual});
  Rewriter::replace(root.output(), y);
  return true;
}

}  // namespace

bool share_repeated_inputs(ir::Graph& graph) {
  static constexpr Rule kRules[] = {{"Dense"_op, share_repeated_parts}};
  return apply_rules(graph, kRules);
}

}  // namespace fuseline::passes
