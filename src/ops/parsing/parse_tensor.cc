#include "base/tensor_proto.h"
#include "base/wire.h"
#include "ops/axis_map.h"
#include "ops/inference.h"
#include "ops/registry.h"
#include "ops/strings/text.h"

namespace fuseline::ops {
namespace {

// The inverse of tf.io.serialize_tensor.
class ParseTensor final : public Op {
 public:
  explicit ParseTensor(AttrReader& attrs) : dtype_(attrs.get<DType>("out_type")) {
    if (size_of(dtype_) == 0)
      fail(ErrorCode::kUnimplemented, "a {} tensor cannot be parsed", dtype_);
  }

  Types infer(const OperandTypes& /*in*/) const override { return only(Type(dtype_)); }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const std::string_view message = scalar_string(call[0], "serialized");
    try {
      call.output() = read(call.context(), message);
    } catch (const Error& error) {
      // The damage is in a request, and not in the model's files.
      if (error.code() != ErrorCode::kDataLoss) throw;
      fail(ErrorCode::kInvalidArgument, "expected a serialized TensorProto: {}", error.what());
    }
  }

 private:
  Tensor read(Context& context, std::string_view message) const {
    constexpr std::uint32_t kDTypeField = 1;
    const std::int64_t code = find_field(message, kDTypeField).integer();
    FL_CHECK(code == saved_dtype(dtype_).code,
             "expected a serialized tensor of {}, found the dtype {} (number {})", dtype_,
             find_dtype(code), code);
    context.expect_room(stored_shape(message).element_count(), size_of(dtype_));
    Tensor parsed = read_tensor(message);
    if (dtype_ != DType::kString) return parsed;
    // Later ops keep views of the text, which must outlive `parsed`.
    return stored_strings(context, parsed);
  }

  DType dtype_;
};

const OpFamily kParseTensorFamily{
    "parsing", {define<ParseTensor>("ParseTensor"_op, {.operands = {"serialized"}})}};

}  // namespace
}  // namespace fuseline::ops
