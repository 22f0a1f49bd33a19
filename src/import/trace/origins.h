#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "import/trace/scope.h"

namespace fuseline::importer {

// What really makes a tensor.
struct Origin {
  enum class Kind : std::uint8_t {
    kNode,
    kFeed,     // `id` says which.
    kCarried,  // A loop variable, seen from inside the loop.
    kResult,   // Of a loop or conditional.
  };

  Kind kind = Kind::kNode;
  Site site;
  Construct* construct = nullptr;
  std::int32_t id = 0;
  // What the reader knew it by. Across the border of a loop, that is its name outside.
  SavedName name;
  // The ReadVariableOp that it came through. Its scope is null if there is none.
  Site read{};
};

// Gives the value of a scalar variable, which may choose a branch. Undefined if it may change.
using FlagReader = std::function<Tensor(const SavedNode& variable)>;

// Sees through all that only passes a value on: identities, variable reads, calls, Enter and
// Switch, loop variables that never change, and conditionals whose predicate is fixed.
class Origins {
 public:
  // Without `read_flag`, no variable is taken to be fixed.
  explicit Origins(FlagReader read_flag);
  Origins(const Origins&) = delete;
  Origins& operator=(const Origins&) = delete;
  ~Origins();

  Origin of(Site site);
  // The only part of a conditional that can run, if that is known. So the training branch behind
  // a constant flag may hold ops and updates that would be refused.
  std::optional<int> decided_part(Construct& branch);
  // Whether exactly one part of it runs, once: a call, or a decided conditional.
  bool is_inlined(Construct& construct) {
    return construct.kind() == Construct::Kind::kCall ||
           (construct.is_conditional() && decided_part(construct));
  }
  // The variables that these answers rest on.
  const std::vector<const SavedNode*>& flags() const { return flags_; }

 private:
  struct Hop;
  struct Memory;

  Hop hop(Site site);
  Hop hop_to_variable(Origin::Kind kind, Site site, Construct& loop, std::int32_t id);
  Hop hop_to_result(Site site, std::int32_t id);
  bool is_invariant(Construct& loop, std::int32_t id);
  Tensor fixed_scalar(Site site, int depth, std::vector<const SavedNode*>& flags);

  FlagReader read_flag_;
  std::vector<const SavedNode*> flags_;
  std::unique_ptr<Memory> memory_;
  int depth_ = 0;
};

}  // namespace fuseline::importer
