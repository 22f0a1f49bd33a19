#pragma once

#include <nanobind/nanobind.h>

namespace fuseline::python {

void bind_tracing(nanobind::module_& module);

}  // namespace fuseline::python
