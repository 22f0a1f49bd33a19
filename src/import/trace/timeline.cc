#include "import/trace/timeline.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace fuseline::importer {
namespace {

template <typename Places, typename Key>
std::int64_t place_in(const Places& places, const Key& key) {
  const auto found = places.find(key);
  return found != places.end() ? found->second : 0;
}

}  // namespace

Timeline::Timeline(Origins& origins, RunOrder order, const std::vector<Write>& writes)
    : origins_(origins), order_(std::move(order)) {
  absl::flat_hash_set<std::pair<Resource, const Construct*>> listed;
  for (const Write& write : writes) {
    const auto [entry, is_new] = by_key_.try_emplace(resource_key(*write.target), by_key_.size());
    const Resource resource = entry->second;
    if (is_new) resources_.push_back(write.target_site);

    Moment moment = before(write.site);
    changes_[{resource, moment.scope}].push_back({.place = moment.place, .write = write.site});
    while (Construct* around = moment.scope->construct()) {
      if (!listed.emplace(resource, around).second) break;
      around->owner().scope->saved_graph().count_work(1);
      moment = before(*around);
      changes_[{resource, moment.scope}].push_back({.place = moment.place, .construct = around});
    }
  }
  for (auto& [key, changes] : changes_) std::ranges::stable_sort(changes, {}, &Change::place);
}

std::optional<Timeline::Resource> Timeline::find(const SavedNode& node) const {
  if (node.role != Role::kVariable && node.role != Role::kTable) return std::nullopt;
  const auto found = by_key_.find(resource_key(node));
  return found != by_key_.end() ? std::optional(found->second) : std::nullopt;
}

Moment Timeline::before(Site node) const {
  return {&outside_calls(*node.scope), place_in(order_.nodes, node)};
}

Moment Timeline::before(Construct& construct) const {
  Moment moment = before(construct.owner());
  if (construct.has_frames()) moment.place = place_in(order_.frames, &construct);
  return moment;
}

const Timeline::Change* Timeline::last_change(Resource resource, Moment moment) const {
  const auto found = changes_.find(std::pair<Resource, const Scope*>(resource, moment.scope));
  if (found == changes_.end()) return nullptr;
  const std::vector<Change>& changes = found->second;
  const auto later = std::ranges::lower_bound(changes, moment.place, {}, &Change::place);
  return later != changes.begin() ? &*(later - 1) : nullptr;
}

Scope& Timeline::outside_calls(Scope& scope) const {
  Construct* around = scope.construct();
  return around != nullptr && origins_.is_inlined(*around) ? outside_calls(*around->owner().scope)
                                                           : scope;
}

}  // namespace fuseline::importer
