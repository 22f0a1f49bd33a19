#pragma once

#include <nanobind/nanobind.h>

#include "records/arrow/array_builder.h"

// The capsules of Arrow's PyCapsule interface.
namespace fuseline::python {

// The pair that __arrow_c_array__ returns, and what such a pair holds.
nanobind::tuple capsules_of(records::ExportedArray array);
records::ExportedArray take_array(const nanobind::tuple& capsules);

// It stays the capsule's.
records::ArrowArrayStream& stream_in(nanobind::handle capsule);

}  // namespace fuseline::python
