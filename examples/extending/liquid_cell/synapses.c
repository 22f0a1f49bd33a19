// The synapses of a liquid time-constant cell, in one pass that stores none of their conductances.
// compare.py shows how to build it.
#include <fuseline/c_api.h>

enum { kPotentials, kMu, kSigma, kW, kReversal, kInputs };

static const float* floats(const fuseline_call* call, size_t input) {
  return fuseline_tensor_data(fuseline_call_input(call, input));
}

static int64_t size(const fuseline_call* call, size_t input, int axis) {
  return fuseline_tensor_shape(fuseline_call_input(call, input))[axis];
}

static int differ(int64_t a, int64_t b) { return a >= 0 && b >= 0 && a != b; }

// [batch, sources] and four of [sources, units] give two of [batch, units].
static fuseline_error* synapses_shape(fuseline_call* call, void* unused) {
  (void)unused;
  for (size_t i = 0; i < kInputs; ++i) {
    const fuseline_tensor* input = fuseline_call_input(call, i);
    if (fuseline_tensor_dtype(input) != FUSELINE_FLOAT32 || fuseline_tensor_rank(input) != 2) {
      return fuseline_error_new(FUSELINE_INVALID_ARGUMENT, "expected five float32 matrices");
    }
    if (i >= kMu && (differ(size(call, i, 0), size(call, kPotentials, 1)) ||
                     differ(size(call, i, 1), size(call, kMu, 1)))) {
      return fuseline_error_new(FUSELINE_INVALID_ARGUMENT, "expected weights of [sources, units]");
    }
  }
  const int64_t shape[] = {size(call, kPotentials, 0), size(call, kMu, 1)};
  fuseline_error* error = fuseline_call_add_output(call, FUSELINE_FLOAT32, shape, 2);
  return error != NULL ? error : fuseline_call_add_output(call, FUSELINE_FLOAT32, shape, 2);
}

typedef union {
  uint32_t bits;
  float value;
} float_bits;

// exp(x) is 2^whole * exp(y), and for so small a y, exp(y) is (even + odd) / (even - odd) to about
// a float's precision. So the sigmoid takes one division, and the compiler can use whole vectors.
// A NaN passes through, as it does in the model.
static void add_source(float v, int64_t units, const float* mu, const float* sigma, const float* w,
                       const float* reversal, float* restrict current,
                       float* restrict conductance) {
  for (int64_t j = 0; j < units; ++j) {
    float power = sigma[j] * (mu[j] - v) * 1.44269504F;
    power = power < -100 ? -100 : power;
    power = power > 100 ? 100 : power;
    // Adding 1.5 * 2^23 rounds to a whole number, which is then in the low bits.
    const float_bits rounded = {.value = power + 12582912.0F};
    const float_bits scale = {.bits = (rounded.bits + 127) << 23};
    const float y = (power - (rounded.value - 12582912.0F)) * 0.693147181F;
    const float even = 120 + 12 * y * y;
    const float odd = y * (60 + y * y);
    const float own = w[j] * (even - odd) / (even - odd + scale.value * (even + odd));
    current[j] += own * reversal[j];
    conductance[j] += own;
  }
}

static fuseline_error* synapses(fuseline_call* call, void* unused) {
  (void)unused;
  const int64_t batch = size(call, kPotentials, 0);
  const int64_t sources = size(call, kPotentials, 1);
  const int64_t units = size(call, kMu, 1);
  const float* v = floats(call, kPotentials);
  const float* mu = floats(call, kMu);
  const float* sigma = floats(call, kSigma);
  const float* w = floats(call, kW);
  const float* reversal = floats(call, kReversal);
  float* current = fuseline_call_output_data(call, 0);
  float* conductance = fuseline_call_output_data(call, 1);
  for (int64_t row = 0; row < batch; ++row, v += sources, current += units, conductance += units) {
    for (int64_t j = 0; j < units; ++j) current[j] = conductance[j] = 0;
    for (int64_t i = 0, k = 0; i < sources; ++i, k += units) {
      add_source(v[i], units, mu + k, sigma + k, w + k, reversal + k, current, conductance);
    }
  }
  return NULL;
}

fuseline_error* fuseline_extension_main(fuseline_extension** extension) {
  const int32_t row_inputs[] = {kPotentials};
  fuseline_error* error = fuseline_extension_new("liquid", extension);
  if (error != NULL) return error;
  return fuseline_extension_add_kernel(*extension, "Synapses", synapses_shape, synapses, row_inputs,
                                       1, NULL, NULL);
}
