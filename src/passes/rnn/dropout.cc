#include "passes/rnn/dropout.h"

#include <algorithm>

#include "passes/loops/columns.h"
#include "passes/loops/whole_sequences.h"

namespace fuseline::passes {

bool is_matrix_draw(const ir::Node& node) {
  return node.is("RandomUniform"_op) && node.attrs().get<std::int64_t>("seed") == 0 &&
         node.attrs().get<std::int64_t>("seed2") == 0 && matrix_width(node.output()) >= 0;
}

ir::Value* noise_shape(const ir::Builder& builder, const ir::Node& draw, ir::Operand model,
                       const ops::Ints& axes) {
  return builder.op("ConcatV2"_op,
                    {sizes_of(builder, model, axes),
                     builder.int_vector({matrix_width(draw.output())}), builder.int_scalar(0)});
}

bool draw_noise_ahead(ScanLoop& loop) {
  const WholeSequences sequences(loop);
  const ir::Builder builder(loop.node());
  bool changed = false;
  for (const ir::Node* draw : loop.body().nodes()) {
    if (!is_matrix_draw(*draw)) continue;
    const auto has_its_batch = [&](const ScanLoop::Sequence& sequence) {
      return sequences.can_lift(sequence.slice) &&
             provably_equal(sequence.slice->type().dim(0), draw->output()->type().dim(0));
    };
    const auto model = std::find_if(loop.sequences.begin(), loop.sequences.end(), has_its_batch);
    if (model == loop.sequences.end()) continue;
    ir::Node& whole = builder.node(
        "RandomUniform"_op, {noise_shape(builder, *draw, model->whole, {0, 1})}, draw->attrs());
    whole.set_name(draw->name());
    loop.replace(draw->output(), loop.add_sequence(whole.output()));
    changed = true;
  }
  if (changed) loop.commit();
  return changed;
}

}  // namespace fuseline::passes
