#include "bindings/arrow_capsules.h"

#include <utility>

namespace nb = nanobind;

namespace fuseline::python {
namespace {

template <typename Structure>
nb::capsule capsule_of(records::Owned<Structure> structure, const char* name) {
  // The consumer sees the structure, which is all that an Owned holds.
  static_assert(std::is_standard_layout_v<records::Owned<Structure>>);
  return {new records::Owned<Structure>(std::move(structure)), name,
          [](void* held) noexcept { delete static_cast<records::Owned<Structure>*>(held); }};
}

template <typename Structure>
Structure& structure_in(nb::handle capsule, const char* name) {
  void* structure = PyCapsule_GetPointer(capsule.ptr(), name);
  if (structure == nullptr) throw nb::python_error();
  return *static_cast<Structure*>(structure);
}

}  // namespace

nb::tuple capsules_of(records::ExportedArray array) {
  return nb::make_tuple(capsule_of(std::move(array.type), "arrow_schema"),
                        capsule_of(std::move(array.data), "arrow_array"));
}

records::ExportedArray take_array(const nb::tuple& capsules) {
  records::ExportedArray array;
  std::swap(*array.type.get(), structure_in<records::ArrowSchema>(capsules[0], "arrow_schema"));
  std::swap(*array.data.get(), structure_in<records::ArrowArray>(capsules[1], "arrow_array"));
  return array;
}

records::ArrowArrayStream& stream_in(nb::handle capsule) {
  return structure_in<records::ArrowArrayStream>(capsule, "arrow_array_stream");
}

}  // namespace fuseline::python
