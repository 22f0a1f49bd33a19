#include <nanobind/nanobind.h>

#include "bindings/diagnostics.h"
#include "bindings/errors.h"
#include "bindings/extension.h"
#include "bindings/function.h"
#include "bindings/load.h"
#include "bindings/model.h"
#include "bindings/parquet.h"
#include "bindings/settings.h"
#include "bindings/tables.h"
#include "bindings/tracing.h"
#include "bindings/values.h"

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares the parameter.
NB_MODULE(_core, module) {
  // A daemon thread keeps its objects past the end of the interpreter, which is no leak.
  nanobind::set_leak_warnings(false);
  module.attr("__version__") = FUSELINE_VERSION;
  fuseline::python::translate_errors();
  fuseline::python::bind_values(module);
  fuseline::python::bind_functions(module);
  fuseline::python::bind_settings(module);
  fuseline::python::bind_extension(module);
  fuseline::python::bind_model(module);
  fuseline::python::bind_load(module);
  fuseline::python::bind_tracing(module);
  fuseline::python::bind_tables(module);
  fuseline::python::bind_diagnostics(module);
  fuseline::python::lend_pyarrow();
}
