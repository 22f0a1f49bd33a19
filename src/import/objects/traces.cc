#include "import/objects/traces.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/wire.h"
#include "core/check.h"
#include "core/messages.h"

namespace fuseline::importer {
namespace {

// What Python's getfullargspec() said, without `self`.
struct Parameters {
  std::vector<std::string> positional;
  std::map<std::string, Structure, std::less<>> defaults;
};

Parameters parameters_of(const ObjectGraph& objects, ObjectId id) {
  enum FunctionSpecField : std::uint32_t { kArgSpec = 1, kIsMethod };
  const std::string_view spec = objects.is(id, ObjectGraph::kFunction)
                                    ? field_bytes(objects.part(id, ObjectGraph::kFunction), 2)
                                    : field_bytes(objects.part(id, ObjectGraph::kBareFunction), 4);
  const Structure arg_spec = Structure::read(field_bytes(spec, kArgSpec));
  const auto items_of = [&](std::string_view name) {
    const Structure* field = arg_spec.find(name);
    return field != nullptr ? std::span(field->items) : std::span<const Structure>();
  };
  Parameters parameters;
  std::vector<std::string>& names = parameters.positional;
  for (const Structure& name : items_of("args")) names.push_back(name.word);
  const std::span<const Structure> defaults = items_of("defaults");
  for (std::size_t i = 1; i <= std::min(defaults.size(), names.size()); ++i) {
    parameters.defaults.emplace(names[names.size() - i], defaults[defaults.size() - i]);
  }
  for (const Structure& value : items_of("kwonlydefaults")) {
    parameters.defaults.emplace(value.key, value);
  }
  if (!names.empty() && (names[0] == "self" || find_field(spec, kIsMethod).varint != 0)) {
    names.erase(names.begin());
  }
  return parameters;
}

// `call` is (args, kwargs).
std::vector<Trace::Argument> bind_arguments(Structure call, const Parameters& parameters) {
  std::vector<Trace::Argument> arguments;
  if (call.items.size() != 2) return arguments;
  for (Structure& value : call.items[0].items) {
    const std::size_t i = arguments.size();
    const bool is_declared = i < parameters.positional.size();
    arguments.push_back({is_declared ? parameters.positional[i] : fmt::format("args_{}", i),
                         is_declared, std::move(value)});
  }
  for (Structure& value : call.items[1].items) {
    std::string name(value.key);
    arguments.push_back({std::move(name), true, std::move(value)});
  }
  for (Trace::Argument& argument : arguments) {
    const auto found = parameters.defaults.find(argument.name);
    if (found != parameters.defaults.end()) argument.default_value = found->second;
  }
  return arguments;
}

bool is_training_flag(const Trace::Argument& argument) {
  return argument.name == "training" || argument.name == "is_training";
}

// Where the training flag has no default, or None, False is meant.
bool has_default_value(const Trace::Argument& argument) {
  const std::string text = argument.value.text();
  const std::string usual = argument.default_value ? argument.default_value->text() : "None";
  if (is_training_flag(argument) && usual == "None") return text == "False" || text == "None";
  return argument.default_value && text == usual;
}

bool turns_training_on(const Trace::Argument& argument) {
  return is_training_flag(argument) && !has_default_value(argument) &&
         (argument.value.word == "True" || argument.value.word == "1");
}

// Labels traces by the arguments that a caller has a choice about.
class Labeller {
 public:
  explicit Labeller(const std::vector<Trace>& traces) {
    const bool all_train = std::ranges::all_of(traces, &Trace::trains);
    for (const Trace& trace : traces) {
      if (trace.trains && !all_train) continue;
      ++count_;
      for (const Trace::Argument& argument : trace.arguments) ++uses_[spelled(argument, false)];
    }
  }

  std::string label(const Trace& trace, bool with_types) {
    std::vector<std::string> shown;
    for (const Trace::Argument& argument : trace.arguments) {
      const bool is_choice =
          uses_[spelled(argument, false)] < count_ && !has_default_value(argument);
      if (is_choice || turns_training_on(argument) ||
          (with_types && !argument.value.tensors().empty())) {
        shown.push_back(spelled(argument, with_types));
      }
    }
    return shown.empty() ? "" : fmt::format("({})", listing(shown, shown.size()));
  }

 private:
  static std::string spelled(const Trace::Argument& argument, bool with_types) {
    return fmt::format("{}={}", argument.name, argument.value.text(with_types));
  }

  std::map<std::string, std::int64_t> uses_;
  std::int64_t count_ = 0;
};

std::vector<TensorSpec> input_tensors(const Trace& trace) {
  std::vector<TensorSpec> inputs;
  for (const Trace::Argument& argument : trace.arguments) {
    std::ranges::move(argument.value.tensors(), std::back_inserter(inputs));
  }
  return inputs;
}

bool covers(const TensorSpec& wide, const TensorSpec& narrow) {
  const auto covers_size = [](std::int64_t a, std::int64_t b) { return a < 0 || a == b; };
  return wide.dtype == narrow.dtype &&
         (!wide.shape ||
          (narrow.shape && std::ranges::equal(*wide.shape, *narrow.shape, covers_size)));
}

bool takes_calls_of(const Trace& wide, const Trace& narrow) {
  return wide.label == narrow.label &&
         std::ranges::equal(input_tensors(wide), input_tensors(narrow), covers);
}

}  // namespace

std::vector<Trace> distinct_traces(const ObjectGraph& objects, ObjectId function,
                                   SavedGraph& saved_graph) {
  const Parameters parameters = parameters_of(objects, function);
  const std::vector<std::string_view> names = objects.traces(function);
  std::vector<Trace> traces;
  for (const std::string_view name : names) {
    ObjectGraph::Concrete concrete = objects.concrete(name);
    // A few bytes describe a tensor or a default, and each trace is compared with every other.
    saved_graph.count_work(std::ssize(objects.object(function)) + std::ssize(concrete.arguments) +
                           std::ssize(concrete.results) + std::ssize(concrete.captures) +
                           std::ssize(names) * (1 + std::ssize(concrete.arguments) / 16));
    Trace trace{.index = static_cast<int>(traces.size()),
                .function = name,
                .captures = std::move(concrete.captures),
                .arguments = bind_arguments(Structure::read(concrete.arguments), parameters),
                .results = Structure::read(concrete.results)};
    trace.trains = std::ranges::any_of(trace.arguments, turns_training_on);
    traces.push_back(std::move(trace));
  }

  Labeller labeller(traces);
  std::vector<Trace> distinct;
  for (Trace& trace : traces) {
    trace.label = labeller.label(trace, /*with_types=*/false);
    const auto takes_it = [&](const Trace& other) { return takes_calls_of(other, trace); };
    if (std::ranges::any_of(distinct, takes_it)) continue;
    std::erase_if(distinct, [&](const Trace& other) { return takes_calls_of(trace, other); });
    distinct.push_back(std::move(trace));
  }
  std::multiset<std::string> labels;
  for (const Trace& trace : distinct) labels.insert(trace.label);
  for (Trace& trace : distinct) {
    if (labels.count(trace.label) > 1) trace.label = labeller.label(trace, /*with_types=*/true);
  }
  return distinct;
}

}  // namespace fuseline::importer
