#include "import/op_advice.h"

#include "base/words.h"

namespace fuseline::importer {
namespace {

struct Advice {
  std::string_view name_parts;  // It is for the ops whose names hold any of these.
  std::string_view text;
};

// The first that fits is given.
constexpr Advice kAdvice[] = {
    {"Scann",
     "in place of ScaNN's index, export an exact search, such as tfrs.layers.factorized_top_k."
     "BruteForce or a matmul and tf.math.top_k, which runs as one fused op"},
    {"RedisTable",
     "a model may not reach a server: copy the rows into a table made with CuckooHashTableCreator, "
     "and export that"},
    {"FFTND", "use tf.signal's transforms over the last one, two or three axes, as in fft2d"},
    {"XlaCallModule",
     "the model is compiled JAX code: export it with jax2tf.convert(..., "
     "native_serialization=False, enable_xla=False), or from Keras with KERAS_BACKEND=tensorflow"},
    {"Xla", "export the model with plain TensorFlow ops, as jax2tf does with enable_xla=False"},
    {"InitializeTableFromDataset",
     "fill the table from tensors or a text file, and not from a tf.data.Dataset"},
    {"Dataset Iterator Queue Reader",
     "to leave out an input pipeline, name its tensors as inputs; inside a model, use tf.map_fn or "
     "tf.while_loop in place of tf.data"},
    {"PyFunc",
     "a saved model does not hold the Python code of a py_function: write it with TensorFlow's "
     "ops, or name its results as inputs"},
    {"TPU TRTEngine", "load the model as it was before it was converted for an accelerator"},
    {"Unbatch", "export the model with tf.nondifferentiable_batch_function, or without batching"},
};

}  // namespace

std::string_view advice_on(std::string_view op) {
  for (const Advice& advice : kAdvice) {
    for (const std::string_view part : words_of(advice.name_parts)) {
      if (op.find(part) != std::string_view::npos) return advice.text;
    }
  }
  return kGeneralAdvice;
}

}  // namespace fuseline::importer
