#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <string_view>

#include "fuseline/tensor.h"

namespace fuseline::python {

// A tensor from a NumPy array, a DLPack tensor, nested lists, a number, str or bytes, in the wanted
// dtype as by fit_tensor(). An array of that dtype and a plain layout is borrowed, not copied.
Tensor from_python(nanobind::handle value, std::optional<DType> wanted);

// Throws for a NumPy array with masked values, also within lists.
void refuse_masked(nanobind::handle value);

// A NumPy array that shares nothing: it takes over the tensor's memory if it can, or else a copy.
// Strings become bytes in an object array.
nanobind::object to_numpy(Tensor tensor);

// These share the tensor's memory, read-only. Strings and bfloat16 have no NumPy view, and are
// copied.
nanobind::object to_numpy_view(const Tensor& tensor);
// An object with __dlpack__.
nanobind::object to_dlpack_view(const Tensor& tensor);
// Borrows the memory of a DLPack capsule, or of an object with __dlpack__, unless it has gaps or
// another order, and must be copied.
Tensor from_dlpack(nanobind::handle source);

// The UTF-8 form of a str, or the contents of a bytes, for as long as the object lives.
std::string_view text_of(PyObject* item);
// For names and messages, which may hold any bytes of a file. What is not UTF-8 is escaped.
nanobind::str to_str(std::string_view bytes);

inline bool is_sequence(PyObject* object) { return PyList_Check(object) || PyTuple_Check(object); }

}  // namespace fuseline::python
