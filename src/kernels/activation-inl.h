// Activations on whole vectors. Include it after <hwy/foreach_target.h>.

#if defined(FUSELINE_KERNELS_ACTIVATION_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef FUSELINE_KERNELS_ACTIVATION_INL_H_
#undef FUSELINE_KERNELS_ACTIVATION_INL_H_
#else
#define FUSELINE_KERNELS_ACTIVATION_INL_H_
#endif

#include "kernels/activation.h"
#include "kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {

// A constant `activation` compiles to its own case alone.
template <class D>
HWY_INLINE hn::Vec<D> activated(D d, Activation activation, hn::Vec<D> x, float alpha) {
  const auto is_positive = hn::Gt(x, hn::Zero(d));
  const auto half = hn::Set(d, 0.5F);
  const auto one = hn::Set(d, 1.0F);
  switch (activation) {
    case Activation::kLinear: break;
    case Activation::kRelu: return relu(d, x);
    case Activation::kRelu6: return clamp(d, x, 0.0F, 6.0F);
    case Activation::kLeakyRelu:
      return hn::IfThenElse(is_positive, x, hn::Mul(x, hn::Set(d, alpha)));
    case Activation::kElu: return hn::IfThenElse(is_positive, x, hn::Sub(exp(d, x), one));
    case Activation::kSelu:
      return hn::IfThenElse(is_positive, hn::Mul(x, hn::Set(d, 1.0507009874F)),
                            hn::Mul(hn::Sub(exp(d, x), one), hn::Set(d, 1.7580993408F)));
    case Activation::kSigmoid: return sigmoid(d, x);
    case Activation::kTanh: return tanh(d, x);
    case Activation::kSwish: return hn::Mul(x, sigmoid(d, x));
    case Activation::kHardSigmoidFifth:
      return clamp(d, hn::Add(hn::Mul(x, hn::Set(d, 0.2F)), half), 0.0F, 1.0F);
    case Activation::kHardSigmoidSixth:
      return clamp(d, hn::Add(hn::Div(x, hn::Set(d, 6.0F)), half), 0.0F, 1.0F);
    case Activation::kGelu:
      return hn::Mul(hn::Mul(half, x), erfc(d, hn::Mul(x, hn::Set(d, -0.7071067812F))));
    case Activation::kGeluTanh: {  // (1 + tanh u) / 2 is sigmoid(2 u), which keeps a small result's
                                   // digits.
      const auto twice = hn::Mul(x, polynomial(d, hn::Mul(x, x), 0.0713548163F, 1.5957691216F));
      return hn::Mul(x, sigmoid(d, twice));
    }
  }
  return x;
}

}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
