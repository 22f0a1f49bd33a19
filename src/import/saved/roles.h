#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fuseline::importer {

// What a saved node means to the importer.
enum class Role : std::uint8_t {
  kOp,  // Becomes the op of the same name, or is lowered to others.
  kConstant,
  kPlaceholder,
  kArgument,  // Of a function.
  kForward,   // Each output is the input at the same place: Identity, a variable read and the like.

  kCall,
  kIf,
  kCase,
  kWhile,

  // TensorFlow 1's control flow.
  kEnter,
  kExit,
  kNextIteration,
  kLoopCond,
  kSwitch,
  kMerge,

  kVariable,
  kTable,
  kRestore,
  kReadFile,
  // These three change the variable or table that is their first input.
  kAssign,
  kFillTable,
  kUpdate,
};

Role role_of(std::string_view op);

// Whether it takes the next batch from a queue or a dataset.
constexpr bool reads_pipeline(std::string_view op) {
  return op.starts_with("IteratorGetNext") || op.starts_with("QueueDequeue");
}

// The op that makes the same table under a name, for one that makes an anonymous table.
std::string table_op(std::string_view op);

// For a write: whether its output is a value of its own, and not the variable again.
constexpr bool gives_own_value(std::string_view op) {
  return op.ends_with("CountUpTo") || op == "RngReadAndSkip" || op.starts_with("Stateful");
}

constexpr bool is_frame_plumbing(Role role) { return role >= Role::kEnter && role <= Role::kMerge; }
constexpr bool is_write(Role role) { return role >= Role::kAssign; }

}  // namespace fuseline::importer
