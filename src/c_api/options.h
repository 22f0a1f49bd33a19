#pragma once

#include "fuseline/c_api.h"
#include "fuseline/model.h"

struct fuseline_load_options {
  fuseline::LoadOptions options{};
};

struct fuseline_run_options {
  fuseline::RunOptions options{};
};

namespace fuseline::c_api {

// The defaults, for null.
template <typename Handle>
const auto& options_in(const Handle* handle) {
  static const Handle defaults;
  return (handle != nullptr ? *handle : defaults).options;
}

}  // namespace fuseline::c_api
