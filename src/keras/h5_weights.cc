// An .h5 file lists the weights of each top-level layer, those of its inner layers included.
#include <absl/strings/str_split.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "keras/h5_order.h"
#include "keras/layers/convolution.h"
#include "keras/weights.h"

namespace fuseline::keras {
namespace {

std::string_view scope_of(const Layer& inner, const Layer& outer, std::string_view outer_scope) {
  return outer.is_model() || outer.class_name == "Bidirectional" ? std::string_view(inner.name)
                                                                 : outer_scope;
}

// `place` has what all the weights of its layer have in common.
void add_slots(const WeightSlot& place, const Release& release, std::vector<WeightSlot>& slots) {
  Layer& layer = *place.layer;
  for (WeightSpec& spec : weight_specs_of(layer, release)) {
    if (!spec.is_in_h5) continue;
    WeightSlot& slot = slots.emplace_back(place);
    slot.name = std::move(spec.name);
    slot.is_trainable = place.is_trainable && spec.is_trainable;
  }
  for (Layer& inner : layer.inner) {
    add_slots({.layer = &inner,
               .is_trainable = place.is_trainable && inner.is_trainable,
               .scope = release.major == 1 ? std::string_view(inner.name)
                                           : scope_of(inner, layer, place.scope),
               .inner_model = inner.is_model() ? &inner : place.inner_model},
              release, slots);
  }
}

// A long list is cut into NAME0, NAME1 and so on.
std::vector<std::string> names_listed(const Hdf5Objects& objects, const std::string& path,
                                      std::string_view attribute) {
  const auto group = objects.find(path);
  if (group == objects.end()) return {};
  if (const auto* whole = group->second.attribute(attribute)) return *whole;
  std::vector<std::string> names;
  for (int i = 0; const auto* part = group->second.attribute(fmt::format("{}{}", attribute, i));
       ++i) {
    names.insert(names.end(), part->begin(), part->end());
  }
  return names;
}

std::vector<ListedWeight> listed_weights(const Hdf5Objects& objects, const std::string& group) {
  std::string path = "model_weights/" + group;
  std::ranges::replace(path, '\\', '/');
  std::vector<ListedWeight> weights;
  for (std::string& name : names_listed(objects, path, "weight_names")) {
    if (name.find("seed_generator") != std::string::npos || name.ends_with("/StateVar:0")) continue;
    std::ranges::replace(name, '\\', '/');
    const auto dataset = objects.find(path + "/" + name);
    if (dataset == objects.end() || !dataset->second.elements.defined()) {
      fail(ErrorCode::kDataLoss, "its weight {} is listed, but the file does not hold it", name);
    }
    weights.push_back({name, dataset->second.elements});
  }
  return weights;
}

// Takes out the slots of a layer that several inner models share, which is listed once.
std::vector<WeightSlot> take_repeats(std::vector<WeightSlot>& slots) {
  std::set<std::tuple<std::string, std::string, std::string>> seen;
  std::vector<WeightSlot> firsts;
  std::vector<WeightSlot> repeats;
  for (const WeightSlot& slot : slots) {
    const bool is_new = seen.emplace(slot.layer->name, slot.layer->class_name, slot.name).second;
    (is_new ? firsts : repeats).push_back(slot);
  }
  slots = std::move(firsts);
  return repeats;
}

// Theano's convolutions mirror their kernels, and TensorFlow's do not.
Tensor mirrored(const Tensor& kernel, const Layer& layer, const Release& release) {
  if (!layer.class_name.starts_with("Conv") || kernel.rank() < 3) return kernel;
  const bool has_channels_first = release.major == 1 && has_filters_first(layer.config, kernel);
  Ints axes(kernel.rank() - 2);
  std::iota(axes.begin(), axes.end(), has_channels_first ? 2 : 0);
  return computed("ReverseV2"_op, {kernel, Tensor::vector<std::int64_t>(axes)});
}

struct SuppliedLayer {
  Layer* layer;
  std::string_view scope;  // As a slot's.
};

void add_supplied(Layer& layer, std::string_view scope, std::vector<SuppliedLayer>& supplied) {
  if (layer.supplied != nullptr) supplied.push_back({&layer, scope});
  for (Layer& inner : layer.inner) add_supplied(inner, scope_of(inner, layer, scope), supplied);
}

// Nothing says how many weights a supplied layer has, so among others they go by their names.
Layer* supplied_owner(const ListedWeight& weight, std::vector<SuppliedLayer> supplied,
                      const std::vector<WeightSlot>& slots) {
  if (supplied.size() == 1 && slots.empty()) return supplied[0].layer;
  const std::set<std::string, std::less<>> parts = absl::StrSplit(weight.name, '/');
  std::erase_if(supplied, [&](const SuppliedLayer& each) { return !parts.contains(each.scope); });
  if (supplied.size() != 1 ||
      std::ranges::count(slots, supplied[0].scope, &WeightSlot::scope) > 0) {
    std::erase_if(supplied,
                  [&](const SuppliedLayer& each) { return !parts.contains(each.layer->name); });
  }
  return supplied.size() == 1 ? supplied[0].layer : nullptr;
}

// Takes their weights out of the list.
void bind_supplied(Layer& layer, const std::vector<WeightSlot>& slots,
                   std::vector<ListedWeight>& weights, ops::WeightStore& store) {
  std::vector<SuppliedLayer> supplied;
  add_supplied(layer, layer.name, supplied);
  if (supplied.empty()) return;
  std::erase_if(weights, [&](const ListedWeight& weight) {
    Layer* owner = supplied_owner(weight, supplied, slots);
    if (owner == nullptr) return false;
    owner->weights[weight.name] = store.keep(weight.value);
    owner->listed_weights.push_back(weight.name);
    return true;
  });
}

void bind_listed(Layer& layer, const Container& container, ops::WeightStore& store) {
  std::vector<ListedWeight> weights = listed_weights(container.weights, layer.name);
  std::vector<WeightSlot> slots;
  add_slots({.layer = &layer,
             .is_trainable = layer.is_trainable || !container.release.at_least(3),
             .scope = layer.name},
            container.release, slots);
  bind_supplied(layer, slots, weights, store);
  std::vector<WeightSlot> repeats;
  if (weights.size() < slots.size()) repeats = take_repeats(slots);
  if (weights.size() > slots.size() || (weights.size() < slots.size() && !layer.inner.empty())) {
    fail(weights.size() > slots.size() ? ErrorCode::kUnimplemented : ErrorCode::kDataLoss,
         "expected {} weights, but found {}; it may be a custom layer under a standard name",
         slots.size() + repeats.size(), weights.size());
  }
  sort_as_listed(slots, weights, container.release);
  for (std::size_t i = 0; i < weights.size(); ++i) {
    Layer* owner = slots[i].layer;
    owner->weights[slots[i].name] = store.keep(
        container.release.is_theano ? mirrored(weights[i].value, *owner, container.release)
                                    : weights[i].value);
  }
  for (const WeightSlot& repeat : repeats) {
    const auto first = std::ranges::find_if(slots, [&](const WeightSlot& slot) {
      return slot.layer->name == repeat.layer->name &&
             slot.layer->class_name == repeat.layer->class_name;
    });
    repeat.layer->weights = first->layer->weights;
  }
}

// The layers of the models that a Merge holds have groups of their own.
void add_listed_layers(Layer& model, std::vector<Layer*>& layers) {
  for (Layer& layer : model.inner) {
    if (!layer.has_branches()) {
      layers.push_back(&layer);
      continue;
    }
    for (Layer& branch : layer.inner) add_listed_layers(branch, layers);
  }
}

// Up to Keras 2.2.2, the config of a Sequential in a Sequential lacks the name of its group.
void name_after_groups(const std::vector<Layer*>& layers, std::vector<std::string> groups) {
  std::set<std::string_view> names;
  std::vector<Layer*> nameless;
  for (Layer* layer : layers) {
    names.insert(layer->name);
    if (layer->name == "Sequential" && layer->is_model()) nameless.push_back(layer);
  }
  std::erase_if(groups, [&](const std::string& group) { return names.contains(group); });
  if (groups.size() != nameless.size()) return;
  for (std::size_t i = 0; i < groups.size(); ++i) nameless[i]->name = groups[i];
}

}  // namespace

WeightSpecs weight_specs_of(const Layer& layer, const Release& release) {
  if (layer.spec == nullptr || layer.spec->weights == nullptr) return {};
  WeightSpecs specs = layer.spec->weights(layer.config, release);
  std::erase_if(specs, [](const WeightSpec& spec) { return !spec.is_present; });
  return specs;
}

void bind_h5_weights(Layer& model, const Container& container, ops::WeightStore& store) {
  std::vector<Layer*> layers;
  add_listed_layers(model, layers);
  name_after_groups(layers, names_listed(container.weights, "model_weights", "layer_names"));
  for (Layer* layer : layers) {
    if (!layer->is_needed) continue;
    naming_layer(layer->name, layer->saved_class, [&] { bind_listed(*layer, container, store); });
  }
}

}  // namespace fuseline::keras
