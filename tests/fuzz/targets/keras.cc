// A choice of release, and whether the layout is that of .h5. Then parts: a model's config, and its
// weights, each as its path and its sizes on a line.
#include <sstream>

#include "compiler/internal.h"
#include "core/memory_budget.h"
#include "fuzz/support/parts.h"
#include "fuzz/support/synthetic_run.h"
#include "fuzz/support/target.h"
#include "keras/files/container.h"
#include "keras/program.h"

namespace fuseline::fuzz {
namespace {

void add_keras_weight(const std::string& line, keras::Container& container) {
  constexpr std::int64_t kMostElements = 4096;
  std::istringstream words(line);
  std::string path;
  words >> path;
  Shape shape;
  for (std::int64_t size = 0; words >> size && size >= 0 && size <= kMostElements;) {
    if (shape.element_count() * size <= kMostElements && shape.rank() < 6) shape.push_back(size);
  }
  if (container.layout == keras::Container::Layout::kH5) {
    const std::size_t slash = path.find('/');
    container.weights["model_weights/" + path.substr(0, slash)]
        .attributes["weight_names"]
        .push_back(path.substr(slash + 1));
    path.insert(0, "model_weights/");
  }
  container.weights[path].elements =
      from_doubles(DType::kFloat32, shape, std::vector(shape.element_count(), 0.25));
}

void read_keras_config(std::string_view bytes) {
  static constexpr std::string_view kReleases[] = {"3.16.0", "2.15.0", "3.3.3", "2.2.0", "1.2.2"};
  using Layout = keras::Container::Layout;
  LoadOptions options = frugal_options();
  const MemoryBudget budget(*options.limits.load_memory, "load_memory");
  keras::Container container{.release = keras::Release::parse(take_choice(bytes, kReleases)),
                             .weights = {{"", {}}}};
  container.layout = take_flag(bytes) ? Layout::kH5 : Layout::kKeras;
  const std::vector<std::string_view> parts = parts_of(bytes, 2);
  container.config = parts[0];
  std::istringstream lines{std::string(parts[1])};
  for (std::string line; std::getline(lines, line);) add_keras_weight(line, container);

  const std::shared_ptr<Program> program = keras::program_of(container, "model", options.limits);
  for (const bool fuse : {false, true}) {
    options.fuse = fuse;
    run_on_synthetic_inputs(internal::compile(program, options));
  }
}

const Target kKerasTarget("keras", read_keras_config);

}  // namespace
}  // namespace fuseline::fuzz
