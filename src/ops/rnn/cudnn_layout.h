#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "core/context.h"
#include "ops/rnn/recurrent_options.h"

// cuDNN runs a stack of layers as one op, with all their parameters in one vector. Each layer has a
// cell for each direction. The vector holds every cell's matrices, and then every cell's biases:
//
//   matrices   one [H, I] for each gate, one [H, P] for each gate, and a projection [P, H] if any
//   biases     one [H] for each gate's input, and one [H] for each gate's state
//
// The gates are i, f, c, o in an LSTM, and r, u, c in a GRU.
namespace fuseline::ops {

struct CudnnOptions {
  enum class Mode : std::uint8_t { kLstm, kGru, kTanh, kRelu };
  // The first layer may add its input to each gate as it is, and have no matrices for it.
  enum class Input : std::uint8_t { kLinear, kSkip, kSkipIfAsWide };

  static CudnnOptions read(AttrReader& attrs);

  Mode mode = Mode::kLstm;
  Input input = Input::kLinear;
  int directions = 1;
  std::int64_t projection = 0;  // P. To cuDNN, one that is as wide as the units is none, as 0 is.
};

// One cell as the operands of a DynamicLSTM, DynamicGRU or DynamicRNN. The options say nothing yet
// of the sequence and the states.
struct CudnnCell {
  std::variant<LstmOptions, GruOptions, SimpleRnnOptions> options;
  Tensor w{};
  Tensor b{};
  Tensor recurrent_bias{};
  Tensor projection{};
};

class CudnnLayout {
 public:
  // Throws for sizes that cuDNN refuses.
  CudnnLayout(const CudnnOptions& options, std::int64_t layers, std::int64_t units,
              std::int64_t input_width);

  std::int64_t cell_count() const { return cell_count_; }
  std::int64_t output_width() const { return output_width_; }  // Of one cell.
  std::int64_t size() const { return size_; }
  std::int64_t matrix_count() const;
  std::int64_t bias_count() const { return cell_count_ * 2 * gates_; }
  // Of a matrix, or after those of a bias.
  Shape shape_of(std::int64_t piece) const;

  // `params` is float32[size()].
  CudnnCell cell(const Context& context, const Tensor& params, std::int64_t index) const;

 private:
  std::int64_t input_columns(std::int64_t cell) const;
  std::int64_t matrices_size(std::int64_t cell) const;
  std::int64_t matrices_before(std::int64_t cell) const;

  CudnnOptions options_;
  std::int64_t gates_;
  std::int64_t units_;
  std::int64_t output_width_;
  std::int64_t first_columns_ = 0;  // Of the first layer's input matrices.
  std::int64_t cell_count_ = 0;
  std::int64_t size_ = 0;
  bool skips_input_;
};

}  // namespace fuseline::ops
