#include "import/saved/roles.h"

#include <initializer_list>
#include <unordered_map>

#include "import/saved/addons_ops.h"
#include "ops/tables/table.h"

namespace fuseline::importer {
namespace {

std::unordered_map<std::string_view, Role> named_roles() {
  std::unordered_map<std::string_view, Role> roles;
  const auto add = [&](Role role, std::initializer_list<const char*> ops) {
    for (const char* op : ops) roles.emplace(op, role);
  };
  add(Role::kConstant, {"Const", "HostConst"});
  add(Role::kPlaceholder, {"Placeholder", "PlaceholderV2"});
  // A variable's handle stands for its value, so reading it is no step.
  add(Role::kForward,
      {"Identity", "IdentityN", "RefIdentity", "StopGradient", "PreventGradient", "Snapshot",
       "DeepCopy", "GuaranteeConst", "DebugGradientIdentity", "DebugGradientRefIdentity", "Print",
       "PlaceholderWithDefault", "ReadVariableOp", "_ReadVariablesOp"});
  add(Role::kCall, {"PartitionedCall", "StatefulPartitionedCall", "BatchFunction"});
  add(Role::kIf, {"If", "StatelessIf"});
  add(Role::kCase, {"Case", "StatelessCase"});
  add(Role::kWhile, {"While", "StatelessWhile"});
  add(Role::kEnter, {"Enter", "RefEnter"});
  add(Role::kExit, {"Exit", "RefExit"});
  add(Role::kNextIteration, {"NextIteration", "RefNextIteration"});
  add(Role::kLoopCond, {"LoopCond"});
  add(Role::kSwitch, {"Switch", "RefSwitch", "_SwitchN"});
  add(Role::kMerge, {"Merge", "RefMerge"});
  add(Role::kVariable, {"Variable", "VariableV2", "VarHandleOp"});
  add(Role::kRestore, {"RestoreV2"});
  add(Role::kReadFile, {"ReadFile"});
  add(Role::kAssign, {"Assign", "AssignVariableOp"});
  add(Role::kFillTable,
      {"InitializeTable", "InitializeTableV2", "InitializeTableFromTextFile",
       "InitializeTableFromTextFileV2", "InitializeTableFromDataset", "LookupTableImport",
       "LookupTableImportV2", "LookupTableInsert", "LookupTableInsertV2", "LookupTableRemoveV2"});
  add(Role::kUpdate, {"AssignAdd", "AssignSub", "AssignAddVariableOp", "AssignSubVariableOp",
                      "CountUpTo", "ResourceCountUpTo", "DestroyResourceOp", "StridedSliceAssign",
                      "ResourceStridedSliceAssign", "RngSkip", "RngReadAndSkip"});
  return roles;
}

bool is_update_family(std::string_view op) {
  if (op == "ScatterNd" || op == "ScatterNdNonAliasingAdd") return false;
  if (op.starts_with("Resource")) op.remove_prefix(std::string_view("Resource").size());
  return op.starts_with("Scatter") || op.starts_with("Apply") || op.starts_with("SparseApply") ||
         op.starts_with("Stateful");
}

}  // namespace

std::string table_op(std::string_view op) {
  constexpr std::string_view kAnonymous = "Anonymous";
  if (!op.starts_with(kAnonymous)) return std::string(op);
  return std::string(op.substr(kAnonymous.size())) + "V2";
}

Role role_of(std::string_view op) {
  static const auto kRoles = named_roles();
  if (const auto found = kRoles.find(op); found != kRoles.end()) return found->second;
  if (is_update_family(op)) return Role::kUpdate;
  const std::string_view action = addons_table_action(op);
  if (action == "LoadFromFileSystem" || action == "Accum" || action == "Clear")
    return Role::kFillTable;
  return ops::Table::is_made_by(table_op(op)) ? Role::kTable : Role::kOp;
}

}  // namespace fuseline::importer
