#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "import/trace/reachability.h"
#include "import/trace/write.h"

namespace fuseline::importer {

// A point in one run of the main graph, of a branch, or of a loop's body or condition.
struct Moment {
  static constexpr std::int64_t kEnd = std::numeric_limits<std::int64_t>::max();

  Scope* scope = nullptr;
  std::int64_t place = kEnd;  // In the RunOrder.
};

// When a call changes each variable and table, so that a read can be tied to the write before it.
class Timeline {
 public:
  using Resource = std::int32_t;

  // A write, or a loop or conditional with one inside.
  struct Change {
    std::int64_t place = 0;
    Site write{};
    Construct* construct = nullptr;
  };

  // Each of `writes` has a target.
  Timeline(Origins& origins, RunOrder order, const std::vector<Write>& writes);

  // Absent if the call leaves this variable or table alone.
  std::optional<Resource> find(const SavedNode& node) const;
  Site site_of(Resource resource) const { return resources_[resource]; }

  Moment before(Site node) const;
  Moment before(Construct& construct) const;
  // Among the changes in the moment's own scope. Null if there is none.
  const Change* last_change(Resource resource, Moment moment) const;

 private:
  Scope& outside_calls(Scope& scope) const;

  Origins& origins_;
  RunOrder order_;
  absl::flat_hash_map<std::string, Resource> by_key_;
  std::vector<Site> resources_;
  absl::flat_hash_map<std::pair<Resource, const Scope*>, std::vector<Change>> changes_;
};

}  // namespace fuseline::importer
