#include "ops/rnn/recurrent_options.h"

#include <string>
#include <string_view>

namespace fuseline::ops {
namespace {

using kernels::Activation;

// Each list of fields is written once, and walked both to read attributes and to write them.
void for_each_sequence_field(SequenceOptions& options, const auto& visit) {
  visit("time_major", options.time_major);
  visit("output_time_major", options.output_time_major);
  visit("mask_time_major", options.mask_time_major);
  visit("reverse", options.reverse);
  visit("needs_steps", options.needs_steps);
  visit("input_projected", options.input_projected);
  visit("has_lengths", options.has_lengths);
  visit("has_mask", options.has_mask);
  visit("repeat_output", options.repeat_output);
  visit("repeat_initial_h", options.repeat_initial_h);
  visit("has_initial_h", options.has_initial_h);
  visit("broadcast_state", options.broadcast_state);
  visit("broadcast_input", options.broadcast_input);
  visit("gate_activation", options.gate_activation);
  visit("candidate_activation", options.candidate_activation);
}

void for_each_field(LstmOptions& options, const auto& visit) {
  for_each_sequence_field(options, visit);
  visit("has_initial_c", options.has_initial_c);
  visit("has_peepholes", options.has_peepholes);
  visit("has_projection", options.has_projection);
  visit("forget_bias", options.forget_bias);
  visit("cell_clip", options.cell_clip);
  visit("projection_clip", options.projection_clip);
  visit("output_activation", options.output_activation);
}

void for_each_field(GruOptions& options, const auto& visit) {
  for_each_sequence_field(options, visit);
  visit("has_recurrent_bias", options.has_recurrent_bias);
  visit("reset_after", options.reset_after);
  visit("has_update_scale", options.has_update_scale);
  visit("update_admits", options.update_admits);
}

void for_each_field(SimpleRnnOptions& options, const auto& visit) {
  for_each_sequence_field(options, visit);
}

struct FieldReader {
  AttrReader& attrs;

  template <typename T>
  void operator()(std::string_view name, T& field) const {
    field = attrs.get<T>(name, field);
  }
  void operator()(std::string_view name, Activation& field) const {
    field = kernels::parse_activation(attrs.get<std::string>(name, std::string(to_string(field))));
  }
};

struct FieldWriter {
  Attrs& attrs;

  void operator()(std::string_view name, const Attr& field) const { attrs.set(name, field); }
  void operator()(std::string_view name, Activation field) const {
    attrs.set(name, to_string(field));
  }
};

template <typename Options>
Options read_fields(AttrReader& attrs) {
  Options options;
  for_each_field(options, FieldReader{attrs});
  return options;
}

template <typename Options>
Attrs write_fields(Options options) {
  Attrs attrs;
  for_each_field(options, FieldWriter{attrs});
  return attrs;
}

}  // namespace

LstmOptions LstmOptions::read(AttrReader& attrs) { return read_fields<LstmOptions>(attrs); }
Attrs LstmOptions::to_attrs() const { return write_fields(*this); }

RecurrentPositions LstmOptions::positions() const {
  OperandCounter at(3);
  return {.lengths = at.next(has_lengths),
          .mask = at.next(has_mask),
          .initial_h = at.next(has_initial_h),
          .initial_c = at.next(has_initial_c),
          .peepholes = at.next(has_peepholes),
          .projection = at.next(has_projection)};
}

GruOptions GruOptions::read(AttrReader& attrs) { return read_fields<GruOptions>(attrs); }
Attrs GruOptions::to_attrs() const { return write_fields(*this); }

RecurrentPositions GruOptions::positions() const {
  OperandCounter at(3);
  return {.lengths = at.next(has_lengths),
          .mask = at.next(has_mask),
          .initial_h = at.next(has_initial_h),
          .recurrent_bias = at.next(has_recurrent_bias),
          .update_scale = at.next(has_update_scale)};
}

SimpleRnnOptions SimpleRnnOptions::read(AttrReader& attrs) {
  return read_fields<SimpleRnnOptions>(attrs);
}
Attrs SimpleRnnOptions::to_attrs() const { return write_fields(*this); }

RecurrentPositions SimpleRnnOptions::positions() const {
  OperandCounter at(3);
  return {.lengths = at.next(has_lengths),
          .mask = at.next(has_mask),
          .initial_h = at.next(has_initial_h)};
}

}  // namespace fuseline::ops
