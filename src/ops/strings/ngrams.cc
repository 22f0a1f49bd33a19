#include "core/tensor_values.h"
#include "ops/axis_map.h"
#include "ops/budgeted.h"
#include "ops/index_operands.h"
#include "ops/ragged/row_splits.h"
#include "ops/registry.h"
#include "ops/strings/text.h"

namespace fuseline::ops {
namespace {

class StringNGrams final : public Op {
 public:
  explicit StringNGrams(AttrReader& attrs)
      : separator_(attrs.get<std::string>("separator")),
        left_pad_(attrs.get<std::string>("left_pad")),
        right_pad_(attrs.get<std::string>("right_pad")),
        widths_(attrs.get<Ints>("ngram_widths")),
        pad_width_(attrs.get<std::int64_t>("pad_width")),
        preserve_short_(attrs.get<bool>("preserve_short_sequences")) {
    for (const std::int64_t width : widths_) {
      FL_CHECK(width > 0 && width <= kWidest, "expected n-gram widths from 1 to {}, found {}",
               kWidest, width);
    }
    FL_CHECK(pad_width_ <= kWidest, "expected a pad_width of at most {}, found {}", kWidest,
             pad_width_);
  }

  Types infer(const OperandTypes& in) const override {
    Type splits = in[1].layout();
    splits.range.min = 0;
    return {Type::vector(DType::kString), splits};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    const AxisMap::List list = map.given_list();
    map.convert(0);
    map.ragged(list, In(0), In(1), AxisMap::Form::kSplits);
    map.ragged(map.new_list(list.rows), Out(0), Out(1), AxisMap::Form::kSplits);
    // Padding alone makes n-grams in an empty row, but only if some other row has a token.
    for (const std::int64_t width : widths_) {
      if (width > 1 && (pad_width_ < 0 || 2 * pad_width_ >= width)) map.mix_all();
    }
  }

  void run(Call& call) const override {
    const auto tokens = strings_of(call[0], "data");
    const std::vector<std::int64_t> splits = to_ints(call[1]);
    if (!splits.empty()) expect_splits(splits, tokens.size());

    BudgetedVector<std::string_view> grams;
    std::vector<std::string_view> padded;
    DeadlineChecker deadline(call.context());
    std::vector<std::int64_t> gram_splits(splits.size());
    for (std::size_t row = 1; row < splits.size() && !tokens.empty(); ++row) {
      const auto sequence = tokens.subspan(splits[row - 1], splits[row] - splits[row - 1]);
      const auto add_grams = [&](std::int64_t width, std::int64_t padding) {
        padded.assign(padding, left_pad_);
        padded.insert(padded.end(), sequence.begin(), sequence.end());
        padded.insert(padded.end(), padding, right_pad_);
        for (std::size_t first = 0; first + width <= padded.size(); ++first) {
          grams.push_back(join_text(std::span(padded).subspan(first, width), separator_,
                                    call.context(), deadline));
        }
        deadline.step(padded.size());
      };
      for (const std::int64_t width : widths_) {
        add_grams(width, pad_width_ < 0 ? width - 1 : std::min(pad_width_, width - 1));
      }
      if (preserve_short_ && !sequence.empty() && grams.size() == gram_splits[row - 1]) {
        FL_CHECK(pad_width_ >= 0, "expected a pad_width of at least 0, found {}", pad_width_);
        add_grams(sequence.size() + 2 * pad_width_, pad_width_);
      }
      gram_splits[row] = grams.size();
    }
    Tensor& out = call.allocate(0, DType::kString, {static_cast<std::int64_t>(grams.size())});
    std::copy(grams.begin(), grams.end(), out.mutable_data<std::string_view>().begin());
    call.output(1) = index_tensor(call.context(), call[1].dtype(), call[1].shape(), gram_splits);
  }

 private:
  static constexpr std::int64_t kWidest = 1 << 16;

  std::string separator_;
  std::string left_pad_;
  std::string right_pad_;
  Ints widths_;
  std::int64_t pad_width_;
  bool preserve_short_;
};

const OpFamily kNGramsFamily{
    "strings", {define<StringNGrams>("StringNGrams"_op, {.operands = {"data", "data_splits"}})}};

}  // namespace
}  // namespace fuseline::ops
