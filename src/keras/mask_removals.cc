#include "keras/mask_removals.h"

#include <algorithm>

#include "core/messages.h"

namespace fuseline::keras {
namespace {

// Adds `source` and all that is computed from it.
void add_dependents(const Value* source, std::set<const Value*>& found) {
  std::vector<const Value*> pending{source};
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (!found.insert(value).second) continue;
    for (const ir::Use& use : value->uses()) {
      for (const ir::Node* node = use.node; node != nullptr; node = node->parent()->owner()) {
        pending.insert(pending.end(), node->outputs().begin(), node->outputs().end());
      }
    }
  }
}

}  // namespace

void MaskRemovals::note_possible_copy(const Value* copy, const Value* original) {
  originals_.emplace(copy, original);
}

void MaskRemovals::remove(const Value* value) {
  removed_.insert(value);
  if (const auto found = originals_.find(value); found != originals_.end()) {
    perhaps_removed_.insert(found->second);
  }
}

Masked MaskRemovals::current(const Emitter& emitter, Masked x) {
  if (removed_.contains(x.value)) return x.value;
  if (x.mask == nullptr || !perhaps_removed_.contains(x.value)) return x;
  return doubtful_reads_.emplace_back(x.value, emitter.op("Identity"_op, {x.mask}));
}

void MaskRemovals::expect_settled(const std::vector<Masked>& outputs) const {
  std::set<const Value*> doubtful;
  for (const Masked& read : doubtful_reads_) {
    add_dependents(read.mask, doubtful);
    if (std::ranges::none_of(outputs, [&](const Masked& y) { return doubtful.contains(y.value); }))
      continue;
    const std::string_view tensor = read.value->name();
    fail(ErrorCode::kUnimplemented,
         "the mask of the quantized Embedding '{}' outlasts MultiHeadAttention only if its mixed "
         "dtype policy was the global one, which the file does not record. Export a SavedModel "
         "from the program that builds the model",
         printable(tensor.substr(0, tensor.rfind(':'))));
  }
}

}  // namespace fuseline::keras
