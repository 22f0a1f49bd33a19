#include "passes/narrow_tables/narrower.h"

#include <absl/container/flat_hash_map.h>
#include <absl/hash/hash.h>

#include <algorithm>
#include <mutex>

#include "core/block_cache.h"
#include "core/blocks.h"
#include "graph/edit.h"
#include "ops/embedding/narrow_table.h"
#include "passes/match/matmul.h"
#include "passes/narrow_tables/hash_tables.h"
#include "passes/narrow_tables/table_uses.h"
#include "passes/rewriter.h"

namespace fuseline::passes {
namespace {

using ops::NarrowTable;

enum class Reading : std::uint8_t { kRows, kColumns, kWhole };

// A hash table or a float32 constant with rows, and how its graph reads it.
struct ReadConstant {
  ir::Value* value;
  Reading reading = Reading::kWhole;
  std::vector<TableUse> uses{};
};

const void* address_of(const Tensor& constant) {
  const ops::Table* table = Object::find<ops::Table>(constant);
  return table != nullptr ? static_cast<const void*>(table) : constant.bytes();
}

std::vector<ReadConstant> find_read_constants(const ir::Graph& graph,
                                              const HashTableNarrower& hash_tables) {
  const std::vector<ir::Node*> nodes = graph.root().all_nodes();
  absl::flat_hash_map<const ir::Value*, std::vector<TableUse>> uses;
  for (ir::Node* node : nodes) {
    for (const TableUse& use : table_uses_of(*node)) uses[use.table].push_back(use);
  }
  std::vector<ReadConstant> constants;
  for (const ir::Node* node : nodes) {
    if (!node->is("Const"_op)) continue;
    ir::Value* value = node->output();
    if (Object::find<ops::Table>(*value->constant()) != nullptr)
      constants.push_back(
          {value, hash_tables.can_replace(*value) ? Reading::kRows : Reading::kWhole});
    if (value->type().dtype != DType::kFloat32 || value->type().rank() < 2) continue;
    ReadConstant& constant = constants.emplace_back(ReadConstant{value});
    constant.uses = std::move(uses[value]);
    const auto readers = std::ranges::count_if(
        value->uses(), [](const ir::Use& use) { return !reads_only_shape_of_table(*use.node); });
    const auto by_columns = std::ranges::count_if(constant.uses, &TableUse::has_items_in_columns);
    if (readers == 0 || readers != std::ssize(constant.uses)) continue;
    // Every call would read the same rows, often at load already, and take on the same errors.
    if (std::ranges::all_of(constant.uses, reads_fixed_rows)) continue;
    if (by_columns == 0 && !ops::why_table_gains_nothing(*value->constant()))
      constant.reading = Reading::kRows;
    if (by_columns == std::ssize(value->uses())) constant.reading = Reading::kColumns;
  }
  return constants;
}

// With the table's items in its rows, or back.
Tensor oriented(const Tensor& table, Reading reading) {
  return reading == Reading::kRows ? table : transposed(table);
}

void read_through(const ReadConstant& constant, ir::Value* widened) {
  ir::Node& original = *constant.value->node();
  for (const TableUse& use : constant.uses) {
    if (!use.is_search) continue;
    ir::Node& search = *use.node;
    ir::Operands operands = search.operands();
    operands[use.index].value = widened;
    Rewriter::rebuild(search, operands,
                      is_matmul(search) ? with_transposed_b(search, true)
                                        : search.attrs().with("transposed", true));
  }
  if (!original.is_erased()) Rewriter::replace(original, {widened});
}

// What has become of each table, by its contents, since one that is made again has a new address.
class NarrowedTables {
 public:
  explicit NarrowedTables(Precision precision) : precision_(precision) {}

  // Absent if it stays wide.
  std::optional<NarrowTable> find_or_make(const Tensor& table, Reading reading) {
    const std::lock_guard lock(mutex_);
    const std::size_t key = key_of(table, reading);
    if (const auto known = tables_.find(key); known != tables_.end()) return known->second;
    const Tensor rows = oriented(table, reading);
    if (ops::why_table_stays_wide(rows, precision_)) return tables_[key] = std::nullopt;
    NarrowTable narrow = NarrowTable::of(rows, precision_, arena_);
    return tables_[key] = std::move(narrow);
  }

  // What stands for the original in a later graph, until that is narrowed to the very same table.
  Tensor remake(const NarrowTable& narrow, Reading reading) {
    Tensor table = oriented(narrow.widened(Context()), reading);
    const std::lock_guard lock(mutex_);
    tables_[key_of(table, reading)] = narrow;
    return table;
  }

 private:
  static std::size_t key_of(const Tensor& table, Reading reading) {
    const std::string_view bytes(reinterpret_cast<const char*>(table.bytes()), table.byte_size());
    return absl::HashOf(bytes, to_string(table.shape()), reading);
  }

  Precision precision_;
  std::mutex mutex_;
  WeightArena arena_;
  absl::flat_hash_map<std::size_t, std::optional<NarrowTable>> tables_;
};

}  // namespace

class TableNarrower::State {
 public:
  explicit State(Precision precision)
      : narrowed_(std::make_shared<NarrowedTables>(precision)), hash_tables_(precision) {}

  void narrow(ir::Graph& graph) {
    const std::lock_guard lock(mutex_);
    narrow_each(graph, find_read_constants(graph, hash_tables_), nullptr);
  }

  void narrow_and_free(Program& program, const Selection& selection, SelectedGraph& selected) {
    const std::vector<ReadConstant> constants = find_read_constants(*selected.graph, hash_tables_);
    if (std::ranges::all_of(constants, [](const ReadConstant& constant) {
          return constant.reading == Reading::kWhole;
        })) {
      return;
    }
    const std::lock_guard lock(mutex_);
    note_readings(constants, selected.state);
    if (!has_surveyed_)
      survey(program, selection.inputs || selection.outputs ? nullptr : &selected);
    narrow_each(*selected.graph, constants, &program.weights());
  }

 private:
  void note_readings(const std::vector<ReadConstant>& constants, const GraphState& state) {
    for (const ReadConstant& constant : constants) {
      Reading& known =
          readings_.try_emplace(address_of(*constant.value->constant()), constant.reading)
              .first->second;
      if (known != constant.reading) known = Reading::kWhole;
    }
    for (const StateVariable& variable : state.written)
      readings_[address_of(variable.initial)] = Reading::kWhole;
  }

  // Finds the originals that a signature needs, before any is freed.
  void survey(Program& program, const SelectedGraph* seen) {
    for (const Signature& signature : program.signatures()) {
      if (seen != nullptr && signature.name == seen->signature.name) continue;
      try {
        const SelectedGraph other = program.graph_for({.signature = signature.name});
        note_readings(find_read_constants(*other.graph, hash_tables_), other.state);
      } catch (const Error& error) {
        // Any other cause will fail that signature again.
        if (error.code() == ErrorCode::kResourceExhausted ||
            error.code() == ErrorCode::kDeadlineExceeded) {
          keeps_originals_ = true;
        }
      }
    }
    has_surveyed_ = true;
  }

  void narrow_each(ir::Graph& graph, const std::vector<ReadConstant>& constants,
                   ops::WeightStore* store) {
    for (const ReadConstant& constant : constants) {
      if (constant.reading == Reading::kWhole || !replace(graph, constant, store)) continue;
      // So the peak is the originals and one narrow table.
      graph.collect_garbage();
      BlockCache::clear();
    }
    trim_heap();
  }

  bool replace(ir::Graph& graph, const ReadConstant& constant, ops::WeightStore* store) {
    const Tensor original = *constant.value->constant();
    const Reading reading = constant.reading;
    const bool frees =
        store != nullptr && !keeps_originals_ && readings_[address_of(original)] == reading;
    if (original.dtype() == DType::kResource) return hash_tables_.replace(*constant.value, frees);
    const std::optional<NarrowTable> narrow = narrowed_->find_or_make(original, reading);
    if (!narrow) return false;
    read_through(constant, add_widen(graph, *narrow));
    if (frees) {
      store->replace(original, [narrowed = narrowed_, table = *narrow, reading] {
        return narrowed->remake(table, reading);
      });
    }
    return true;
  }

  std::shared_ptr<NarrowedTables> narrowed_;

  std::mutex mutex_;  // For the rest.
  HashTableNarrower hash_tables_;
  bool has_surveyed_ = false;
  bool keeps_originals_ = false;
  // By address. One that has been used again can only keep an original needlessly.
  absl::flat_hash_map<const void*, Reading> readings_;
};

TableNarrower::TableNarrower(Program& program, Precision precision)
    : program_(program),
      state_(precision == Precision::kExact ? nullptr : std::make_unique<State>(precision)) {}

TableNarrower::~TableNarrower() = default;

SelectedGraph TableNarrower::graph_for(const Selection& selection) {
  SelectedGraph selected = program_.graph_for(selection);
  if (state_) state_->narrow_and_free(program_, selection, selected);
  return selected;
}

void TableNarrower::narrow(ir::Graph& graph) {
  if (state_) state_->narrow(graph);
}

}  // namespace fuseline::passes
