#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graph/program.h"
#include "import/resources.h"
#include "import/trace/signature_trace.h"

namespace fuseline::importer {

// Which of a file's variables and tables are state: those that one loadable signature writes, and
// the same or another one shows.
class SharedState {
 public:
  SharedState(Resources& resources, const MetaGraph& meta) : resources_(resources), meta_(meta) {}

  // With the writes that any signature shows. See Selection for `reads_all_state`.
  SignatureTrace trace(const Endpoints& endpoints, bool reads_all_state = false);

  // Emits the trace into a graph whose arguments so far are its inputs.
  GraphState emit(const SignatureTrace& trace, bool reads_all_state, ir::Graph& graph);

  // Whether any trace so far has had a write.
  bool has_met_writes() const { return has_met_writes_; }
  std::vector<StateVariable> variables();

 private:
  struct Survey {
    ResourceKeys shown;
    ResourceKeys written;
    std::vector<StateVariable> variables;  // Of those that are written.
  };

  const Survey& survey();
  bool add_to(Survey& survey, const Signature& signature, const ResourceKeys& changing);
  StateVariable describe(const Step& resource);
  const std::string& name_of(const SavedNode& resource);

  Resources& resources_;
  const MetaGraph& meta_;
  std::optional<Survey> survey_;
  std::map<std::string, std::string> names_;  // By key.
  std::set<std::string> taken_names_;
  bool has_met_writes_ = false;
};

}  // namespace fuseline::importer
