#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "import/trace/draft.h"
#include "import/trace/origins.h"
#include "import/trace/reachability.h"

namespace fuseline::importer {

// A node that would change a variable or a table. It is no step unless it is asked for.
struct Write {
  Site site;
  const SavedNode* target = nullptr;  // Null if the wiring does not say which.
  std::int64_t number = 0;            // Its place among the writes of its tracer.
};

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

 private:
  // An input of a step or a result of a block, which is yet to be traced.
  struct Opening {
    std::vector<Port>* ports;
    std::size_t index;
    Site source;
    Site reader;  // Its scope is null unless a node reads it.
  };
  struct Index;

  Site site_of(const TensorPath& path);
  void run(Site node);
  Port port_for(Site site, Site reader = {});
  void open(std::vector<Port>& ports, Site source, Site reader = {});
  void close_openings();

  Step& add_step(Step::Kind kind, Block& block, Site site);
  Step& step_for(Site node);
  Step& timed_read(Site resource, Site reader);
  Step& step_for(Construct& construct);
  Step& merge_index_step(Site merge);
  Block& block_of(Scope& scope);
  std::int32_t position_of(Construct& construct, std::int32_t id);
  void attach_array(Step& step, Site site);
  Step* add_effect(Step& step);

  Scope main_;
  Origins origins_;
  Reachability reach_;
  std::deque<Step> steps_;
  std::deque<Block> blocks_;
  std::unique_ptr<Index> index_;
  std::vector<Opening> openings_;
  std::vector<Write> writes_;
  bool times_reads_ = false;
};

}  // namespace fuseline::importer
