#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "import/trace/origins.h"

namespace fuseline::importer {

// An order in which nodes may run. Each comes after all that it waits for within one turn of its
// loop, and a loop or conditional comes after its contents and before whatever waits for them.
struct RunOrder {
  absl::flat_hash_map<Site, std::int64_t> nodes;
  absl::flat_hash_map<const Construct*, std::int64_t> frames;  // Others have their owners' places.
};

// Which nodes TensorFlow would run, by data and control edges alike. Most of those that only a
// control edge leads to do not matter; this finds the ones that do.
class Reachability {
 public:
  explicit Reachability(Origins& origins);
  Reachability(const Reachability&) = delete;
  Reachability& operator=(const Reachability&) = delete;
  ~Reachability();

  // The assertions and writes that `node` brings in, each after those that it waits for.
  std::vector<Site> add(Site node);

  bool contains(Site node) const;
  // How many of the writes found so far come before a node. Absent if it was not reached.
  std::optional<std::int64_t> writes_before(Site node) const;
  std::int64_t node_count() const { return node_count_; }
  // Of all that has been added.
  RunOrder run_order();

 private:
  struct Visited;

  void push_node(Site node) { stack_.push_back({node}); }
  void push_tensor(Site tensor);
  void push_edges(Scope& scope, const SavedNode& node);
  void push_sources(Site site);
  void push_functions(Construct& construct);
  void push_merge(Site merge);
  void push_earlier(Site site);
  bool may_run(Construct& construct, int part);

  struct Task {
    Site node;
    bool is_ready = false;
    const Construct* frames = nullptr;  // If set, the task is for all of that.
  };

  Origins& origins_;
  std::unique_ptr<Visited> visited_;
  std::vector<Task> stack_;
  std::vector<Site> roots_;
  absl::flat_hash_map<const Construct*, std::vector<Site>> nodes_in_frames_;
  std::int64_t node_count_ = 0;
  std::int64_t write_count_ = 0;
};

}  // namespace fuseline::importer
