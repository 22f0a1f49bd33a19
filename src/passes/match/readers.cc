#include "passes/match/readers.h"

namespace fuseline::passes {

const ir::Use* sole_use(const ir::Value& value) {
  return value.uses().size() == 1 ? value.uses().data() : nullptr;
}

ir::Node* sole_reader(const ir::Value& value) {
  const ir::Use* use = sole_use(value);
  return use != nullptr ? use->node : nullptr;
}

ir::Node* sole_producer(const ir::Value& value, const ir::Node& reader) {
  return value.uses().size() == 1 && value.region() == reader.parent() ? value.node() : nullptr;
}

ir::Node* sole_producer(const ir::Value& value, ops::OpId op, const ir::Node& reader) {
  return sole_producer(value, reader) != nullptr ? value.made_by(op) : nullptr;
}

}  // namespace fuseline::passes
