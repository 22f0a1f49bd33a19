#include "kernels/attention.h"

#include <algorithm>
#include <array>

#include "core/visit.h"
#include "ops/axis_map.h"
#include "ops/nn/attention_options.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

constexpr std::string_view kScoreAxes = "bhqk";
constexpr std::array<std::string_view, 4> kScoreAxisNames{"examples", "heads", "queries", "keys"};
constexpr std::array<std::string_view, 4> kAttentionRoles{"the query", "the key", "the value",
                                                          "a mask or bias"};

// Along kScoreAxes.
template <typename T>
using ScoreSizes = std::array<T, kScoreAxes.size()>;

class Attention final : public Op {
 public:
  explicit Attention(AttrReader& attrs) : options_(AttentionOptions::read(attrs)) {
    order_ = {kQuery, kKey};
    for (int i = AttentionOptions::kFirstTerm; i < options_.operand_count(); ++i)
      order_.push_back(i);
    order_.push_back(kValue);
  }

  Types infer(const OperandTypes& in) const override {
    if (in[kQuery].dtype != DType::kFloat32) refuse_unsupported(in[kQuery].dtype);
    ScoreSizes<Dim> sizes{1, options_.heads, 1, 1};
    for (const int i : order_) {
      const std::string& layout = options_.layout(i);
      if (in[i].rank() != std::ssize(layout)) return {Type(DType::kFloat32)};
      for (int axis = 0; axis < in[i].rank(); ++axis) {
        const std::size_t at = kScoreAxes.find(as_broadcast(layout[axis]));
        if (at == std::string_view::npos) continue;
        Dim& size = sizes.at(at);
        size = is_exact(layout[axis]) ? merge(size, in[i].dim(axis))
                                      : broadcast(Dims{size}, Dims{in[i].dim(axis)})->front();
      }
    }
    Dim width = in[kValue].dim(-1);
    if (heads_in(options_.value) != heads_in(options_.result)) {
      width = exact_quotient(width, heads_in(options_.value)) * heads_in(options_.result);
    }
    return {Type(DType::kFloat32, result_shape(sizes, width))};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    for (const int i : order_) {
      if (in[i].rank() != std::ssize(options_.layout(i))) return;
    }
    for (const char letter : {'b', 'h', 'q'}) {
      if (axis_of(options_.result, letter) < 0 || (letter == 'h' && options_.heads > 1)) continue;
      const AxisMap::Label label = map.label(Out(), axis_of(options_.result, letter));
      const bool binds = std::ranges::any_of(order_, [&](int i) {
        return options_.layout(i).find(as_exact(letter)) != std::string::npos;
      });
      for (const int i : order_) {
        const int axis = axis_of(options_.layout(i), letter);
        if (axis < 0) continue;
        const bool is_free =
            i >= AttentionOptions::kFirstTerm && !is_exact(options_.layout(i)[axis]);
        map.mark(In(i), {.label = label, .axis = axis, .broadcasts = !binds || is_free});
      }
    }
  }

  void run(Call& call) const override {
    FL_CHECK(call.size() == options_.operand_count(), "expected {} operands, found {}",
             options_.operand_count(), call.size());
    const ScoreSizes<std::int64_t> sizes = checked_sizes(call);
    const std::int64_t depth = columns_of(call, kQuery);
    const std::int64_t width = columns_of(call, kValue);
    FL_CHECK(columns_of(call, kKey) == depth, "the query {} and the key {} differ in width",
             call[kQuery].shape(), call[kKey].shape());
    const Shape heads_and_width{heads_in(options_.result), width};
    Tensor& result = call.allocate(0, DType::kFloat32,
                                   Shape(result_shape(sizes, heads_and_width.element_count())));
    if (result.size() == 0) return;

    std::array<kernels::ScoreStep, AttentionOptions::kMostSteps> steps;
    for (int i = AttentionOptions::kFirstTerm; i < call.size(); ++i) {
      const AttentionStep& step = options_.step(i);
      const auto [batch, head, query, key] = strides_of(call[i].shape(), step.layout);
      steps.at(i - AttentionOptions::kFirstTerm) = {
          step.kind, step.kept_flag, step.fill, call[i].bytes(), batch, head, query, key};
    }
    const auto input = [&](int i) {
      return rows_of(call[i].data<float>().data(), call[i].shape(), options_.layout(i));
    };
    const std::size_t before = options_.before.size();
    kernels::attend(
        call.context(),
        {.batch = sizes[0],
         .heads = sizes[1],
         .queries = sizes[2],
         .keys = sizes[3],
         .depth = depth,
         .width = width,
         .query = input(kQuery),
         .key = input(kKey),
         .value = input(kValue),
         .result = rows_of(result.mutable_data<float>().data(), result.shape(), options_.result),
         .scale = options_.scale,
         .before = std::span(steps).first(before),
         .after = std::span(steps).subspan(before, options_.after.size())});
    // The kernel shared that key's weight among its copies, where the graph gives it to each.
    if (sizes[3] > 1 && has_softmax_of_one_key(call)) {
      for (float& element : result.mutable_data<float>()) element *= static_cast<float>(sizes[3]);
    }
  }

 private:
  static constexpr int kQuery = 0;
  static constexpr int kKey = 1;
  static constexpr int kValue = 2;

  static std::string_view role_of(int operand) {
    return kAttentionRoles.at(std::min(operand, AttentionOptions::kFirstTerm));
  }

  // How many lie side by side in the columns.
  std::int64_t heads_in(std::string_view layout) const {
    return axis_of(layout, 'h') < 0 ? options_.heads : 1;
  }

  std::int64_t columns_of(const Call& call, int operand) const {
    const std::int64_t heads = heads_in(options_.layout(operand));
    const Shape& shape = call[operand].shape();
    FL_CHECK(shape.back() % heads == 0, "{} of shape {} does not divide into {} heads",
             role_of(operand), shape, heads);
    return shape.back() / heads;
  }

  // A step after the softmax may still broadcast the weights to more keys.
  bool has_softmax_of_one_key(const Call& call) const {
    const int end = options_.operand_count() - static_cast<int>(options_.after.size());
    for (int i = kKey; i < end; ++i) {
      const int axis = axis_of(options_.layout(i), 'k');
      if (i != kValue && axis >= 0 && call[i].dim(axis) != 1) return false;
    }
    return true;
  }

  ScoreSizes<std::int64_t> checked_sizes(const Call& call) const {
    const ScoreSizes<std::int64_t> least{1, options_.heads, 1, 1};
    ScoreSizes<std::int64_t> sizes = least;
    for (const int i : order_) {
      const std::string& layout = options_.layout(i);
      const bool is_mask = i >= AttentionOptions::kFirstTerm &&
                           options_.step(i).kind != kernels::ScoreStep::Kind::kAdd;
      expect_dtype(call[i], is_mask ? DType::kBool : DType::kFloat32, role_of(i));
      expect_rank(call[i], static_cast<int>(layout.size()), role_of(i));
      for (int axis = 0; axis < call[i].rank(); ++axis) {
        const std::int64_t own = call[i].dim(axis);
        FL_CHECK(layout[axis] != '_' || own == 1, "axis {} of {} must have size 1, found shape {}",
                 axis, role_of(i), call[i].shape());
        const std::size_t at = kScoreAxes.find(as_broadcast(layout[axis]));
        if (at == std::string_view::npos || own == sizes.at(at)) continue;
        const bool is_summed = i == kValue && kScoreAxes[at] == 'k';
        FL_CHECK(!is_exact(layout[axis]) && !is_summed && (own == 1 || sizes.at(at) == 1),
                 "expected {} {}, but {} of shape {} has {}", sizes.at(at), kScoreAxisNames.at(at),
                 role_of(i), call[i].shape(), own);
        if (own != 1) sizes.at(at) = own;
      }
    }
    for (std::size_t at = 0; kScoreAxes[at] != 'k'; ++at) {
      FL_CHECK(axis_of(options_.result, kScoreAxes[at]) >= 0 || sizes.at(at) == least.at(at),
               "expected {} {}, found {}", least.at(at), kScoreAxisNames.at(at), sizes.at(at));
    }
    return sizes;
  }

  template <typename T>
  std::vector<T> result_shape(const ScoreSizes<T>& sizes, T columns) const {
    std::vector<T> shape;
    shape.reserve(options_.result.size());
    for (const char letter : options_.result) {
      const std::size_t at = kScoreAxes.find(as_broadcast(letter));
      shape.push_back(at == std::string_view::npos ? T(1) : sizes.at(at));
    }
    shape.back() = columns;
    return shape;
  }

  static ScoreSizes<std::int64_t> strides_of(const Shape& shape, std::string_view layout) {
    ScoreSizes<std::int64_t> strides{};
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const std::size_t at = kScoreAxes.find(as_broadcast(layout[axis]));
      if (at != std::string_view::npos && shape[axis] > 1) {
        strides.at(at) = shape.element_count(axis + 1, shape.rank());
      }
    }
    return strides;
  }

  template <typename T>
  kernels::HeadRows<T> rows_of(T* data, const Shape& shape, std::string_view layout) const {
    const auto [batch, head, query, key] = strides_of(shape, layout);
    const std::int64_t heads = heads_in(layout);
    return {data, batch, heads > 1 ? shape.back() / heads : head, std::max(query, key)};
  }

  AttentionOptions options_;
  std::vector<int> order_;  // In which the operands' sizes broadcast.
};

const OpFamily kAttentionFamily{
    "neural networks",
    {define<Attention>("Attention"_op, {.operands = {"query", "key", "value", variadic("terms")},
                                        .internal = true,
                                        .fused = true})}};

}  // namespace
}  // namespace fuseline::ops
