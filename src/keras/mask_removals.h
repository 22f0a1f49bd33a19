#pragma once

#include <map>
#include <set>
#include <vector>

#include "keras/emitter.h"

namespace fuseline::keras {

// Keras 3 keeps a mask on the tensor object, so a layer that takes it off its input takes it from
// the later readers of that tensor too, unless the layer was handed a cast copy.
class MaskRemovals {
 public:
  // Keras hands a layer either `original` or a cast copy, and the file does not say which.
  void note_possible_copy(const Value* copy, const Value* original);
  void remove(const Value* value);
  // As a layer that is called now sees it.
  Masked current(const Emitter& emitter, Masked x);
  // Throws kUnimplemented if an output depends on a mask that may or may not have been removed.
  void expect_settled(const std::vector<Masked>& outputs) const;

 private:
  std::map<const Value*, const Value*> originals_;
  std::set<const Value*> removed_;
  std::set<const Value*> perhaps_removed_;
  std::vector<Masked> doubtful_reads_;  // Each has a mask of its own, whose uses can be followed.
};

}  // namespace fuseline::keras
