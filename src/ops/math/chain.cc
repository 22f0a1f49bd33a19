#include "ops/math/chain.h"

#include <algorithm>
#include <array>
#include <functional>

#include "ops/math/elementwise.h"

namespace fuseline::ops {
namespace {

using kernels::Block;
using kernels::Plane;

constexpr int kMostSources = 3;
// Half of the smallest L1 cache, which leaves the rest for the inputs and the result.
constexpr std::int64_t kScratchFloats = 4096;
// Longer blocks gain nothing, as the cost of calling each step's kernel is already spread thin.
constexpr std::int64_t kLongestBlock = 1024;

// An array whose elements are written before they are read. Clearing them all would cost more than
// a short chain takes to run.
template <typename T>
union PerValue {
  PerValue() {}  // NOLINT(modernize-use-equals-default): that one would be deleted.
  std::array<T, ChainProgram::kMostValues> of;
};

// The result as a matrix, and each input as seen from it.
struct Layout {
  Shape shape;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  PerValue<Plane> planes;
};

// Whether a block of this width can be read as one long row.
bool is_flat(const Plane& plane, std::int64_t columns) {
  return plane.row_stride == plane.column_stride * columns;
}

class ElementwiseChain final : public Op {
 public:
  explicit ElementwiseChain(AttrReader& attrs)
      : program_(ChainProgram::read(attrs)),
        input_count_(static_cast<int>(program_.inputs.size())),
        input_dtypes_(input_count_, DType::kFloat32) {
    for (const ChainProgram::Step& step : program_.steps) {
      if (!step.function) input_dtypes_[step.sources[0]] = DType::kBool;
    }
    for (const ChainProgram::Step& step : program_.steps) {
      for (const int source : step.sources) {
        FL_CHECK(!step.function || source >= input_count_ || input_dtypes_[source] != DType::kBool,
                 "a chain reads input {} both as a bool and as a float", source);
      }
    }
    for (const ChainProgram::Input& input : program_.inputs) has_slices_ |= input.columns >= 0;
    assign_buffers();
  }

  Types infer(const OperandTypes& in) const override {
    Types arguments;
    for (int k = 0; k < in.size(); ++k) arguments.push_back(in[k]);
    return in.infer_region(0, arguments);
  }

  // Its regions say what becomes of axes.
  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    Layout layout;
    if (!find_shape(call, layout.shape) || !find_planes(call, layout)) return run_region(call);
    // A slice may be read again after the columns that it lies in have been written.
    Tensor& result = has_slices_ ? call.allocate(0, DType::kFloat32, layout.shape)
                                 : reuse_or_allocate(call, DType::kFloat32, layout.shape);
    float* out = result.mutable_data<float>().data();
    const std::int64_t rows = layout.rows;
    const std::int64_t columns = layout.columns;
    if (rows * columns <= block_size_) return run_block(layout, 0, 0, {out, rows, columns});

    const std::int64_t rows_each = std::max<std::int64_t>(block_size_ / columns, 1);
    const std::int64_t across = (columns + block_size_ - 1) / block_size_;
    const double nanoseconds_each = 0.15 * static_cast<double>(block_size_ * program_.steps.size());
    call.threads().parallel_for(
        (rows + rows_each - 1) / rows_each * across, nanoseconds_each,
        [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t block = begin; block < end; ++block) {
            const std::int64_t row = block / across * rows_each;
            const std::int64_t column = block % across * block_size_;
            run_block(layout, row, column,
                      {out + row * columns + column, std::min(rows_each, rows - row),
                       std::min(block_size_, columns - column)});
          }
        });
  }

 private:
  // Each step gets the first buffer whose value has had its last reading. That may be the buffer of
  // one of its own sources, as kernels work in place.
  void assign_buffers() {
    const int step_count = static_cast<int>(program_.steps.size());
    std::vector<int> last_read(input_count_ + step_count);
    for (int s = 0; s < step_count; ++s) {
      for (const int source : program_.steps[s].sources) last_read[source] = s;
    }
    std::vector<int> busy_until;
    for (int s = 0; s < step_count; ++s) {
      int buffer = 0;
      while (buffer < busy_until.size() && busy_until[buffer] > s) ++buffer;
      if (buffer == busy_until.size()) busy_until.emplace_back();
      busy_until[buffer] = last_read[input_count_ + s];
      buffers_.push_back(buffer);
    }
    const auto fair_share = kScratchFloats / static_cast<std::int64_t>(busy_until.size());
    block_size_ = std::min(kLongestBlock, fair_share / 16 * 16);
  }

  // The shape that the inputs broadcast to, if they do.
  bool find_shape(const Call& call, Shape& shape) const {
    for (int k = 0; k < input_count_; ++k) {
      const ChainProgram::Input& input = program_.inputs[k];
      const Tensor& x = call[input.operand];
      if (x.dtype() != input_dtypes_[k]) return false;
      const int rank = x.rank();
      if (input.columns >= 0 &&
          (rank == 0 || input.first_column > x.shape().back() - input.columns)) {
        return false;
      }
      if (shape.rank() == 0 && rank > 0) {
        shape = x.shape();
        if (input.columns >= 0) shape[rank - 1] = input.columns;
        continue;
      }
      while (shape.rank() < rank) shape.insert(0, 1);
      for (int axis = 0; axis < rank; ++axis) {
        const std::int64_t size =
            axis == rank - 1 && input.columns >= 0 ? input.columns : x.dim(axis);
        std::int64_t& joint = shape[shape.rank() - rank + axis];
        if (joint == 1) joint = size;
        if (joint != size && size != 1) return false;
      }
    }
    return true;
  }

  bool find_planes(const Call& call, Layout& layout) const {
    const std::int64_t size = layout.shape.element_count();
    if (size == 0) return false;
    layout.columns = layout.shape.rank() > 0 ? layout.shape.back() : 1;
    layout.rows = size / layout.columns;
    bool all_flat = true;
    for (int k = 0; k < input_count_; ++k) {
      const ChainProgram::Input& input = program_.inputs[k];
      const Tensor& x = call[input.operand];
      const std::int64_t width = x.rank() > 0 ? x.shape().back() : 1;
      const bool is_one_row = x.size() == width;
      if (!is_one_row && x.size() != layout.rows * width) return false;
      const std::int64_t columns = input.columns >= 0 ? input.columns : width;
      Plane& plane = layout.planes.of[k];
      plane = {x.bytes() + input.first_column * bytes_each(k), is_one_row ? 0 : width,
               columns > 1 ? 1 : 0};
      if (layout.columns == 1 && plane.row_stride == 1) plane.column_stride = 1;
      all_flat = all_flat && is_flat(plane, layout.columns);
    }
    if (all_flat) layout.columns *= std::exchange(layout.rows, 1);
    return true;
  }

  std::int64_t bytes_each(int input) const { return input_dtypes_[input] == DType::kBool ? 1 : 4; }

  void run_block(const Layout& layout, std::int64_t row, std::int64_t column,
                 const Block& out) const {
    alignas(64) std::array<float, kScratchFloats> scratch;
    PerValue<Plane> values;
    for (int k = 0; k < input_count_; ++k) {
      const Plane& plane = layout.planes.of[k];
      const std::int64_t offset = row * plane.row_stride + column * plane.column_stride;
      values.of[k] = {static_cast<const std::byte*>(plane.data) + offset * bytes_each(k),
                      plane.row_stride, plane.column_stride};
    }
    for (std::size_t s = 0; s < program_.steps.size(); ++s) {
      const ChainProgram::Step& step = program_.steps[s];
      std::array<Plane, kMostSources> sources;
      bool all_flat = true;
      for (std::size_t k = 0; k < step.sources.size(); ++k) {
        sources[k] = values.of[step.sources[k]];
        all_flat = all_flat && is_flat(sources[k], out.columns);
      }
      void* to = s + 1 == program_.steps.size() ? out.data : &scratch[buffers_[s] * block_size_];
      const kernels::MapKernel kernel = step.function ? kernels::float_kernel(*step.function)
                                                      : &plain_loop<float, std::identity, bool, 0>;
      kernel(sources.data(),
             all_flat ? Block{to, 1, out.rows * out.columns} : Block{to, out.rows, out.columns});
      values.of[input_count_ + s] = {to, out.columns, 1};
    }
  }

  static void run_region(Call& call) {
    std::vector<Tensor> arguments;
    arguments.reserve(call.size());
    for (int k = 0; k < call.size(); ++k) arguments.push_back(call.take(k));
    call.regions().run(0, arguments, {&call.output(), 1});
  }

  ChainProgram program_;
  int input_count_;
  std::vector<DType> input_dtypes_;
  bool has_slices_ = false;
  std::vector<int> buffers_;  // For each step.
  std::int64_t block_size_ = 0;
};

const OpFamily kChainFamily{
    "math",
    {define<ElementwiseChain>(
        "ElementwiseChain"_op,
        {.operands = {variadic("inputs")}, .internal = true, .fused = true, .regions = 1})}};

}  // namespace

// "inputs" has three numbers for each. "steps" has a function, or -1, followed by its sources.
ChainProgram ChainProgram::read(AttrReader& attrs) {
  ChainProgram program;
  const Ints inputs = attrs.get<Ints>("inputs");
  for (std::size_t i = 0; i + 2 < inputs.size(); i += 3) {
    FL_CHECK(inputs[i + 1] == 0 || (inputs[i + 1] > 0 && inputs[i + 2] >= 0),
             "input {} of a chain cannot start at column {}", i / 3, inputs[i + 1]);
    program.inputs.push_back({static_cast<int>(inputs[i]), inputs[i + 1], inputs[i + 2]});
  }
  const Ints steps = attrs.get<Ints>("steps");
  for (std::size_t i = 0; i < steps.size();) {
    Step step;
    const std::int64_t code = steps[i++];
    FL_CHECK(code <= static_cast<int>(kernels::FloatFunction::kClip), "a chain has no function {}",
             code);
    if (code >= 0) step.function = static_cast<kernels::FloatFunction>(code);
    const std::size_t known = program.inputs.size() + (step.function ? program.steps.size() : 0);
    for (int k = step.function ? kernels::operand_count(*step.function) : 1; k > 0; --k, ++i) {
      FL_CHECK(i < steps.size() && steps[i] >= 0 && steps[i] < known,
               "step {} of a chain reads a value that it does not have", program.steps.size());
      step.sources.push_back(static_cast<int>(steps[i]));
    }
    program.steps.push_back(std::move(step));
  }
  FL_CHECK(!program.steps.empty() && program.inputs.size() + program.steps.size() <= kMostValues,
           "expected a chain with steps, and with at most {} values", kMostValues);
  return program;
}

Attrs ChainProgram::to_attrs() const {
  Ints flat_inputs;
  for (const Input& input : inputs) {
    flat_inputs.insert(flat_inputs.end(), {input.operand, input.first_column, input.columns});
  }
  Ints flat_steps;
  for (const Step& step : steps) {
    flat_steps.push_back(step.function ? static_cast<std::int64_t>(*step.function) : -1);
    flat_steps.insert(flat_steps.end(), step.sources.begin(), step.sources.end());
  }
  return {{"inputs", flat_inputs}, {"steps", flat_steps}};
}

}  // namespace fuseline::ops
