#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "keras/table.h"

namespace fuseline::keras {

using States = std::vector<Value*>;

// One step of a recurrent layer, in plain ops. The passes then fuse the loop around it.
class Cell {
 public:
  enum class Kind : std::uint8_t { kSimple, kGru, kLstm, kSupplied };

  struct Form {
    Kind kind = Kind::kSimple;
    int spatial_axes = 0;  // Of a ConvLSTM.
    bool is_cudnn = false;
    bool is_cell = false;  // It is a class of its own, and not a layer that makes its cell.
  };
  // Throws for a class that is neither a cell nor such a layer.
  static Form form_of(std::string_view class_name);
  static Form form_of(const Call& call);
  static WeightSpecs weights_of(const Form& form, const Config& config, const Release& release);

  // `width` is the size of the input's last axis, or -1.
  Cell(const Call& call, std::int64_t width);

  const Form& form() const { return form_; }
  const Ints& state_sizes() const { return state_sizes_; }
  int state_count() const { return static_cast<int>(state_sizes_.size()); }

  // A ConvLSTM's step takes its input's share of the gates, which this gives for channels last.
  Value* convolve_input(const Call& call, Value* x) const;
  struct Step {
    Value* output;
    States states;
  };
  Step step(const Call& call, Value* x, const States& states) const;

 private:
  void read_settings(const Call& call);
  void read_weights(const Call& call, std::int64_t width);
  Value* input_share(const Call& call, Value* x) const;
  States simple_step(const Call& call, Value* x, Value* h) const;
  States gru_step(const Call& call, Value* x, Value* h) const;
  States lstm_step(const Call& call, Value* x, Value* h, Value* c) const;

  Form form_;
  std::int64_t units_ = 0;
  Ints state_sizes_;
  Datum activation_;
  Datum gate_activation_;
  Value* kernel_ = nullptr;
  Value* recurrent_kernel_ = nullptr;
  // The rest may be null. A GRU that resets first has the candidate's columns apart.
  Value* candidate_kernel_ = nullptr;
  Value* bias_ = nullptr;
  Value* recurrent_bias_ = nullptr;
};

}  // namespace fuseline::keras
