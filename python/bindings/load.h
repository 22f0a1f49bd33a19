#pragma once

#include <nanobind/nanobind.h>

namespace fuseline::python {

void bind_load(nanobind::module_& module);

}  // namespace fuseline::python
