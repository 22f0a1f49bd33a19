#include <cmath>

#include "core/visit.h"
#include "ops/axis_map.h"
#include "ops/math/cast.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// Passes its input on, unless an element is NaN or infinite.
class CheckNumerics final : public Op {
 public:
  explicit CheckNumerics(AttrReader& attrs) : message_(attrs.get<std::string>("message", "")) {}

  Types infer(const OperandTypes& in) const override {
    if (!is_floating(in[0].dtype)) refuse_unsupported(in[0].dtype);
    return {in[0].layout()};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(0), Out());
    map.copy(0);
  }

  void run(Call& call) const override {
    const Tensor x = cast(call.context(), call[0], widened(call[0].dtype()));
    visit(WideFloatTypes{}, x.dtype(), [&]<typename T>() {
      for (const T value : x.data<T>()) {
        FL_CHECK(std::isfinite(value), "{}: expected finite values, found {}", message_,
                 std::isnan(value) ? "NaN" : "Inf");
      }
    });
    call.output() = call.take(0);
  }

 private:
  std::string message_;
};

const OpFamily kCheckNumericsFamily{
    "math",
    {define<CheckNumerics>(
        "CheckNumerics"_op,
        {.operands = {"tensor"}, .aliases = {"CheckNumericsV2"}, .purity = Purity::kEffect})}};

}  // namespace
}  // namespace fuseline::ops
