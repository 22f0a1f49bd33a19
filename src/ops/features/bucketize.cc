#include "ops/features/bucketize.h"

#include "core/visit.h"
#include "ops/axis_map.h"
#include "ops/registry.h"
#include "ops/supported_dtypes.h"

namespace fuseline::ops {
namespace {

class Bucketize final : public Op {
 public:
  explicit Bucketize(AttrReader& attrs) : boundaries_(attrs.get<Floats>("boundaries")) {
    FL_CHECK(std::is_sorted(boundaries_.begin(), boundaries_.end()),
             "expected sorted boundaries, found {}", Tensor::vector<float>(boundaries_));
  }

  Types infer(const OperandTypes& in) const override {
    expect_supported(CommonNumberTypes{}, in[0].dtype);
    Type buckets(DType::kInt32, in[0].shape);
    buckets.range = {0, static_cast<std::int64_t>(boundaries_.size())};
    return {buckets};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(0), Out());
  }

  void run(Call& call) const override {
    std::int32_t* out =
        call.allocate(0, DType::kInt32, call[0].shape()).mutable_data<std::int32_t>().data();
    visit(CommonNumberTypes{}, call[0].dtype(), [&]<typename T>() {
      for (const T value : call[0].data<T>()) *out++ = bucket_of(value, boundaries_);
    });
  }

 private:
  Floats boundaries_;
};

const OpFamily kBucketizeFamily{"features",
                                {define<Bucketize>("Bucketize"_op, {.operands = {"input"}})}};

}  // namespace
}  // namespace fuseline::ops
