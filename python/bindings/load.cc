#include "bindings/load.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <tuple>
#include <vector>

#include "base/crc32c.h"
#include "base/file_listener.h"
#include "bindings/gil.h"
#include "compiler/internal.h"
#include "core/check.h"
#include "fuseline/model.h"

namespace nb = nanobind;

namespace fuseline::python {
namespace {

using Names = std::vector<std::string>;

void make_load_options(LoadOptions* made, std::optional<std::string> signature,
                       std::optional<Names> tags, std::optional<Names> inputs,
                       std::optional<Names> outputs, std::optional<int> threads, bool fuse,
                       Names disable_passes, const std::vector<nb::bytes>& asset_dirs,
                       const Names& limits, bool mmap) {
  LoadOptions options{std::move(signature),     std::move(tags), std::move(inputs),
                      std::move(outputs),       threads,         fuse,
                      std::move(disable_passes)};
  for (const nb::bytes& folder : asset_dirs)
    options.asset_dirs.emplace_back(folder.c_str(), folder.size());
  for (const std::string& limit : limits) internal::set_limit(options.limits, limit);
  options.mmap = mmap;
  new (made) LoadOptions(std::move(options));
}

std::optional<Precision> precision_named(std::string_view option,
                                         const std::optional<std::string>& name) {
  if (!name) return std::nullopt;
  const std::optional<Precision> precision = parse_precision(*name);
  FL_CHECK(precision.has_value(), "{}: expected 'exact', 'float16' or 'int8', but found '{}'",
           option, *name);
  return precision;
}

void set_precisions(LoadOptions& options, const std::optional<std::string>& products,
                    const std::optional<std::string>& tables) {
  options.precision = precision_named("precision", products);
  options.table_precision = precision_named("table_precision", tables);
}

// The model, and the path, size and checksum of the files that tell it from others.
nb::tuple load(const nb::bytes& path, const LoadOptions& options) {
  const std::string file(path.c_str(), path.size());
  std::vector<std::tuple<std::string, std::size_t, std::uint32_t>> read;
  const FileListener listener({.has_read = [&](const std::string& name, std::string_view contents) {
    read.emplace_back(name, contents.size(), crc32c(contents));
  }});
  Model model = [&] {
    const ReleasedGil released;
    return Model::load(file, options);
  }();
  nb::list files;
  for (const auto& [name, size, checksum] : read)
    files.append(nb::make_tuple(nb::bytes(name.data(), name.size()), size, checksum));
  return nb::make_tuple(std::move(model), files);
}

}  // namespace

void bind_load(nb::module_& module) {
  using nb::arg;
  nb::class_<LoadOptions>(module, "LoadOptions")
      .def("set_precisions", set_precisions, arg("products").none(), arg("tables").none())
      .def("set_extensions",
           [](LoadOptions& options, std::vector<Extension> extensions) {
             options.extensions = std::move(extensions);
           })
      .def("__init__", make_load_options, arg("signature").none(), arg("tags").none(),
           arg("inputs").none(), arg("outputs").none(), arg("threads").none(), arg("fuse"),
           arg("disable_passes"), arg("asset_dirs"), arg("limits"), arg("mmap"));
  module.def("load", load, arg("path"), arg("options"));
}

}  // namespace fuseline::python
