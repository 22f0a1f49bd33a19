#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "import/trace/draft.h"
#include "import/trace/origins.h"
#include "import/trace/reachability.h"
#include "import/trace/timeline.h"
#include "import/trace/write.h"

namespace fuseline::importer {

// Drafts the part of a program that some tensors need, and no more: a loop carries only the
// variables that something reads. It works from lists, as a graph may be a very long chain.
class Tracer {
 public:
  Tracer(SavedGraph& saved_graph, const std::vector<TensorPath>& feeds, FlagReader read_flag = {});
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  // From now on, each read of a variable or table is a step of its own, with `writes_before` set.
  void time_reads() { times_reads_ = true; }

  // For a call: first reach() each tensor that will be fetched, and then follow the writes that
  // this found. From then on a read gives what the last of them before it has left.
  void reach(const TensorPath& path);
  void follow(const std::vector<Write>& writes);
  // What the target of such a write holds as the call starts, and as it ends.
  const Step& initial_value(const Write& write);
  Port final_value(const Write& write);

  // A tensor, with the assertions that come with it.
  Port fetch(const TensorPath& path);
  // Only what a node of the main graph brings with it: its assertions, and its writes.
  void run(std::int32_t node);
  bool has_run(std::int32_t node);

  const std::vector<Step*>& effects() const { return blocks_.front().effects; }
  // In the order that they would happen.
  const std::vector<Write>& writes() const { return writes_; }
  const std::vector<const SavedNode*>& flags() const { return origins_.flags(); }
  std::int64_t saved_node_count() const { return reach_.node_count(); }

  // Drafts a write, and returns the outermost step that it is or lies in.
  const Step* perform(const Write& write);
  // What an assignment outside any loop or branch stores, adds or subtracts.
  Port assigned_value(const Write& write);
  // The Const that gives one of its inputs, or null.
  const SavedNode* constant_input(const Write& write, std::int64_t index);

 private:
  // An input of a step or a result of a block, which is yet to be traced.
  struct Opening {
    Site source{};
    Site reader{};  // Its scope is null unless a node reads it.
    // Otherwise, the construct that reads it as it starts, or the part that ends with it.
    Construct* starts = nullptr;
    Scope* ends = nullptr;
    // In place of a source: this resource's value at that point.
    std::optional<Timeline::Resource> resource{};
    std::vector<Port>* ports = nullptr;
    std::size_t index = 0;
  };
  struct Index {
    absl::flat_hash_map<Site, Step*> nodes;
    absl::flat_hash_map<const Construct*, Step*> constructs;
    // By a result's id, or for a resource, by its complement.
    absl::flat_hash_map<std::pair<const Construct*, std::int32_t>, std::int32_t> positions;
  };

  Site site_of(const TensorPath& path);
  void run(Site node);
  std::optional<Site> resource_behind(Origin origin);
  Port port_for(const Opening& opening);
  void open(std::vector<Port>& ports, Opening opening);
  void close_openings();

  Step& add_step(Step::Kind kind, Block& block, Site site);
  Step& step_for(Site node);
  Step& timed_read(Site resource, Site reader);
  Step& step_for(Construct& construct);
  Step& merge_index_step(Site merge);
  Block& block_of(Scope& scope);
  std::int32_t position_of(Construct& construct, std::int32_t id);
  std::optional<Port> changing_value(const Origin& origin, const Opening& opening);
  Moment moment_of(const Opening& opening);
  Port value_at(Timeline::Resource resource, Moment moment);
  Port value_after(Timeline::Resource resource, Site write);
  std::int32_t position_of_state(Construct& construct, Timeline::Resource resource);
  void attach_array(Step& step, Site site);
  Step* add_effect(Step& step);

  Scope main_;
  Origins origins_;
  Reachability reach_;
  std::deque<Step> steps_;
  std::deque<Block> blocks_;
  Index index_;
  std::vector<Opening> openings_;
  std::vector<Write> writes_;
  std::optional<Timeline> timeline_;  // Absent if no write is followed.
  bool times_reads_ = false;
};

}  // namespace fuseline::importer
