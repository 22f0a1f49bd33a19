#include <algorithm>
#include <vector>

#include "core/tensor_values.h"
#include "ops/inference.h"
#include "ops/lists/list_types.h"
#include "ops/lists/tensor_list.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/scan/scan_layout.h"

namespace fuseline::ops {

ScanLayout ScanLayout::read(AttrReader& attrs) {
  ScanLayout layout{.states = attrs.get<std::int64_t>("states", 0),
                    .slice_shapes = attrs.get<PartialShapes>("slice_shapes", {}),
                    .item_dtypes = attrs.get<DTypes>("item_dtypes", {}),
                    .item_shapes = attrs.get<PartialShapes>("item_shapes", {}),
                    .last_only = attrs.get<std::int64_t>("last_only", 0)};
  FL_CHECK(layout.states >= 0 && layout.states < std::numeric_limits<int>::max() / 2 &&
               layout.last_only >= 0 && layout.last_only <= layout.item_count(),
           "{} states and {} last items do not fit a loop with {} items", layout.states,
           layout.last_only, layout.item_count());
  FL_CHECK(layout.item_dtypes.size() == layout.item_shapes.size(),
           "expected {} item_dtypes, found {}", layout.item_count(), layout.item_dtypes.size());
  return layout;
}

Attrs ScanLayout::to_attrs() const {
  Attrs attrs;
  if (states != 0) attrs.set("states", states);
  if (!slice_shapes.empty()) attrs.set("slice_shapes", slice_shapes);
  if (!item_shapes.empty()) attrs.set("item_dtypes", item_dtypes).set("item_shapes", item_shapes);
  if (last_only != 0) attrs.set("last_only", last_only);
  return attrs;
}

namespace {

// Without the facts about elements, which would take many rounds to settle.
Type state_type(const Type& type) {
  Type state = type.layout();
  state.stacked = type.stacked;
  return state;
}

bool has_dim(const std::optional<Dims>& dims, Dim dim) {
  return dims && std::find(dims->begin(), dims->end(), dim) != dims->end();
}

// Forgets the symbols that no operand has, since those may stand for sizes inside the loop.
ItemDims as_seen_outside(ItemDims dims, const OperandTypes& in) {
  if (!dims) return dims;
  for (Dim& dim : *dims) {
    bool is_visible = !dim.is_symbolic();
    for (int i = 0; i < in.size() && !is_visible; ++i) is_visible = has_dim(in[i].shape, dim);
    if (!is_visible) dim = Dim();
  }
  return dims;
}

ItemDims declared_dims(const PartialShape& shape) {
  return Type::declared(DType::kFloat32, shape).shape;
}

class Scan final : public Op {
 public:
  explicit Scan(AttrReader& attrs)
      : layout_(ScanLayout::read(attrs)), states_(static_cast<int>(layout_.states)) {}

  Types infer(const OperandTypes& in) const override {
    Types arguments{Type::scalar(DType::kInt32)};
    arguments[0].range = {.min = 0, .max = std::numeric_limits<std::int32_t>::max()};
    for (int i = 0; i < states_; ++i) {
      arguments.push_back(state_type(in[ScanLayout::kFirstState + i]));
    }
    for (int i = 0; i < layout_.sequence_count(); ++i) {
      const Type& whole = in[first_sequence() + i];
      arguments.push_back(whole.rearranged(
          merge_item_dims(row_dims(whole), declared_dims(layout_.slice_shapes[i]))));
    }
    const Types results = settle_states(in, arguments);

    Types outputs(arguments.begin() + 1, arguments.begin() + 1 + states_);
    const Dim length = in[1].rank() == 0 ? single_size(in[1]) : Dim();
    for (int i = 0; i < layout_.item_count(); ++i) {
      const ItemDims item = merge_item_dims(declared_dims(layout_.item_shapes[i]),
                                            as_seen_outside(results[states_ + i].shape, in));
      outputs.emplace_back(layout_.item_dtypes[i],
                           stacked_dims(layout_.is_stacked(i) ? length : 1, item));
    }
    return outputs;
  }

  // Its regions say what becomes of axes.
  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const std::int64_t steps = std::max<std::int64_t>(to_int(call[0]), 0);
    const std::int64_t length = to_int(call[1]);
    check_counts(call, steps, length);

    std::vector<Tensor> sequences;
    sequences.reserve(layout_.sequence_count());
    for (int i = 0; i < layout_.sequence_count(); ++i) {
      sequences.push_back(call[first_sequence() + i]);
    }
    std::vector<Tensor> arguments(1 + states_ + sequences.size());
    std::vector<Tensor> results(states_ + layout_.item_count());
    for (int i = 0; i < states_; ++i) results[i] = call.take(ScanLayout::kFirstState + i);

    for (std::int64_t step = 0; step < steps; ++step) {
      arguments[0] = Tensor::scalar(static_cast<std::int32_t>(step));
      std::move(results.begin(), results.begin() + states_, arguments.begin() + 1);
      for (std::size_t i = 0; i < sequences.size(); ++i) {
        arguments[1 + states_ + i] = row_of(sequences[i], step);
      }
      call.regions().run(0, arguments, results);
      for (int i = 0; i < layout_.item_count(); ++i) {
        keep_item(call, i, std::move(results[states_ + i]), step, steps, length);
      }
    }

    for (int i = 0; i < states_; ++i) call.output(i) = std::move(results[i]);
    for (int i = 0; steps == 0 && i < layout_.item_count(); ++i) {
      call.output(states_ + i) = unwritten_output(call.context(), i, length);
    }
  }

 private:
  int first_sequence() const { return ScanLayout::kFirstState + states_; }

  // Widens the states in `arguments` until a step keeps them, and returns what the step yields.
  Types settle_states(const OperandTypes& in, Types& arguments) const {
    while (true) {
      Types results = in.infer_region(0, arguments);
      FL_CHECK(std::ssize(results) == states_ + layout_.item_count(),
               "expected the loop to yield {} values, found {}", states_ + layout_.item_count(),
               results.size());
      bool settled = true;
      for (int i = 0; i < states_; ++i) {
        Type either = state_type(join(arguments[1 + i], state_type(results[i])));
        if (either == arguments[1 + i]) continue;
        arguments[1 + i] = std::move(either);
        settled = false;
      }
      if (settled) return results;
    }
  }

  void check_counts(const Call& call, std::int64_t steps, std::int64_t length) const {
    FL_CHECK(!layout_.is_stacked(0) || steps <= length,
             "the loop takes {} steps, but its lists hold {} items", steps, length);
    for (int i = 0; i < layout_.sequence_count(); ++i) {
      const Tensor& whole = call[first_sequence() + i];
      expect_min_rank(whole, 1, "a sequence");
      FL_CHECK(steps <= whole.dim(0), "the loop takes {} steps, but a sequence has shape {}", steps,
               whole.shape());
      FL_CHECK(is_compatible(layout_.slice_shapes[i], whole.shape().slice(1, whole.rank())),
               "expected a sequence of {} items, found shape {}",
               fuseline::to_string(layout_.slice_shapes[i]), whole.shape());
    }
  }

  void keep_item(Call& call, int index, Tensor item, std::int64_t step, std::int64_t steps,
                 std::int64_t length) const {
    Tensor& output = call.output(states_ + index);
    expect_dtype(item, layout_.item_dtypes[index], "a list item");
    if (step == 0 || !layout_.is_stacked(index)) {
      FL_CHECK(is_compatible(layout_.item_shapes[index], item.shape()),
               "expected a list item of shape {}, found {}",
               fuseline::to_string(layout_.item_shapes[index]), item.shape());
    }
    if (!layout_.is_stacked(index)) {
      // Holding on to earlier items would stop the next step from overwriting its state.
      if (step != steps - 1) return;
      Shape shape = item.shape();
      shape.insert(0, 1);
      output = std::move(item).reshaped(std::move(shape));
      return;
    }
    if (step == 0) {
      Shape shape = item.shape();
      shape.insert(0, length);
      output = steps == length ? call.context().allocate(item.dtype(), shape)
                               : call.context().zeros(item.dtype(), shape);
    }
    FL_CHECK(std::equal(item.shape().begin(), item.shape().end(), output.shape().begin() + 1,
                        output.shape().end()),
             "expected every list item to have shape {}, found {}",
             output.shape().slice(1, output.rank()), item.shape());
    std::copy_n(item.bytes(), item.byte_size(), output.mutable_bytes() + step * item.byte_size());
  }

  Tensor unwritten_output(Context& context, int index, std::int64_t length) const {
    TensorList list(layout_.item_dtypes[index], layout_.item_shapes[index]);
    list.resize(layout_.is_stacked(index) ? length : 1);
    return list.stack(context, list.items(), std::nullopt);
  }

  ScanLayout layout_;
  int states_;
};

const OpFamily kScanFamily{
    "control",
    {define<Scan>("Scan"_op,
                  {.operands = {"steps", "length", variadic("states"), variadic("sequences")},
                   .internal = true,
                   .regions = 1})}};

}  // namespace
}  // namespace fuseline::ops
