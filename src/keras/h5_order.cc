// The trainable weights are listed first. But the config need not say what was frozen, and some
// releases wrote layer after layer under the same number. So the weights' names count for more.
#include "keras/h5_order.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "core/messages.h"

namespace fuseline::keras {
namespace {

using SlotsByScope = std::map<std::string_view, std::vector<WeightSlot>>;

// These build layers in one TensorFlow graph, where a scope that is taken gets a number. And they
// freeze a model without freezing its layers, and do not write that it is frozen.
bool is_of_graph_mode(const Release& release) {
  return release.is_standalone() || !release.at_least(2, 3);
}

std::size_t names_that_fit(const std::vector<WeightSlot>& slots,
                           const std::vector<ListedWeight>& weights) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const std::string_view own =
        std::string_view(slots[i].name).substr(slots[i].name.rfind('/') + 1);
    count += weights[i].name.find(own) != std::string::npos ? 1 : 0;
    count += weights[i].name.find(slots[i].layer->name + "/") != std::string::npos ? 1 : 0;
  }
  return count;
}

void sort_by_config(std::vector<WeightSlot>& slots, const std::vector<ListedWeight>& weights) {
  std::vector<WeightSlot> trainable_first = slots;
  std::ranges::stable_partition(trainable_first, &WeightSlot::is_trainable);
  if (names_that_fit(trainable_first, weights) >= names_that_fit(slots, weights)) {
    slots = std::move(trainable_first);
  }
}

// The scope that the graph may have numbered to make `label`: "dense" for "dense_1". Or `label`.
std::string_view unnumbered(std::string_view label, const Release& release) {
  if (release.major == 1 || !is_of_graph_mode(release)) return label;
  std::string_view stem = label;
  while (!stem.empty() && absl::ascii_isdigit(stem.back())) stem.remove_suffix(1);
  if (stem.size() == label.size() || !stem.ends_with('_')) return label;
  return stem.substr(0, stem.size() - 1);
}

// The part of a weight's name that its layer gave it, or "": "dense_1" of "tower/dense_1/kernel:0",
// and of Keras 1's "dense_1_W:0".
std::string_view scope_label(std::string_view name, const SlotsByScope& scopes,
                             const Release& release) {
  const char separator = release.major == 1 ? '_' : '/';
  while (name.rfind(separator) != std::string_view::npos) {
    name = name.substr(0, name.rfind(separator));
    // A layer's own name may have slashes in it.
    for (const std::string_view label : {name, name.substr(name.rfind('/') + 1)}) {
      if (scopes.contains(label) || scopes.contains(unnumbered(label, release))) return label;
    }
  }
  return {};
}

// A layer may have been renamed, so the names count only if all of them fit. Returns whether so.
bool sort_by_names(std::vector<WeightSlot>& slots, const std::vector<ListedWeight>& weights,
                   const Release& release) {
  SlotsByScope waiting;
  for (const WeightSlot& slot : slots) waiting[slot.scope].push_back(slot);
  std::map<std::string_view, std::vector<std::size_t>> positions;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    positions[scope_label(weights[i].name, waiting, release)].push_back(i);
  }
  std::vector<WeightSlot> sorted = slots;
  // Backwards, so that "dense_1_1" takes the layer dense_1 and leaves the layer dense to "dense_1".
  for (const auto& [label, listed] : std::views::reverse(positions)) {
    auto own = waiting.find(label);
    if (own == waiting.end()) own = waiting.find(unnumbered(label, release));
    if (own == waiting.end() || own->second.size() != listed.size()) return false;
    for (std::size_t i = 0; i < listed.size(); ++i) sorted[listed[i]] = own->second[i];
    waiting.erase(own);
  }
  slots = std::move(sorted);
  return true;
}

// Had an inner model been frozen, a later weight would stand in the place of its first one. Where
// that has another shape, the layers notice.
void expect_one_order(const std::vector<WeightSlot>& slots,
                      const std::vector<ListedWeight>& weights) {
  std::set<const Layer*> seen{nullptr};
  for (std::size_t first = 0; first < weights.size(); ++first) {
    const Layer* model = slots[first].inner_model;
    if (!slots[first].is_trainable || !seen.insert(model).second) continue;
    for (std::size_t later = first + 1; later < weights.size(); ++later) {
      if (slots[later].inner_model == model ||
          weights[later].value.shape() != weights[first].value.shape()) {
        continue;
      }
      fail(ErrorCode::kUnimplemented,
           "the order of its weights depends on whether the model '{}' in it was frozen, which "
           "neither the config nor the weights' names tell. Build the model in Keras as it was, "
           "call load_weights, and export a SavedModel",
           printable(model->name));
    }
  }
}

}  // namespace

void sort_as_listed(std::vector<WeightSlot>& slots, const std::vector<ListedWeight>& weights,
                    const Release& release) {
  sort_by_config(slots, weights);
  if (slots.size() != weights.size() || sort_by_names(slots, weights, release)) return;
  if (is_of_graph_mode(release)) expect_one_order(slots, weights);
}

}  // namespace fuseline::keras
