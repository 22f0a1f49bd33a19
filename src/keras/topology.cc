#include "keras/topology.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "core/check.h"

namespace fuseline::keras {
namespace {

// [layer, node, tensor], and in a call of Keras 2 perhaps its keywords.
bool starts_with_name(const Datum& datum) {
  return datum.is_list() && !datum.items().empty() && datum.at(0).is_text();
}

}  // namespace

Topology::Topology(const Datum& config, const Release& release) : is_keras3_(release.at_least(3)) {
  for (const Datum& saved : config["layers"].items()) {
    const std::string_view kind = saved.class_name();
    const bool is_functional = kind == "Functional" || kind == "Model";
    Entry entry{.name = (saved.has("name") ? saved : saved["config"])["name"].text(),
                .is_input = kind == "InputLayer",
                .keeps_lists = kind == "TFOpLambda"};
    if (saved.has("inbound_nodes")) entry.calls = saved["inbound_nodes"].items();
    // In Keras 2 a model's node 0 is its own graph, if it had one when it was first called. Keras 3
    // has no such node, but counts as if it had in the list of outputs.
    entry.first_node = !is_keras3_ && (is_functional || kind == "Sequential") ? 1 : 0;
    entry.first_result = is_keras3_ && is_functional ? 1 : entry.first_node;
    FL_CHECK(by_name_.emplace(entry.name, entries_.size()).second, "two layers are named '{}'",
             entry.name);
    entries_.push_back(std::move(entry));
  }
  for (const Entry& entry : entries_) {
    for (const Datum& call : entry.calls) note_first_nodes(call);
  }
  note_first_nodes(config["output_layers"]);
  add_ports(config["input_layers"], "", inputs_);
  add_ports(config["output_layers"], "", outputs_);
  FL_CHECK(!inputs_.empty() && !outputs_.empty(), "expected inputs and outputs, but found none");
  order_steps();
  sort_steps_by_depth();
}

bool Topology::is_reference(const Datum& datum) const {
  return starts_with_name(datum) && datum.items().size() >= 3 && datum.at(1).is_int() &&
         datum.at(2).is_int() && by_name_.contains(datum.at(0).text());
}

// Whether a Sequential had a graph is not in the file, but each of its calls is read by something.
void Topology::note_first_nodes(const Datum& datum) {
  if (is_keras3_ || (!datum.is_list() && !datum.is_dict())) return;
  if (is_reference(datum) && datum.at(1).integer() == 0) {
    Entry& entry = entries_[by_name_.find(datum.at(0).text())->second];
    entry.first_node = entry.first_result = 0;
  }
  for (const Datum& item : datum.items()) note_first_nodes(item);
}

Topology::Source Topology::source_of(const Datum& reference, std::int64_t Entry::* first) const {
  FL_CHECK(is_reference(reference) && reference.at(2).integer() >= 0,
           "expected the output of one of the model's layers, but found {}", to_string(reference));
  const std::size_t layer = by_name_.find(reference.at(0).text())->second;
  const Entry& entry = entries_[layer];
  // Early releases of Keras 3 also count the calls that other models made.
  const bool is_only_call = entry.is_input || (is_keras3_ && entry.calls.size() == 1);
  const std::int64_t call = is_only_call ? 0 : reference.at(1).integer() - entry.*first;
  FL_CHECK(is_only_call || (call >= 0 && call < std::ssize(entry.calls)),
           "{} names a call that layer does not have", to_string(reference));
  return {{layer, static_cast<std::size_t>(call)},
          static_cast<std::size_t>(reference.at(2).integer())};
}

void Topology::add_ports(const Datum& datum, const std::string& key,
                         std::vector<Port>& ports) const {
  if (starts_with_name(datum))
    return ports.push_back({key, source_of(datum, &Entry::first_result)});
  const std::vector<Datum>& items = datum.items();
  for (const std::size_t i : datum.flat_order()) {
    const std::string part = datum.is_dict() ? datum.keys()[i] : std::to_string(i);
    const bool has_key = datum.is_dict() || !key.empty();
    add_ports(items[i], has_key ? (key.empty() ? "" : key + "_") + part : "", ports);
  }
}

Datum Topology::with_tensors(const Datum& datum, const Lookup& lookup) const {
  if (datum.class_name() == "__keras_tensor__") {
    return Datum::of_tensor(
        lookup(source_of(datum["config"]["keras_history"], &Entry::first_node)));
  }
  if (!is_keras3_ && is_reference(datum)) {
    return Datum::of_tensor(lookup(source_of(datum, &Entry::first_node)));
  }
  if (!datum.is_list() && !datum.is_dict()) return datum;
  std::vector<Datum> items;
  for (const Datum& item : datum.items()) items.push_back(with_tensors(item, lookup));
  return datum.with_items(std::move(items));
}

// Each of the first argument's tensors repeats the call's keywords.
Datum Topology::keras2_inputs(const Datum& datum, const Lookup& lookup,
                              const Datum*& keywords) const {
  if (starts_with_name(datum)) {
    if (datum.items().size() > 3) keywords = &datum.at(3);
    if (datum.at(0).text() == "_CONSTANT_VALUE") return datum.at(2);
    return Datum::of_tensor(lookup(source_of(datum, &Entry::first_node)));
  }
  std::vector<Datum> items;
  for (const Datum& item : datum.items()) items.push_back(keras2_inputs(item, lookup, keywords));
  return datum.with_items(std::move(items));
}

Topology::Arguments Topology::arguments_of(const CallId& id, const Lookup& lookup) const {
  const Entry& entry = entries_[id.layer];
  const Datum& call = entry.calls[id.call];
  Arguments arguments;
  const Datum* keywords = &call["kwargs"];
  if (is_keras3_ && call.is_dict()) {
    const Datum positional = with_tensors(call["args"], lookup);
    arguments.positional = positional.items();
  } else {
    const Datum first = keras2_inputs(call, lookup, keywords);
    const bool is_wrapped = first.is_list() && first.items().size() == 1 &&
                            !starts_with_name(call) && !entry.keeps_lists;
    arguments.positional.push_back(is_wrapped ? first.at(0) : first);
  }
  if (keywords->is_dict()) arguments.keywords = Config(with_tensors(*keywords, lookup));
  return arguments;
}

// Depth first, with a stack of its own, as a chain of layers may be long.
void Topology::order_steps() {
  std::set<CallId> done;
  for (const Port& input : inputs_) {
    const Entry& entry = entries_[input.source.made_by.layer];
    FL_CHECK(entry.is_input && done.insert(input.source.made_by).second,
             "expected distinct InputLayers as inputs, but found '{}'", entry.name);
  }
  std::set<CallId> started;
  std::vector<std::pair<CallId, bool>> pending;  // And whether what it reads is done.
  for (const auto& output : std::views::reverse(outputs_)) {
    pending.emplace_back(output.source.made_by, false);
  }
  while (!pending.empty()) {
    const auto [id, is_ready] = pending.back();
    pending.pop_back();
    if (done.contains(id)) continue;
    if (is_ready) {
      done.insert(id);
      steps_.push_back(id);
      continue;
    }
    const Entry& entry = entries_[id.layer];
    FL_CHECK(!entry.is_input, "'{}' is needed, but is not an input of the model", entry.name);
    FL_CHECK(started.insert(id).second, "layer '{}' reads its own output", entry.name);
    pending.emplace_back(id, true);
    const auto reads = static_cast<std::ptrdiff_t>(pending.size());
    arguments_of(id, [&](const Source& source) {
      pending.emplace_back(source.made_by, false);
      return Masked();
    });
    std::reverse(pending.begin() + reads, pending.end());
  }
}

// Keras runs first the calls that are furthest from the outputs, and those of one depth in the
// order that it met them. That shows where a layer takes a mask off its input.
void Topology::sort_steps_by_depth() {
  struct Place {
    std::size_t depth;
    std::size_t met;
  };
  std::map<CallId, Place> places;
  const auto deepen = [&](const CallId& id, std::size_t depth) {
    Place& place = places.try_emplace(id, Place{depth, places.size()}).first->second;
    return place.depth = std::max(place.depth, depth);
  };
  std::vector<std::size_t> layer_depths(entries_.size());
  for (const auto& id : std::views::reverse(steps_)) {
    const std::size_t depth = layer_depths[id.layer] = deepen(id, layer_depths[id.layer]);
    arguments_of(id, [&](const Source& source) {
      deepen(source.made_by, depth + 1);
      return Masked();
    });
  }
  std::ranges::sort(steps_, [&](const CallId& a, const CallId& b) {
    return std::tie(places[b].depth, places[a].met) < std::tie(places[a].depth, places[b].met);
  });
}

}  // namespace fuseline::keras
