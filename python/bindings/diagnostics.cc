#include "bindings/diagnostics.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings/convert.h"
#include "bindings/gil.h"
#include "compiler/internal.h"
#include "core/check.h"
#include "core/messages.h"
#include "diagnostics/comparison.h"
#include "diagnostics/deviation.h"
#include "diagnostics/input_source.h"
#include "diagnostics/text.h"
#include "records/files/input_file.h"

namespace nb = nanobind;

namespace fuseline::python {
namespace {

using diagnostics::Comparison;
using diagnostics::Deviation;
using diagnostics::InputOptions;
using diagnostics::InputSource;
using Names = std::vector<std::string>;

std::string from_bytes(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
nb::bytes to_bytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }

// The graph's file, its checkpoint's prefix, whether it is a SavedModel, its message in binary, and
// whether it is a Keras file instead.
nb::tuple model_files(const nb::bytes& path, const std::optional<Names>& tags) {
  const internal::SavedFiles files = internal::saved_files_of(from_bytes(path), tags);
  FL_CHECK(!files.is_compiled,
           "{}: TensorFlow cannot read a compiled file; name the model that it was made from",
           files.graph_file);
  return nb::make_tuple(to_bytes(files.graph_file), to_bytes(files.checkpoint_prefix),
                        files.is_saved_model, to_bytes(files.graph_message), files.is_keras);
}

// A model's files, read once for all that a comparison needs.
struct OpenProgram {
  OpenProgram(const nb::bytes& path, const LoadOptions& options)
      : program(internal::open_program(from_bytes(path), options)), options(options) {}

  Model compile(bool fuse) const {
    LoadOptions chosen = options;
    chosen.fuse = fuse;
    return internal::compile(program, chosen, internal::Files::kKeepOpen);
  }

  std::pair<double, double> tolerance(std::optional<double> rtol,
                                      std::optional<double> atol) const {
    const auto [relative, absolute] = diagnostics::ToleranceOptions{rtol, atol}.or_for(
        internal::narrowest_float(*program, options));
    return {relative, absolute};
  }

  InputSource input_source(const InputOptions& inputs) const { return {*program, options, inputs}; }

  std::shared_ptr<Program> program;
  LoadOptions options;
};

void make_options(InputOptions* options, std::int64_t batch_size,
                  std::optional<std::int64_t> length, std::uint64_t seed,
                  diagnostics::KnownShapes shapes) {
  new (options) InputOptions{.samples = {batch_size, length, seed}, .shapes = std::move(shapes)};
}

records::Treatment treatment_named(std::string_view name) {
  if (name.empty()) return records::Treatment::kStop;
  return name == "skip" ? records::Treatment::kSkip : records::Treatment::kScore;
}

void read_from(InputOptions& options, const nb::bytes& path, std::string_view format,
               std::string encoding, std::optional<std::int64_t> header_line,
               std::string_view decimal_mark, std::string list_separator,
               std::optional<Names> missing, std::string_view empty_rows,
               std::string_view repeated_headers, Names keep) {
  options.file = {
      .paths = {from_bytes(path)},
      .format = records::format_named(format),
      .encoding = std::move(encoding),
      .header_line = header_line,
      .decimal_mark = decimal_mark.empty() ? std::nullopt : std::optional(decimal_mark[0]),
      .list_separator = std::move(list_separator),
      .missing = std::move(missing),
      .empty_rows = treatment_named(empty_rows),
      .repeated_headers = treatment_named(repeated_headers),
      .keep = std::move(keep),
      .on_note = [](std::string_view note) {
        PySys_FormatStderr("fuseline.verify: %s\n", printable(note).c_str());
      }};
}

nb::bytes for_each(const InputSource& source, const Model& model, const nb::callable& take) {
  return to_bytes(source.for_each(model, [&](const TensorMap& inputs, std::int64_t) {
    nb::dict arrays;
    for (const auto& [key, tensor] : inputs) arrays[key.c_str()] = to_numpy(tensor);
    take(arrays);
    return true;
  }));
}

TensorMap tensors_of(const nb::dict& arrays) {
  TensorMap tensors;
  for (const auto [key, array] : arrays) {
    tensors.emplace(text_of(key.ptr()), from_python(array, std::nullopt));
  }
  return tensors;
}

}  // namespace

void bind_diagnostics(nb::module_& module) {
  using nb::arg;
  module.def("model_files", model_files, arg("path"), arg("tags").none());
  module.def("duration_text", diagnostics::duration);
  nb::class_<InputOptions>(module, "InputOptions")
      .def("__init__", make_options, arg("batch_size"), arg("length").none(), arg("seed"),
           arg("shapes"))
      .def("read_from", read_from, arg("path"), arg("format"), arg("encoding"),
           arg("header_line").none(), arg("decimal_mark"), arg("list_separator"),
           arg("missing").none(), arg("empty_rows"), arg("repeated_headers"), arg("keep"));
  nb::class_<OpenProgram>(module, "Program")
      .def(nb::init<const nb::bytes&, const LoadOptions&>(), arg("path"), arg("options"))
      .def("compile", &OpenProgram::compile, arg("fuse"), nb::call_guard<ReleasedGil>())
      .def("tolerance", &OpenProgram::tolerance, arg("rtol").none(), arg("atol").none())
      .def("input_source", &OpenProgram::input_source, arg("options"));
  nb::class_<InputSource>(module, "InputSource").def("for_each", for_each);
  nb::class_<Deviation>(module, "Deviation")
      .def(nb::init<>())
      .def("add",
           [](Deviation& deviation, const nb::dict& exact, const nb::dict& found) {
             deviation.add(tensors_of(exact), tensors_of(found));
           })
      .def("is_measured", &Deviation::is_measured)
      .def("text", [](const Deviation& deviation) { return to_bytes(deviation.text()); });
  nb::class_<Comparison>(module, "Comparison")
      .def("__init__",
           [](Comparison* comparison, double rtol, double atol) {
             new (comparison) Comparison({.relative = rtol, .absolute = atol});
           })
      .def("add",
           [](Comparison& comparison, const nb::dict& expected, const nb::dict& found) {
             return comparison.add(tensors_of(expected), tensors_of(found));
           })
      .def("agrees", &Comparison::agrees)
      .def("text", [](const Comparison& comparison, std::string_view expected_by,
                      std::string_view found_by) {
        return to_bytes(comparison.text(expected_by, found_by));
      });
}

}  // namespace fuseline::python
