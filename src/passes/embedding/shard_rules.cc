#include "graph/pattern.h"
#include "passes/embedding/idioms.h"
#include "passes/embedding/lookup.h"
#include "passes/match/indices.h"
#include "passes/match/numbers.h"

namespace fuseline::passes::embedding {
namespace {

using ir::Match;
using ir::Node;
using ir::Operand;
using ir::Pattern;
using namespace ir::patterns;

// The constant bound to `name`, or `neutral` where simplification dropped the op that read it.
std::optional<double> number_or(const Match& found, std::string_view name, double neutral) {
  return found[name] ? as_number(found[name]) : neutral;
}

// shard = id % n and place = id // n. Returns the ids.
Operand match_mod(Operand shard, Operand place, int shards) {
  const Node* remainder = shard->made_by("FloorMod"_op);
  const Node* quotient = place->made_by("FloorDiv"_op);
  if (remainder == nullptr || quotient == nullptr ||
      remainder->operands() != quotient->operands() || as_number(remainder->operand(1)) != shards) {
    return {};
  }
  return remainder->operand(0);
}

// The first `extras` shards have `each + 1` rows, and the others have `each`.
struct DivPatterns {
  Pattern ids = any("ids");
  Pattern larger = constant("larger");
  Pattern shifted = either({ids - constant("shift"), ids}).as("shifted");
  Pattern shard = maximum(op("FloorDiv"_op, {ids, larger}),
                          either({op("FloorDiv"_op, {shifted, constant("divisor")}), shifted}))
                      .as("shard");
  Pattern is_larger = op("Less"_op, {shard, constant("extras")});
  Pattern in_larger = op("FloorMod"_op, {ids, larger});
  Pattern in_smaller = op("FloorMod"_op, {any("shifted"), constant("each")});
  // TensorFlow 1.1 chooses by multiplying with 0 and 1.
  Pattern flag = op("Cast"_op, {is_larger});
  Pattern place = either({op("Select"_op, {is_larger, in_larger, in_smaller}),
                          op("SelectV2"_op, {is_larger, in_larger, in_smaller}),
                          flag* in_larger + (1 - flag) * in_smaller});
};

const DivPatterns& div_patterns() {
  static const DivPatterns patterns;
  return patterns;
}

Operand match_div(Operand shard, Operand place, const ir::Operands& shards) {
  const Match found = match(shard, div_patterns().shard);
  ir::Dim total = 0;
  for (const Operand& table : shards) total = total + table->type().dim(0);
  if (!found || !total.is_known()) return {};
  const std::int64_t each = total.value() / std::ssize(shards);
  const std::int64_t extras = total.value() % std::ssize(shards);
  if (each == 0 || number_or(found, "divisor", 1) != each ||
      as_number(found["larger"]) != each + 1 || number_or(found, "shift", 0) != extras) {
    return {};
  }
  const Operand ids = found["ids"];
  if (const Match chosen = match(place, div_patterns().place)) {
    const bool fits = chosen["shard"] == shard && as_number(chosen["each"]) == each &&
                      as_number(chosen["extras"]) == extras;
    return fits ? ids : Operand();
  }

  // The choice is gone if the ids' range decides it, as it does when no shard is larger.
  const Node* remainder = place->made_by("FloorMod"_op);
  const auto is_remainder = [&](Operand dividend, std::int64_t divisor) {
    return remainder != nullptr && remainder->operand(0) == dividend &&
           as_number(remainder->operand(1)) == divisor;
  };
  const ops::IntRange range = ids->type().range;
  const std::int64_t in_larger_shards = extras * (each + 1);
  const bool fits = (range.min >= in_larger_shards && is_remainder(found["shifted"], each)) ||
                    (range.max < in_larger_shards && is_remainder(ids, each + 1));
  return fits ? ids : Operand();
}

// The stitched rows are reshaped to the shape that they already have.
const Node* as_stitch(Operand rows) {
  const Node* reshape = rows->made_by("Reshape"_op);
  if (reshape == nullptr) return rows->made_by("DynamicStitch"_op);
  const ir::Type& stitched = reshape->input()->type();
  if (stitched.rank() < 1 || stitched.rank() != rows->type().rank()) return nullptr;
  for (int axis = 1; axis < stitched.rank(); ++axis) {
    if (!provably_equal(stitched.dim(axis), rows->type().dim(axis))) return nullptr;
  }
  return reshape->input()->made_by("DynamicStitch"_op);
}

// The partition that gives each id's place in its shard.
const Node* places_read_by(const Node& stitch) {
  const Gathered first = as_gather(stitch.operand(stitch.operand_count() / 2));
  return first ? first.positions->made_by("DynamicPartition"_op) : nullptr;
}

}  // namespace

std::optional<TableRead> match_sharded_read(Operand rows) {
  const Node* stitch = as_stitch(rows);
  if (stitch == nullptr) return std::nullopt;
  const int count = stitch->operand_count() / 2;
  const Node* entries = stitch->operand(0)->made_by("DynamicPartition"_op);
  const Node* places = places_read_by(*stitch);
  if (entries == nullptr || places == nullptr || entries->output_count() != count ||
      places->output_count() != count ||
      entries->operand("partitions"_in) != places->operand("partitions"_in) ||
      !range_limit(*before_index_casts(entries->operand("data"_in)).value)) {
    return std::nullopt;
  }

  TableRead read;
  for (int i = 0; i < count; ++i) {
    const Gathered part = as_gather(stitch->operand(count + i));
    if (!part || part.positions.value != places->output(i) ||
        stitch->operand(i).value != entries->output(i)) {
      return std::nullopt;
    }
    read.shards.push_back(part.source);
  }
  const Operand shard = before_index_casts(places->operand("partitions"_in));
  read.ids = match_div(shard, places->operand("data"_in), read.shards);
  if (!read.ids) {
    read.partition = ops::Partition::kMod;
    read.ids = match_mod(shard, places->operand("data"_in), count);
  }
  if (!read.ids || !provably_same_shape(read.ids->type(), entries->operand("data"_in)->type())) {
    return std::nullopt;
  }
  const Node& last = *rows->node();
  const bool has_row_for_each_id = &last == stitch || simplify::is_sure_reshape(last) ||
                                   provably_equal(rows->type().dim(0), read.ids->type().dim(0));
  if (!has_row_for_each_id) return std::nullopt;
  return read;
}

std::string why_not_sharded(Operand rows) {
  const Node* stitch = as_stitch(rows);
  const Node* places = stitch != nullptr ? places_read_by(*stitch) : nullptr;
  if (places == nullptr) return {};
  const std::optional<ir::Miss> miss = why_not(places->operand("data"_in), div_patterns().place);
  return miss && miss->ops_matched > 1 ? "the ids are not dealt to shards by div: " + miss->reason
                                       : "";
}

}  // namespace fuseline::passes::embedding
