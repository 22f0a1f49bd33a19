#include "import/objects/object_graph.h"

#include "base/wire.h"
#include "core/check.h"

namespace fuseline::importer {

ObjectGraph::ObjectGraph(std::string_view message) : objects_(repeated_bytes(message, 1)) {
  for (const std::string_view bytes : repeated_bytes(message, 2)) {
    const MapEntry entry = read_map_entry(bytes);
    concrete_[entry.key] = entry.value;
  }
}

std::string_view ObjectGraph::object(ObjectId id) const {
  if (id < 0 || id >= std::ssize(objects_)) {
    fail(ErrorCode::kDataLoss, "expected one of {} saved objects, but found number {}",
         objects_.size(), id);
  }
  return objects_[id];
}

std::vector<ObjectGraph::Child> ObjectGraph::children(ObjectId id) const {
  std::vector<Child> children;
  for (const std::string_view child : repeated_bytes(object(id), 1)) {
    children.push_back({field_bytes(child, 2), find_field(child, 1).integer()});
  }
  return children;
}

bool ObjectGraph::is(ObjectId id, Kind kind) const {
  return find_field(object(id), kind).number != 0;
}

std::string_view ObjectGraph::part(ObjectId id, Kind kind) const {
  return field_bytes(object(id), kind);
}

std::vector<std::string_view> ObjectGraph::traces(ObjectId id) const {
  return repeated_bytes(part(id, is(id, kFunction) ? kFunction : kBareFunction), 1);
}

ObjectGraph::Concrete ObjectGraph::concrete(std::string_view name) const {
  enum ConcreteField : std::uint32_t { kCaptures = 2, kArguments, kResults };
  const auto found = concrete_.find(name);
  if (found == concrete_.end()) {
    fail(ErrorCode::kDataLoss, "the function {} is listed, but is not described", name);
  }
  Concrete concrete{.captures = {},
                    .arguments = field_bytes(found->second, kArguments),
                    .results = field_bytes(found->second, kResults)};
  for (const WireField& field : WireFields(found->second)) {
    if (field.number == kCaptures) append_integers(field, concrete.captures);
  }
  return concrete;
}

}  // namespace fuseline::importer
