#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/object.h"
#include "ops/attrs.h"
#include "ops/deadline_checker.h"
#include "ops/type.h"

namespace fuseline::ops {

struct FlatTable;
class TableStore;

// The contents of the file that a graph names. Whoever loads the model decides which files those
// may be, and throws for any other.
using AssetReader = std::function<std::string(std::string_view saved_path)>;

// A lookup table, held by a kResource constant. The ops that fill it run while the model loads.
// Then it is sealed: it no longer changes or reads files, and any number of threads may search it.
// A call that writes a mutable table works on an unsealed copy: see ops/state/table_writes.h.
class Table final : public Object {
 public:
  static constexpr std::string_view kName = "a lookup table";
  static constexpr std::int64_t kAbsent = -1;

  // Whether such a node stands for a table: HashTable, MutableHashTableV2 and their kin.
  static bool is_made_by(std::string_view op_name);
  // The handle of a new, empty table for such a node. `operands` are the node's own: none, or a
  // dense table's empty and deleted keys. `name` is for messages.
  static Tensor make(std::string_view op_name, const Attrs& attrs,
                     const std::vector<Tensor>& operands, std::string_view name,
                     AssetReader read_asset);
  // The table that a value of this type is, or null if that is not known at load.
  static const Table* of(const Type& handle);

  // The handle of a sealed table that is searched in these arrays. Only their sizes are checked,
  // and a search is safe whatever they hold.
  static Tensor over(FlatTable flat);
  // Of a sealed table.
  FlatTable flat() const;

  // The handle of an empty, unsealed table of the same kind, for a call that changes this one.
  Tensor blank() const;

  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  ~Table() override;

  const std::string& name() const;
  DType key_dtype() const;
  DType value_dtype() const;
  // The shapes of one entry's key and value. Only a dense table's key may be a vector.
  const Shape& key_shape() const;
  const Shape& value_shape() const;
  // The axes of `keys` that count entries. Refuses keys of another dtype or shape.
  Shape entry_axes(const Tensor& keys) const;

  // Whether TensorFlow would let it be searched. A mutable table may be, even while empty.
  bool is_filled() const;
  // Throws kFailedPrecondition if not.
  void expect_filled() const;
  void seal();
  bool is_sealed() const;

  // The following throw kFailedPrecondition once the table is sealed.

  // Fills an immutable table. Doing so again changes nothing, and is refused if the sizes differ.
  void initialize(const Tensor& keys, const Tensor& values);
  // Adds entries to a mutable table, or overwrites them.
  void insert(const Tensor& keys, const Tensor& values);
  // Restores what a checkpoint holds, or initializes an immutable table.
  void import(const Tensor& keys, const Tensor& values);
  std::string read_asset(std::string_view saved_path) const;

  std::int64_t size() const;
  std::int64_t memory_bytes() const;
  // Writes the entry that has each key, or kAbsent. Entries are numbered in the order that they
  // came. `keys` must hold as many keys as `entries` has room for.
  void find(const Tensor& keys, std::span<std::int64_t> entries, DeadlineChecker& deadline) const;
  // All entries. Strings point into the table.
  Tensor keys() const;
  Tensor values() const;
  // One of values(), by its flat position, where those are strings.
  std::string_view text_value(std::int64_t position) const;
  // Whether it is sealed, and gives vectors of floats for keys that are scalars.
  bool holds_embeddings() const;
  // For such a table: its values, with no copy, and then a few more rows, of which `row` is the
  // last. Undefined once there is no room for another.
  Tensor values_ending_with(const Tensor& row) const;
  // For such a table: the handle of one that shares its keys, and gives the entries' numbers.
  Tensor numbered() const;
  // For such a table, while nothing reads its values: frees them. Whoever asks for them later gets
  // what `remake` gives.
  void replace_values(std::function<Tensor()> remake);
  // Bounds on integer values. They are open until the table is sealed.
  IntRange value_range() const;
  // Whether it is sealed and each integer value is one more than the last, as line numbers are.
  bool values_count_up() const;

 private:
  struct State;
  explicit Table(std::unique_ptr<TableStore> store);

  std::unique_ptr<State> state_;
};

}  // namespace fuseline::ops
