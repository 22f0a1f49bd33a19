#include "import/shared_state.h"

#include <algorithm>

#include "import/emitter.h"
#include "import/endpoints.h"
#include "import/trace/tensor_names.h"
#include "import/write_lowering.h"

namespace fuseline::importer {
namespace {

// Keras assigns a layer's statistics whatever such a flag says, and then assigns what they were.
bool takes_flag(const std::vector<ir::Value*>& inputs) {
  return std::ranges::any_of(inputs, [](const ir::Value* input) {
    return input->type().dtype == DType::kBool && input->type().rank() <= 0;
  });
}

// A restore op is given the model's own checkpoint, which is not the one that such a call names.
void refuse_restoring_state(const SignatureTrace& trace) {
  if (trace.kept().empty()) return;
  for (const Step* step : trace.steps()) {
    if (!is_node(*step, Role::kRestore)) continue;
    fail(ErrorCode::kUnimplemented,
         "{} reads a checkpoint in a call that writes state; set the session's state instead",
         step->name.node_name());
  }
}

}  // namespace

SignatureTrace SharedState::trace(const Endpoints& endpoints, bool reads_all_state) {
  SignatureTrace trace(resources_.saved_graph(), endpoints, resources_.flag_reader(),
                       reads_all_state ? survey().written : ResourceKeys());
  if (trace.has_dropped_writes()) trace.keep(survey().shown);
  refuse_restoring_state(trace);
  has_met_writes_ |= !trace.kept().empty();
  return trace;
}

GraphState SharedState::emit(const SignatureTrace& trace, bool reads_all_state, ir::Graph& graph) {
  const std::vector<ir::Value*> inputs = graph.root().arguments();
  GraphState state{.is_conditional = !trace.always_writes() || takes_flag(inputs)};
  StartingValues values;
  const auto add_argument = [&](const Step& resource, std::vector<StateVariable>& variables) {
    const StateVariable& variable = variables.emplace_back(describe(resource));
    values[resource_key(*resource.node)] = graph.root().add_argument(
        ir::Type::declared(variable.initial.dtype(), variable.shape), variable.name + ":0");
  };

  std::vector<Port> results = trace.results();
  for (const SignatureTrace::Kept& kept : trace.kept()) {
    add_argument(*kept.initial, state.written);
    results.push_back(kept.final);
  }
  for (const Step* seed : trace.seeds()) {
    ir::Builder builder(graph.root());
    builder.set_name(seed->node->name);
    values[resource_key(*seed->node)] = draw_seed(builder, resources_.initial_value(*seed));
  }
  for (const Step* step : trace.steps()) {
    if (!reads_all_state || !is_resource(*step)) continue;
    const std::string key = resource_key(*step->node);
    if (survey().written.contains(key) && !values.contains(key)) add_argument(*step, state.read);
  }
  for (const SavedNode* resource : trace.shown()) {
    if (!values.contains(resource_key(*resource))) state.assumed.push_back(name_of(*resource));
  }

  importer::emit(trace.steps(), inputs, results, resources_, graph, values);
  for (std::size_t i = 0; i < state.written.size(); ++i) {
    const StateVariable& variable = state.written[i];
    const DType found = graph.root().results()[trace.results().size() + i]->type().dtype;
    FL_CHECK(found == variable.initial.dtype(), "variable {} holds {}, but is assigned {}",
             variable.name, variable.initial.dtype(), found);
  }
  return state;
}

std::vector<StateVariable> SharedState::variables() { return survey().variables; }

// A write that one signature keeps may show variables that another one writes.
const SharedState::Survey& SharedState::survey() {
  if (survey_) return *survey_;
  Survey survey;
  std::vector<const Signature*> unsettled;
  for (const Signature& signature : meta_.signatures) {
    if (add_to(survey, signature, {})) unsettled.push_back(&signature);
  }
  for (std::size_t known = 0; known < survey.shown.size() + survey.written.size();) {
    known = survey.shown.size() + survey.written.size();
    for (const Signature* signature : unsettled) {
      add_to(survey, *signature, {});
      if (!survey.written.empty()) add_to(survey, *signature, ResourceKeys(survey.written));
    }
  }
  return survey_.emplace(std::move(survey));
}

// Returns whether the signature could add more, once the survey has grown.
bool SharedState::add_to(Survey& survey, const Signature& signature, const ResourceKeys& changing) {
  try {
    const TensorNames names(resources_.saved_graph());
    SignatureTrace trace(resources_.saved_graph(), endpoints_of(signature, meta_, names),
                         resources_.flag_reader(), changing);
    trace.keep(survey.shown);
    refuse_restoring_state(trace);
    expect_importable(trace.steps());
    for (const SignatureTrace::Kept& kept : trace.kept()) {
      const std::string key = resource_key(*kept.initial->node);
      if (survey.written.contains(key)) continue;
      survey.variables.push_back(describe(*kept.initial));
      survey.written.insert(key);
    }
    for (const SavedNode* resource : trace.shown()) survey.shown.insert(resource_key(*resource));
    return trace.has_dropped_writes() || !trace.tracer().flags().empty();
  } catch (const Error& error) {
    // Past a limit, nobody knows what the signature shows. Any other fault means that it never
    // runs.
    if (error.code() == ErrorCode::kResourceExhausted ||
        error.code() == ErrorCode::kDeadlineExceeded) {
      throw;
    }
    return false;
  }
}

StateVariable SharedState::describe(const Step& resource) {
  const SavedNode& node = *resource.node;
  StateVariable variable{name_of(node), resources_.initial_value(resource), ops::Ints()};
  if (node.role == Role::kTable) return variable;
  if (size_of(variable.initial.dtype()) == 0) {
    fail(ErrorCode::kUnimplemented, "state {}: expected numbers, bools or strings, but found {}",
         variable.name, variable.initial.dtype());
  }
  variable.shape = declared_variable_shape(node);
  return variable;
}

// The nodes of different functions may share a name.
const std::string& SharedState::name_of(const SavedNode& resource) {
  const auto [entry, is_new] = names_.try_emplace(resource_key(resource), resource.name);
  while (is_new && !taken_names_.insert(entry->second).second) {
    entry->second += fmt::format("_{}", names_.size());
  }
  return entry->second;
}

}  // namespace fuseline::importer
