#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/extensions.h"
#include "import/saved/node.h"

// The ops that extensions supply, with what the file says about each. A SavedModel holds the
// definitions of the ops that it uses outside loops and branches. A GraphDef holds none.
namespace fuseline::importer {

class SuppliedOp {
 public:
  // `definition` is an OpDef, or empty.
  SuppliedOp(const OpEntry& entry, std::string_view definition)
      : entry_(&entry), definition_(definition) {}

  const OpEntry& entry() const { return *entry_; }

  bool has_definition() const { return !definition_.empty(); }

  // With the defaults that saving has stripped.
  ops::Attrs attrs_of(const SavedNode& node) const;
  // Absent without a definition.
  std::optional<ops::DTypes> output_dtypes_of(const SavedNode& node) const;

  // As first_output_named().
  std::optional<std::int64_t> first_output_named(const SavedNode& node, std::string_view name);
  // Whether a function has named one of its outputs, and nothing says which one that is.
  bool has_unplaced_output() const { return has_unplaced_output_; }

 private:
  // One output of the definition, in one node. A list has several dtypes.
  struct Output {
    std::string_view name;
    ops::DTypes dtypes;
  };

  std::vector<Output> outputs_of(const SavedNode& node) const;

  const OpEntry* entry_;
  std::string_view definition_;
  bool has_unplaced_output_ = false;
};

class SuppliedOps {
 public:
  // `definitions` is an OpList.
  SuppliedOps(Extensions extensions, std::string_view definitions)
      : extensions_(std::move(extensions)), definitions_(definitions) {}

  // Null if no extension gives it.
  SuppliedOp* find(std::string_view op);

 private:
  Extensions extensions_;
  std::string_view definitions_;
  std::map<const OpEntry*, SuppliedOp> found_;
};

}  // namespace fuseline::importer
