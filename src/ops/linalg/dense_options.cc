#include <string>

#include "ops/linalg/dense.h"

namespace fuseline::ops {

DenseOptions DenseOptions::read(AttrReader& attrs) {
  return {.has_bias = attrs.get<bool>("has_bias", false),
          .has_addend = attrs.get<bool>("has_addend", false),
          .has_scale = attrs.get<bool>("has_scale", false),
          .has_residual = attrs.get<bool>("has_residual", false),
          .activation = kernels::parse_activation(attrs.get<std::string>("activation", "linear")),
          .alpha = attrs.get<float>("alpha", DenseOptions{}.alpha),
          .has_mask = attrs.get<bool>("has_mask", false),
          .skipped_flag = attrs.get<bool>("skipped_flag", false),
          .shares_columns = attrs.get<bool>("shares_columns", false)};
}

DenseOptions DenseOptions::of(const Attrs& attrs) {
  AttrReader reader(attrs);
  return read(reader);
}

Attrs DenseOptions::to_attrs() const {
  return {{"has_bias", has_bias},
          {"has_addend", has_addend},
          {"has_scale", has_scale},
          {"has_residual", has_residual},
          {"activation", to_string(activation)},
          {"alpha", alpha},
          {"has_mask", has_mask},
          {"skipped_flag", skipped_flag},
          {"shares_columns", shares_columns}};
}

}  // namespace fuseline::ops
