#include "bindings/convert.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string_view.h>

#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "base/conversion.h"
#include "bindings/nested_lists.h"
#include "core/check.h"
#include "core/context.h"

namespace nb = nanobind;

namespace fuseline::python {
namespace {

nb::object array_helper(const char* name) {
  return nb::module_::import_("fuseline._arrays").attr(name);
}

// A C-contiguous buffer of a Python object. It may be dropped on any thread.
class Buffer {
 public:
  Buffer(nb::handle value, int flags) {
    held_ = PyObject_GetBuffer(value.ptr(), &view_, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT | flags) == 0;
    if (!held_) PyErr_Clear();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() {
    if (!held_ || !nb::is_alive()) return;
    const nb::gil_scoped_acquire gil;
    PyBuffer_Release(&view_);
  }

  void* data() const { return view_.buf; }

  Shape shape() const {
    Shape shape;
    for (int axis = 0; axis < view_.ndim; ++axis) shape.push_back(view_.shape[axis]);
    return shape;
  }

  // kString for Python objects. kInvalid for what cannot be read in place.
  DType dtype() const {
    if (!held_ || view_.format[0] == '\0' || view_.format[1] != '\0' ||
        reinterpret_cast<std::uintptr_t>(view_.buf) % view_.itemsize != 0) {
      return DType::kInvalid;
    }
    switch (view_.format[0]) {
      case 'e': return DType::kFloat16;
      case 'f': return DType::kFloat32;
      case 'd': return DType::kFloat64;
      case 'b': return DType::kInt8;
      case 'h': return DType::kInt16;
      case 'i': return DType::kInt32;
      case 'l':
      case 'q': return DType::kInt64;
      case 'B': return DType::kUInt8;
      case 'H': return DType::kUInt16;
      case 'I': return DType::kUInt32;
      case 'L':
      case 'Q': return DType::kUInt64;
      case '?': return DType::kBool;
      case 'O': return DType::kString;
      default: return DType::kInvalid;
    }
  }

 private:
  Py_buffer view_{};
  bool held_;
};

// The text is copied: once the GIL is released, another thread could replace the items.
Tensor strings_from(PyObject* const* items, const Shape& shape) {
  std::vector<std::string_view> texts(shape.element_count());
  for (std::string_view& text : texts) text = text_of(*items++);
  return Tensor::from<std::string_view>(texts, shape);
}

Tensor from_buffer(std::shared_ptr<const Buffer> buffer, DType dtype) {
  if (dtype == DType::kString) {
    return strings_from(static_cast<PyObject* const*>(buffer->data()), buffer->shape());
  }
  const Buffer& held = *buffer;
  return Tensor::borrow(dtype, held.shape(), held.data(), std::move(buffer));
}

bool is_flat_list_of_text(nb::handle value) {
  if (!PyList_CheckExact(value.ptr()) || PyList_GET_SIZE(value.ptr()) == 0) return false;
  PyObject* first = PyList_GET_ITEM(value.ptr(), 0);
  return PyBytes_Check(first) || PyUnicode_Check(first);
}

// A tensor may have more axes than NumPy allows, or be empty with sizes that NumPy cannot multiply.
void expect_numpy_shape(const Tensor& tensor) {
  constexpr int kMostAxesInNumPy1 = 32;
  if (tensor.rank() > kMostAxesInNumPy1) {
    const int most = nb::cast<int>(array_helper("MOST_AXES"));
    if (tensor.rank() > most) {
      fail(ErrorCode::kUnimplemented, "a NumPy array may have {} axes, but this tensor has {}",
           most, tensor.rank());
    }
  }
  if (tensor.size() > 0) return;
  std::int64_t bytes = sizeof(double);
  for (const std::int64_t size : tensor.shape()) {
    if (size > 0 && __builtin_mul_overflow(bytes, size, &bytes)) {
      fail(ErrorCode::kResourceExhausted, "the shape {} is too large for NumPy", tensor.shape());
    }
  }
}

nb::object strings_to_numpy(const Tensor& tensor) {
  nb::list shape;
  for (const std::int64_t size : tensor.shape()) shape.append(size);
  nb::object array = nb::module_::import_("numpy").attr("empty")(shape, "O");
  const Buffer buffer(array, PyBUF_WRITABLE);
  auto** item = static_cast<PyObject**>(buffer.data());
  for (const std::string_view text : tensor.data<std::string_view>()) {
    const nb::object old = nb::steal(*item);
    *item++ = nb::bytes(text.data(), text.size()).release().ptr();
  }
  return array;
}

nb::dlpack::dtype dlpack_dtype(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = is_floating(dtype) ? Code::Float : Code::Int;
  if (is_complex(dtype)) code = Code::Complex;
  if (dtype == DType::kBool) code = Code::Bool;
  if (dtype == DType::kBFloat16) code = Code::Bfloat;
  if (dtype >= DType::kUInt8 && dtype <= DType::kUInt64) code = Code::UInt;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

// An array of the given kind that keeps `tensor` alive.
template <typename... Kind>
nb::object exported(Tensor tensor, DType as) {
  auto* kept = new Tensor(std::move(tensor));
  const nb::capsule owner(kept, [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  static_assert(sizeof(std::size_t) == sizeof(std::int64_t));
  return nb::ndarray<Kind...>(kept->mutable_bytes(), kept->rank(),
                              reinterpret_cast<const std::size_t*>(kept->shape().begin()), owner,
                              nullptr, dlpack_dtype(as))
      .cast();
}

void refuse_masked_within(PyObject* value, int depth) {
  if (is_sequence(value)) {
    if (depth > kMostNesting)
      fail(ErrorCode::kBadValue, "lists are nested more than {} deep", kMostNesting);
    // Looking at an item can run Python code that changes a list.
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(value); ++i)
      refuse_masked_within(nb::borrow(PySequence_Fast_GET_ITEM(value, i)).ptr(), depth + 1);
    return;
  }
  // NumPy's plain arrays and scalars are static types, and MaskedArray is written in Python.
  if (PyType_HasFeature(Py_TYPE(value), Py_TPFLAGS_HEAPTYPE) && PyObject_CheckBuffer(value) != 0)
    array_helper("refuse_masked")(nb::handle(value));
}

// In its own dtype, which `wanted` only helps to find.
Tensor as_it_is(nb::handle value, std::optional<DType> wanted) {
  if (!PyBytes_Check(value.ptr()) && !PyByteArray_Check(value.ptr()) &&
      PyObject_CheckBuffer(value.ptr()) != 0) {
    auto buffer = std::make_shared<const Buffer>(value, 0);
    const DType found = buffer->dtype();
    const bool has_objects = found == DType::kString && found != wanted.value_or(found);
    if (found != DType::kInvalid && !has_objects) return from_buffer(std::move(buffer), found);
  }
  const nb::object plain =
      array_helper("plain_array")(value, wanted ? nb::cast(to_string(*wanted)) : nb::none());
  if (plain.is_none()) return from_dlpack(value);
  const auto name = nb::cast<std::string_view>(plain[1]);
  const std::optional<DType> dtype = parse_dtype(name);
  if (!dtype) fail(ErrorCode::kBadType, "the dtype {} is not supported", name);
  return from_buffer(std::make_shared<const Buffer>(plain[0], 0), *dtype);
}

using DLPackArray = nb::ndarray<nb::ro, nb::device::cpu>;

// nanobind looks for __dlpack__ only in a class, and hides what that raises.
nb::object dlpack_capsule(nb::handle source) {
  try {
    return source.attr("__dlpack__")(nb::arg("max_version") = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return source.attr("__dlpack__")();  // As it was before it had versions.
}

DType dtype_of(const DLPackArray& array) {
  for (auto code = static_cast<int>(DType::kFloat16); code <= static_cast<int>(DType::kBool);
       ++code) {
    if (dlpack_dtype(static_cast<DType>(code)) == array.dtype()) return static_cast<DType>(code);
  }
  fail(ErrorCode::kBadType, "this DLPack tensor's dtype is not supported");
}

// The first of the last axes that lie in row-major order, with no gaps.
std::size_t first_packed_axis(const DLPackArray& array) {
  std::size_t axis = array.ndim();
  for (std::size_t size = 1; axis > 0; size *= array.shape(--axis)) {
    if (array.shape(axis - 1) != 1 && array.stride(axis - 1) != size) break;
  }
  return axis;
}

Tensor packed_copy(const DLPackArray& array, DType dtype, const Shape& shape) {
  Tensor copy = Context().allocate(dtype, shape);
  const auto outer_axes = static_cast<int>(first_packed_axis(array));
  const std::size_t run = shape.slice(outer_axes, shape.rank()).element_count() * size_of(dtype);
  const auto* first = static_cast<const std::byte*>(array.data());
  std::vector<std::int64_t> place(outer_axes);
  std::int64_t offset = 0;
  for (std::size_t done = 0; done < copy.byte_size(); done += run) {
    std::memcpy(copy.mutable_bytes() + done,
                first + offset * static_cast<std::int64_t>(size_of(dtype)), run);
    for (int axis = outer_axes - 1; axis >= 0; --axis) {
      offset += array.stride(axis);
      if (++place[axis] < shape[axis]) break;
      offset -= std::exchange(place[axis], 0) * array.stride(axis);
    }
  }
  return copy;
}

}  // namespace

void refuse_masked(nb::handle value) { refuse_masked_within(value.ptr(), 0); }

std::string_view text_of(PyObject* item) {
  if (item != nullptr && PyBytes_Check(item)) {
    return {PyBytes_AS_STRING(item), static_cast<std::size_t>(PyBytes_GET_SIZE(item))};
  }
  if (item == nullptr || !PyUnicode_Check(item)) {
    fail(ErrorCode::kBadType, "expected str or bytes, found {}",
         item != nullptr ? Py_TYPE(item)->tp_name : "None");
  }
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(item, &size);
  if (text == nullptr) {
    PyErr_Clear();
    fail(ErrorCode::kBadValue, "a str holds a lone surrogate, which has no UTF-8 form");
  }
  return {text, static_cast<std::size_t>(size)};
}

nb::str to_str(std::string_view bytes) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(
      bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "backslashreplace"));
}

Tensor from_python(nb::handle value, std::optional<DType> wanted) {
  if (wanted == DType::kString && is_flat_list_of_text(value)) {
    return strings_from(PySequence_Fast_ITEMS(value.ptr()), {PyList_GET_SIZE(value.ptr())});
  }
  refuse_masked(value);
  Tensor tensor = as_it_is(value, wanted);
  return wanted && tensor.dtype() != wanted ? fit_tensor(tensor, *wanted) : std::move(tensor);
}

nb::object to_numpy(Tensor tensor) {
  const DType dtype = tensor.dtype();
  expect_numpy_shape(tensor);
  if (dtype == DType::kString) return strings_to_numpy(tensor);
  if (size_of(dtype) == 0) fail(ErrorCode::kUnimplemented, "a {} tensor has no NumPy form", dtype);

  nb::object array = exported<nb::numpy>(tensor.is_exclusive() ? std::move(tensor) : tensor.clone(),
                                         dtype == DType::kBFloat16 ? DType::kUInt16 : dtype);
  return dtype == DType::kBFloat16 ? array_helper("from_bfloat16_bits")(array) : array;
}

nb::object to_numpy_view(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::kString || dtype == DType::kBFloat16) return to_numpy(tensor);
  expect_numpy_shape(tensor);
  return exported<nb::numpy, nb::ro>(tensor, dtype);
}

nb::object to_dlpack_view(const Tensor& tensor) {
  if (tensor.dtype() == DType::kString) fail(ErrorCode::kBadType, "DLPack cannot carry strings");
  return exported<nb::array_api, nb::ro>(tensor, tensor.dtype());
}

Tensor from_dlpack(nb::handle source) {
  refuse_masked(source);
  auto array = std::make_shared<DLPackArray>();
  if (!nb::try_cast(source, *array) &&
      !(nb::hasattr(source, "__dlpack__") && nb::try_cast(dlpack_capsule(source), *array))) {
    fail(ErrorCode::kBadType, "expected a DLPack tensor on the CPU, found {}",
         Py_TYPE(source.ptr())->tp_name);
  }
  const Shape shape(std::span(array->shape_ptr(), array->ndim()));
  const DType dtype = dtype_of(*array);
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(array->data()) % size_of(dtype) == 0;
  if (!is_aligned || first_packed_axis(*array) > 0) return packed_copy(*array, dtype, shape);
  return Tensor::borrow(dtype, shape, array->data(), array);
}

}  // namespace fuseline::python
