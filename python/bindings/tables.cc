#include "bindings/tables.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/gil.h"
#include "core/thread_pool.h"
#include "eager/model_parts.h"
#include "records/arrow/table_scorer.h"

namespace nb = nanobind;

// Tables cross as the capsules of Arrow's PyCapsule interface. See fuseline/_tables.py.
namespace fuseline::python {
namespace {

using Names = std::vector<std::string>;
using records::TableScorer;

void construct(TableScorer* scorer, const Model& model, const Names& columns,
               const Names& deliberate, const std::optional<Names>& outputs, bool has_streams,
               std::optional<int> stream_column, const std::optional<std::string>& context,
               std::optional<int> query_column) {
  RunOptions options;
  if (outputs) options.outputs = eager::flat_output_keys(model.signature(), *outputs);
  new (scorer) TableScorer(
      model, columns, deliberate, std::move(options),
      has_streams ? std::optional(records::TableStreams{stream_column}) : std::nullopt,
      context ? std::optional(records::TableQueries{query_column, *context}) : std::nullopt);
}

// For each column that is read: its position, whether it is a float that cannot be missing, and
// whether it is an integer.
nb::list sources(const TableScorer& scorer) {
  nb::list list;
  for (const TableScorer::Source& source : scorer.sources()) {
    const records::Field& field = scorer.field_of(source);
    const bool needs_float =
        is_floating(field.dtype) && !field.is_optional && !field.is_ragged && !field.inputs.empty();
    list.append(nb::make_tuple(source.position, needs_float, is_integer(field.dtype)));
  }
  return list;
}

template <typename Structure>
nb::capsule capsule_of(records::Owned<Structure> structure, const char* name) {
  // The consumer sees the structure, which is all that an Owned holds.
  static_assert(std::is_standard_layout_v<records::Owned<Structure>>);
  return {new records::Owned<Structure>(std::move(structure)), name,
          [](void* held) noexcept { delete static_cast<records::Owned<Structure>*>(held); }};
}

nb::tuple score(const TableScorer& scorer, nb::handle table, std::optional<int> threads,
                std::optional<double> timeout) {
  void* stream = PyCapsule_GetPointer(table.ptr(), "arrow_array_stream");
  if (stream == nullptr) throw nb::python_error();
  records::ExportedArray batch = [&] {
    const ReleasedGil released;
    return scorer.score(*static_cast<records::ArrowArrayStream*>(stream),
                        threads ? *threads : ThreadPool::available_threads(), timeout);
  }();
  return nb::make_tuple(capsule_of(std::move(batch.type), "arrow_schema"),
                        capsule_of(std::move(batch.data), "arrow_array"));
}

}  // namespace

void bind_tables(nb::module_& module) {
  using nb::arg;
  nb::class_<TableScorer>(module, "TableScorer")
      .def("__init__", construct, arg("model"), arg("columns"), arg("deliberate"),
           arg("outputs").none(), arg("has_streams"), arg("stream_column").none(),
           arg("context").none(), arg("query_column").none())
      .def("sources", sources)
      .def("note", &TableScorer::note)
      .def("result_columns", &TableScorer::result_columns)
      .def("score", score, arg("table"), arg("threads").none(), arg("timeout").none());
}

}  // namespace fuseline::python
