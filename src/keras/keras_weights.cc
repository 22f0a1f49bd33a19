// A .keras file has a group for each layer, by the attributes that lead to it from the model. In a
// list, a layer goes by its class and by how many of that class came before it.
#include <absl/strings/ascii.h>

#include <algorithm>

#include "keras/weights.h"

namespace fuseline::keras {
namespace {

// As Keras has it: "Conv1D" is "conv1d", and "PReLU" is "p_re_lu".
std::string snake_case(std::string_view name) {
  std::string snake;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const bool starts_word = i > 0 && absl::ascii_isupper(name[i]) &&
                             (absl::ascii_islower(name[i - 1]) ||
                              (i + 1 < name.size() && absl::ascii_islower(name[i + 1])));
    if (starts_word) snake += '_';
    snake += absl::ascii_tolower(name[i]);
  }
  return snake;
}

// Some releases put the name that a class is exported by in the config, and here its own.
std::string_view python_class_of(const Layer& layer) {
  return layer.saved_class == "GroupQueryAttention" ? layer.class_name : layer.saved_class;
}

std::string numbered(const std::string& name, int number) {
  return number == 0 ? name : fmt::format("{}_{}", name, number);
}

class TreeBinder {
 public:
  TreeBinder(const Container& container, ops::WeightStore& store)
      : container_(container), store_(store) {}

  // `path` is empty or ends with a slash.
  void bind(Layer& layer, const std::string& path) {
    naming_layer(layer.name, layer.saved_class, [&] { bind_own(layer, path); });
    std::map<std::string, int> totals;
    for (const Layer& inner : layer.inner) totals[inner.saved_class] += inner.is_operation ? 0 : 1;
    std::map<std::string, int> counts;
    for (Layer& inner : layer.inner) {
      if (inner.is_operation) continue;
      const std::string holder = attribute_path(path, inner.attribute);
      if (!inner.is_in_list) {
        bind(inner, holder);
        continue;
      }
      const std::string stem = holder + snake_case(python_class_of(inner));
      int& count = counts[inner.saved_class];
      int& total = totals[inner.saved_class];
      // Up to 2.13 a layer with weights is counted twice, which leaves a gap after it.
      const bool leaves_gaps = !container_.release.at_least(2, 14);
      if (leaves_gaps && !has_group(numbered(stem, count) + "/")) ++count;
      // A layer that two models share is stored where it first comes. From 2.14 until Keras 3
      // it is not counted again.
      const Layer* twin = twin_of(inner);
      const bool counts_all = leaves_gaps || container_.release.at_least(3);
      if (twin != nullptr && !has_group(numbered(stem, counts_all ? count : total - 1) + "/")) {
        copy_weights(*twin, inner);
        counts_all ? ++count : --total;
        continue;
      }
      bind(inner, numbered(stem, count++) + "/");
      bound_.emplace(std::pair(inner.name, inner.saved_class), &inner);
    }
  }

 private:
  template <typename Map>
  static auto under(const Map& map, const std::string& path) {
    std::string after = path;
    ++after.back();
    return std::ranges::subrange(map.lower_bound(path), map.lower_bound(after));
  }

  bool has_group(const std::string& path) const { return !under(container_.weights, path).empty(); }

  // Some releases reach the same thing by a private attribute.
  std::string attribute_path(const std::string& path, std::string_view attribute) const {
    std::vector<std::string> names{std::string(attribute), fmt::format("_{}", attribute)};
    if (attribute == "layers") names.emplace_back("_layer_checkpoint_dependencies");
    for (const std::string& name : names) {
      if (has_group(path + name + "/")) return path + name + "/";
    }
    return path + names[0] + "/";
  }

  const Layer* twin_of(const Layer& layer) const {
    const auto found = bound_.find(std::pair(layer.name, layer.saved_class));
    return found != bound_.end() ? found->second : nullptr;
  }

  static void copy_weights(const Layer& from, Layer& to) {
    to.weights = from.weights;
    to.listed_weights = from.listed_weights;
    to.assets = from.assets;
    for (std::size_t i = 0; i < std::min(from.inner.size(), to.inner.size()); ++i) {
      copy_weights(from.inner[i], to.inner[i]);
    }
  }

  const Tensor* variable(const std::string& path, int number) const {
    const auto found = container_.weights.find(fmt::format("{}vars/{}", path, number));
    const bool is_there = found != container_.weights.end() && found->second.elements.defined();
    return is_there ? &found->second.elements : nullptr;
  }

  // Its own variables, and then those of the layers in it, by the attributes that hold them.
  void bind_all(Layer& layer, const std::string& path) {
    std::vector<std::tuple<std::string, std::size_t, std::string>> found;
    for (const auto& [name, object] : under(container_.weights, path)) {
      const std::string own = name.substr(path.size());
      const std::size_t variables = own.rfind("vars/");
      if (!object.elements.defined() || variables == std::string::npos) continue;
      if (own.find("seed_generator") != std::string::npos) continue;
      layer.weights.emplace(own, store_.keep(object.elements));
      found.emplace_back(own.substr(0, variables), own.size(), own);  // So 10 comes after 9.
    }
    std::ranges::sort(found);
    for (auto& [holder, length, name] : found) layer.listed_weights.push_back(std::move(name));
  }

  void bind_own(Layer& layer, const std::string& path) {
    if (layer.supplied != nullptr) return bind_all(layer, path);
    if (layer.is_model() || layer.spec == nullptr) return;
    std::map<std::string, int> counts;
    for (const WeightSpec& spec : weight_specs_of(layer, container_.release)) {
      const std::size_t slash = spec.name.rfind('/');
      const std::string owner =
          slash == std::string::npos ? path : attribute_path(path, spec.name.substr(0, slash));
      if (const Tensor* value = variable(owner, counts[owner]++)) {
        layer.weights[spec.name] = store_.keep(*value);
      }
    }
    for (const auto& [owner, count] : counts) {
      if (variable(owner, count) == nullptr) continue;
      fail(ErrorCode::kUnimplemented, "expected {} weights in {}, but found more", count, owner);
    }
    const std::string variables = path + "vars/";
    for (const auto& [name, object] : under(container_.weights, variables)) {
      const std::string own = name.substr(variables.size());
      if (!object.elements.defined() || absl::ascii_isdigit(own[0])) continue;
      layer.weights.emplace(own, store_.keep(object.elements));
    }
    if (!layer.inner.empty()) return;
    for (const auto& [name, contents] : under(container_.assets, path)) {
      layer.assets.emplace(name.substr(path.size()), contents);
    }
  }

  const Container& container_;
  ops::WeightStore& store_;
  std::map<std::pair<std::string, std::string>, const Layer*> bound_;
};

}  // namespace

void bind_keras_weights(Layer& model, const Container& container, ops::WeightStore& store) {
  TreeBinder(container, store).bind(model, "");
}

}  // namespace fuseline::keras
