#include <absl/strings/escaping.h>

#include <algorithm>

#include "base/decimal.h"
#include "core/tensor_values.h"
#include "ops/budgeted.h"
#include "ops/deadline_checker.h"
#include "ops/registry.h"
#include "ops/strings/find.h"

namespace fuseline::ops {
namespace {

// Fills a template with summaries of tensors, mostly for the messages of assertions.
class StringFormat final : public Op {
 public:
  explicit StringFormat(AttrReader& attrs)
      : template_(attrs.get<std::string>("template", "%s")),
        placeholder_(attrs.get<std::string>("placeholder", "%s")),
        edge_items_(attrs.get<std::int64_t>("summarize", 3)) {}

  Types infer(const OperandTypes& /*in*/) const override { return {Type::scalar(DType::kString)}; }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    BudgetedString text;
    DeadlineChecker deadline(call.context());
    std::string_view rest = template_;
    for (int i = 0; i < call.size(); ++i) {
      const std::size_t place = find_in(rest, placeholder_);
      FL_CHECK(place != std::string_view::npos, "expected {} placeholders, found {}", call.size(),
               i);
      text += rest.substr(0, place);
      const std::int64_t size = call[i].size();
      const std::int64_t edge = edge_items_ < 0 ? size : std::min(edge_items_, size);
      summarize(call[i], edge, 0, 0, deadline, text);
      rest.remove_prefix(place + placeholder_.size());
    }
    call.allocate(0, DType::kString, {}).mutable_data<std::string_view>()[0] =
        call.context().store_text(text.append(rest));
  }

 private:
  static std::string element_text(const Tensor& element) {
    if (element.dtype() == DType::kString) {
      const auto text = element.item<std::string_view>();
      return '"' + absl::Utf8SafeCEscape({text.data(), text.size()}) + '"';
    }
    if (element.dtype() == DType::kUInt64) return fmt::format("{}", element.item<std::uint64_t>());
    if (!is_floating(element.dtype())) return fmt::format("{}", to_int(element));
    const double value = to_doubles(element)[0];
    // Six digits (15 for float64) where they read back as the same number, and else 9 (or 17).
    const bool is_wide = element.dtype() == DType::kFloat64;
    const std::string brief = fmt::format("{:.{}g}", value, is_wide ? 15 : 6);
    const bool suffices =
        parse_decimal(brief, is_wide ? DType::kFloat64 : DType::kFloat32)->value == value;
    return suffices ? brief : fmt::format("{:.{}g}", value, is_wide ? 17 : 9);
  }

  // Shows `edge` items at each end of each axis.
  static void summarize(const Tensor& tensor, std::int64_t edge, int axis, std::int64_t first,
                        DeadlineChecker& deadline, BudgetedString& text) {
    if (axis == tensor.rank()) {
      const std::string element = element_text(tensor.view(first, {}));
      deadline.step(std::ssize(element));
      text += element;
      return;
    }
    const int inner_axes = tensor.rank() - axis - 1;
    const std::string gap =
        inner_axes == 0 ? " " : std::string(inner_axes, '\n') + std::string(axis + 1, ' ');
    const std::int64_t count = tensor.dim(axis);
    const std::int64_t stride = tensor.shape().element_count(axis + 1, tensor.rank());
    text += '[';
    for (std::int64_t i = 0; i < count; ++i) {
      if (i > 0 || edge == 0) text += gap;
      if (i == edge && count - i > edge) {
        text += "...";
        i = count - edge - 1;
      } else {
        summarize(tensor, edge, axis + 1, first + i * stride, deadline, text);
      }
    }
    text += ']';
  }

  std::string template_;
  std::string placeholder_;
  std::int64_t edge_items_;
};

const OpFamily kFormatFamily{
    "strings", {define<StringFormat>("StringFormat"_op, {.operands = {variadic("inputs")}})}};

}  // namespace
}  // namespace fuseline::ops
