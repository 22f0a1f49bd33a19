#include "bindings/tables.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/arrow_capsules.h"
#include "bindings/gil.h"
#include "core/thread_pool.h"
#include "eager/model_parts.h"
#include "records/arrow/table_scorer.h"

namespace nb = nanobind;

// See fuseline/_tables.py.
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

nb::tuple score(const TableScorer& scorer, nb::handle table, records::TableProgress& progress,
                std::optional<int> threads, std::optional<double> timeout) {
  records::ArrowArrayStream& stream = stream_in(table);
  records::ExportedArray batch = [&] {
    const ReleasedGil released;
    return scorer.score(stream, progress, threads ? *threads : ThreadPool::available_threads(),
                        timeout);
  }();
  return capsules_of(std::move(batch));
}

}  // namespace

void bind_tables(nb::module_& module) {
  using nb::arg;
  nb::class_<records::TableProgress>(module, "TableProgress").def(nb::init<>());
  nb::class_<TableScorer>(module, "TableScorer")
      .def("__init__", construct, arg("model"), arg("columns"), arg("deliberate"),
           arg("outputs").none(), arg("has_streams"), arg("stream_column").none(),
           arg("context").none(), arg("query_column").none())
      .def("sources", sources)
      .def("note", &TableScorer::note)
      .def("result_columns", &TableScorer::result_columns)
      .def("score", score, arg("table"), arg("progress"), arg("threads").none(),
           arg("timeout").none());
}

}  // namespace fuseline::python
