// The extension that kernel.fuseline names. Its kernel multiplies a vector by an attribute.
#include <fuseline/c_api.h>

static fuseline_error* scale_shape(fuseline_call* call, void* unused) {
  (void)unused;
  const int64_t* shape = fuseline_tensor_shape(fuseline_call_input(call, 0));
  return fuseline_call_add_output(call, FUSELINE_FLOAT32, shape, 1);
}

static fuseline_error* scale(fuseline_call* call, void* unused) {
  (void)unused;
  const fuseline_tensor* input = fuseline_call_input(call, 0);
  const float* x = fuseline_tensor_data(input);
  const int64_t* factor = fuseline_tensor_data(fuseline_call_attribute(call, "factor"));
  float* y = fuseline_call_output_data(call, 0);
  for (int64_t i = 0; i < fuseline_tensor_shape(input)[0]; ++i) y[i] = x[i] * (float)*factor;
  return NULL;
}

fuseline_error* fuseline_extension_main(fuseline_extension** extension) {
  fuseline_error* error = fuseline_extension_new("kept", extension);
  if (error != NULL) return error;
  return fuseline_extension_add_kernel(*extension, "Scale", scale_shape, scale, NULL, 0, NULL,
                                       NULL);
}
