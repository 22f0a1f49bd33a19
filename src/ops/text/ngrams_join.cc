#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/ragged/row_splits.h"
#include "ops/registry.h"
#include "ops/strings/text.h"

namespace fuseline::ops {
namespace {

// Joins each window along the last axis, of a dense tensor or of values and their row splits.
class NgramsStringJoin final : public Op {
 public:
  explicit NgramsStringJoin(AttrReader& attrs)
      : width_(attrs.get<std::int64_t>("width")),
        separator_(attrs.get<std::string>("string_separator")) {
    const auto axis = attrs.get<std::int64_t>("axis");
    FL_CHECK(axis == -1, "expected the axis -1, found {}", axis);
    FL_CHECK(width_ >= 1, "expected a width of at least 1, found {}", width_);
  }

  Types infer(const OperandTypes& in) const override {
    Types results{in.size() > 1 ? Type::vector(DType::kString) : Type(DType::kString, in[0].shape)};
    if (in.size() == 1 && in[0].rank() > 0) {
      Dim& last = results[0].shape->back();
      last = last.is_known() ? Dim(windows_in(last.value())) : Dim();
    }
    for (int i = 1; i < in.size(); ++i) results.push_back(non_negative(in[i].layout()));
    return results;
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.convert(0);
    if (in.size() == 1) map.keep_all_but(In(0), Out(), Ints{-1});
    if (in.size() != 2) return;
    const AxisMap::List list = map.given_list();
    map.ragged(list, In(0), In(1), AxisMap::Form::kSplits);
    map.ragged(map.new_list(list.rows), Out(0), Out(1), AxisMap::Form::kSplits);
  }

  void run(Call& call) const override { call.size() == 1 ? join_dense(call) : join_ragged(call); }

 private:
  std::int64_t windows_in(std::int64_t length) const {
    return std::max<std::int64_t>(length - width_ + 1, 0);
  }

  // first_of(i) is where window i starts. It is called in order.
  template <typename FirstOf>
  void join(Call& call, const Shape& shape, FirstOf first_of) const {
    const auto tokens = strings_of(call[0], "input_values");
    const auto grams = call.allocate(0, DType::kString, shape).mutable_data<std::string_view>();
    DeadlineChecker deadline(call.context());
    for (std::int64_t i = 0; i < std::ssize(grams); ++i)
      grams[i] =
          join_text(tokens.subspan(first_of(i), width_), separator_, call.context(), deadline);
  }

  void join_dense(Call& call) const {
    expect_min_rank(call[0], 1, "input_values");
    Shape shape = call[0].shape();
    const std::int64_t length = shape.back();
    const std::int64_t windows = shape[shape.rank() - 1] = windows_in(length);
    join(call, shape, [&](std::int64_t i) { return i / windows * length + i % windows; });
  }

  void join_ragged(Call& call) const {
    expect_rank(call[0], 1, "input_values");
    const int last = call.size() - 1;
    for (int i = 1; i < last; ++i) {
      const RowSplits outer(call[i], call[i + 1].size() - 1);
      call.output(i) = call[i];
    }
    const RowSplits rows(call[last], call[0].size());
    Ints splits{0};
    for (std::int64_t row = 0; row < rows.rows(); ++row)
      splits.push_back(splits.back() + windows_in(rows.length(row)));
    call.output(last) = index_vector(call.context(), call[last].dtype(), splits);
    std::int64_t row = 0;
    join(call, {splits.back()}, [&](std::int64_t i) {
      while (i >= splits[row + 1]) ++row;
      return rows.begin(row) + i - splits[row];
    });
  }

  std::int64_t width_;
  std::string separator_;
};

const OpFamily kNgramsJoinFamily{
    "text",
    {define<NgramsStringJoin>("NgramsStringJoin"_op,
                              {.operands = {"input_values", variadic("input_row_splits")},
                               .aliases = {"TFText>NgramsStringJoin"}})}};

}  // namespace
}  // namespace fuseline::ops
