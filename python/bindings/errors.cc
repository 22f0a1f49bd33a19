#include "bindings/errors.h"

#include <nanobind/nanobind.h>

#include <string>

#include "bindings/convert.h"
#include "fuseline/error.h"

namespace nb = nanobind;

namespace fuseline::python {
namespace {

nb::object class_for(ErrorCode code) {
  switch (code) {
    case ErrorCode::kBadType: return nb::borrow(PyExc_TypeError);
    case ErrorCode::kBadValue: return nb::borrow(PyExc_ValueError);
    case ErrorCode::kBadIndex: return nb::borrow(PyExc_IndexError);
    default:
      return nb::module_::import_("fuseline.errors")
          .attr((std::string(to_string(code)) + "Error").c_str());
  }
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyErr_SetObject(class_for(error.code()).ptr(), to_str(error.what()).ptr());
  }
}

}  // namespace

void translate_errors() { nb::register_exception_translator(translate); }

void raise_current_exception() noexcept {
  try {
    translate(std::current_exception(), nullptr);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

}  // namespace fuseline::python
