#include <algorithm>
#include <optional>

#include "passes/loops/loop_rules.h"
#include "passes/loops/scan_loop.h"
#include "passes/loops/trip_count.h"

namespace fuseline::passes {
namespace {

// Whether a carried value goes 0, 1, 2, ...
bool is_counter(const ir::Node& loop, int index) {
  const ir::Value* initial = loop.operand(index).value;
  const ir::Value* current = loop.region(1).argument(index);
  const ir::Node* add = loop.region(1).results()[index]->made_by("AddV2"_op);
  if (initial->type().dtype != DType::kInt32 || !scalar_dim(initial).is(0) || add == nullptr) {
    return false;
  }
  const int side = add->operand(0).value == current ? 0 : 1;
  return add->operand(side).value == current && scalar_dim(add->operand(1 - side).value).is(1);
}

// Whether `condition` says only that counters are below invariant bounds, which it adds.
bool add_counter_bounds(const ir::Node& loop, const ir::Value* condition, ir::Operands& bounds) {
  constexpr std::size_t kMostBounds = 16;
  const ir::Node* node = condition->node();
  if (node == nullptr || bounds.size() > kMostBounds) return false;
  if (node->is("LogicalAnd"_op)) {
    return add_counter_bounds(loop, node->operand(0).value, bounds) &&
           add_counter_bounds(loop, node->operand(1).value, bounds);
  }
  if (!node->is_any({"Less"_op, "Greater"_op})) return false;
  const ir::Operand counter = node->operand(node->is("Less"_op) ? 0 : 1);
  const ir::Operand bound = node->operand(node->is("Less"_op) ? 1 : 0);
  bounds.push_back(bound);
  return counter->node() == nullptr && counter->region() == &loop.region(0) &&
         is_counter(loop, counter->index()) && !loop.region(0).contains(bound.value) &&
         bound->type().rank() == 0;
}

// A carried list that starts empty, gets one item in each step, and afterwards is only stacked, or
// read where the last step wrote.
struct WrittenList {
  ir::Operand item;
  PartialShape item_shape;
  ir::Operand length;  // Null when it grows with the steps.
  bool last_only = false;
};

bool is_counter_value(const ir::Node& loop, const ir::Value* value) {
  return value->node() == nullptr && value->region() == &loop.region(1) &&
         is_counter(loop, value->index());
}

std::optional<WrittenList> match_write(const ir::Node& loop, const ir::Node& start,
                                       const ir::Node& write) {
  const bool pushes = write.is("TensorListPushBack"_op) && start.is("EmptyTensorList"_op);
  if (!pushes && !(write.is("TensorListSetItem"_op) && start.is("TensorListReserve"_op)))
    return std::nullopt;
  WrittenList list{
      .item = write.operand(pushes ? "tensor"_in : "item"_in), .item_shape = {}, .length = {}};
  const ir::Dim size =
      scalar_dim(start.operand(pushes ? "max_num_elements"_in : "num_elements"_in).value);
  if (pushes) return size.is(-1) ? std::optional(list) : std::nullopt;
  const ir::Value* index = write.operand("index"_in).value;
  list.last_only = size.is(1) && scalar_dim(index).is(0);
  if (list.last_only) return list;
  if (!is_counter_value(loop, index)) return std::nullopt;
  if (!write.attrs().get<bool>("resize_if_index_out_of_bounds")) {
    list.length = start.operand("num_elements"_in);
  } else if (!size.is(0)) {
    return std::nullopt;
  }
  return list;
}

// Whether `read` is list[counter - 1], which is how older Keras takes the last output.
bool reads_last_write(const ir::Node& loop, const ir::Node& read) {
  const ir::Node* index =
      read.is("TensorListGetItem"_op) ? read.operand("index"_in)->made_by("Sub"_op) : nullptr;
  return index != nullptr && index->operand(0)->node() == &loop &&
         is_counter(loop, index->operand(0)->index()) && scalar_dim(index->operand(1).value).is(1);
}

std::optional<WrittenList> match_written_list(const ir::Node& loop, int index,
                                              const ir::Operands& bounds) {
  const ir::Node* start = loop.operand(index)->node();
  const ir::Value* current = loop.region(1).argument(index);
  const ir::Operand next = loop.region(1).results()[index];
  if (start == nullptr || !start->is_any({"TensorListReserve"_op, "EmptyTensorList"_op}) ||
      current->uses().size() != 1 || current->uses()[0].node != next->node() ||
      !current->uses()[0].is("input_handle"_in) || next->uses().size() != 1) {
    return std::nullopt;
  }
  std::optional<WrittenList> list = match_write(loop, *start, *next->node());
  const DType dtype = start->attrs().get<DType>("element_dtype");
  if (!list || list->item->type().dtype != dtype || size_of(dtype) == 0) return std::nullopt;

  const bool has_room =
      list->length && std::any_of(bounds.begin(), bounds.end(), [&](const ir::Operand& bound) {
        return provably_same_scalar(bound.value, list->length.value);
      });
  std::optional<PartialShape> shape =
      merged_item_shape(start->operand("element_shape"_in).value, std::nullopt);
  for (const ir::Use& use : loop.output(index)->uses()) {
    if (has_room && reads_last_write(loop, *use.node) &&
        use.node->output()->type().dtype == dtype) {
      continue;
    }
    if (!shape || !use.node->is("TensorListStack"_op)) return std::nullopt;
    const auto count = use.node->attrs().get<std::int64_t>("num_elements");
    if (use.node->attrs().get<DType>("element_dtype") != dtype ||
        (count >= 0 && !(start->is("TensorListReserve"_op) && (list->length || list->last_only) &&
                         scalar_dim(start->operand("num_elements"_in).value).is(count)))) {
      return std::nullopt;
    }
    shape = merged_item_shape(use.node->operand("element_shape"_in).value, *shape);
  }
  if (!shape || loop.output(index)->uses().empty()) return std::nullopt;
  list->item_shape = *shape;
  return list;
}

class ScanMaker {
 public:
  ScanMaker(ir::Node& loop, Rewriter& rewriter)
      : loop_(loop), rewriter_(rewriter), scan_(loop, loop.region(1)) {}

  void make(const ir::Operands& bounds) {
    scan_.steps = bounds[0];
    for (std::size_t i = 1; i < bounds.size(); ++i) {
      scan_.steps = rewriter_.op("Minimum"_op, {scan_.steps, bounds[i]});
    }
    std::vector<int> counters;
    for (int i = 0; i < loop_.output_count(); ++i) {
      if (is_counter(loop_, i)) {
        counters.push_back(i);
      } else if (!add_items(i, bounds)) {
        scan_.states.push_back({loop_.operand(i), scan_.body().argument(i),
                                scan_.body().results()[i], loop_.output(i)});
      }
    }
    if (!scan_.length) scan_.length = scan_.steps;

    scan_.step = scan_.body().add_argument(ir::Type::scalar(DType::kInt32));
    for (const int index : counters) {
      scan_.replace(scan_.body().argument(index), scan_.step);
      if (!loop_.output(index)->uses().empty())
        loop_.output(index)->replace_uses_with(taken().value);
    }

    // The lists' readers keep their own until the Scan has taken them, but must let go of the loop.
    for (ir::Node* reader : readers_) reader->set_operands({});
    scan_.commit();
    for (ir::Node* reader : readers_) reader->erase();
  }

 private:
  // The steps that are taken, where the bounds may be negative.
  ir::Operand taken() {
    if (!taken_) {
      taken_ = scalar_dim(scan_.steps.value).is_symbolic()
                   ? scan_.steps
                   : rewriter_.op("Maximum"_op, {scan_.steps, rewriter_.int_scalar(0)});
    }
    return taken_;
  }

  bool add_items(int index, const ir::Operands& bounds) {
    const std::optional<WrittenList> list = match_written_list(loop_, index, bounds);
    if (!list) return false;
    if (!list->last_only) {
      const ir::Operand length = list->length ? list->length : taken();
      if (scan_.length && !provably_same_scalar(scan_.length.value, length.value)) return false;
      scan_.length = length;
    }

    for (const ir::Use& use : loop_.output(index)->uses()) {
      ir::Value* output = use.node->output();
      if (use.node->is("TensorListStack"_op)) {
        scan_.items.push_back({list->item, list->item_shape, list->last_only, output});
      } else {
        // With its shape left dynamic, the item is refused when there is no step, as the read is.
        scan_.items.push_back({list->item, std::nullopt, true, output});
        take_only_row(*use.node);
      }
      readers_.push_back(use.node);
    }
    return true;
  }

  // The Scan's output, which will take the place of the read's, has one more axis.
  static void take_only_row(const ir::Node& read) {
    const ir::Builder builder(*read.next());
    ir::Node& row =
        builder.node("StridedSlice"_op,
                     {builder.constant(Tensor::zeros(read.output()->type().dtype, {1})),
                      builder.int_vector({0}), builder.int_vector({1}), builder.int_vector({1})},
                     {{"shrink_axis_mask", 1}});
    read.output()->replace_uses_with(row.output());
    row.set_operand("input"_in, read.output());
  }

  ir::Node& loop_;
  Rewriter& rewriter_;
  ScanLoop scan_;
  ir::Operand taken_;
  std::vector<ir::Node*> readers_;
};

}  // namespace

bool while_to_scan(ir::Node& loop, Rewriter& rewriter) {
  const std::vector<ir::Node*> tests = loop.region(0).nodes();
  ir::Operands bounds;
  if (!add_counter_bounds(loop, loop.region(0).results()[0].value, bounds) ||
      std::any_of(tests.begin(), tests.end(),
                  [](const ir::Node* node) { return node->purity() == ops::Purity::kEffect; })) {
    return false;
  }
  ScanMaker(loop, rewriter).make(step_bounds(bounds));
  return true;
}

}  // namespace fuseline::passes
