#include "ops/lists/list_types.h"
#include "passes/loops/loop_rules.h"
#include "passes/loops/scan_loop.h"
#include "passes/loops/trip_count.h"
#include "passes/match/indices.h"
#include "passes/simplify/uniform.h"

namespace fuseline::passes {
namespace {

// The list that `list` is, but for writes that keep its length.
const ir::Value* before_writes(const ir::Value* list) {
  while (const ir::Node* node = list->node()) {
    if (node->is_any({"TensorListSetItem"_op, "TensorListScatterIntoExistingList"_op}) &&
        !node->attrs().get<bool>("resize_if_index_out_of_bounds")) {
      list = node->operand("input_handle"_in).value;
    } else if (node->is("While"_op) &&
               before_writes(node->region(1).results()[list->index()].value) ==
                   node->region(1).argument(list->index())) {
      list = node->operand(list->index()).value;
    } else {
      break;
    }
  }
  return list;
}

// Null if it is not known. A list's type lacks its length when the rank of its items is open.
ir::Operand reserved_length(const ir::Value* list) {
  const ir::Node* reserve = before_writes(list)->made_by("TensorListReserve"_op);
  const bool is_scalar = reserve != nullptr &&
                         reserve->operand("num_elements"_in)->type().rank() == 0 &&
                         reserve->operand("num_elements"_in)->type().dtype == DType::kInt32;
  return is_scalar ? reserve->operand("num_elements"_in) : ir::Operand();
}

bool is_length_of(const ir::Value* scalar, ir::Operand list) {
  const ir::Node* length = scalar->made_by("TensorListLength"_op);
  return (length != nullptr && length->operand("input_handle"_in) == list) ||
         reserved_length(list.value).value == scalar;
}

bool forward_list_length(ir::Node& length) {
  const ir::Operand reserved = reserved_length(length.operand("input_handle"_in).value);
  if (!reserved) return false;
  Rewriter::replace(length.output(), reserved);
  return true;
}

bool gather_to_stack(ir::Node& gather) {
  const ir::Operand list = gather.operand("input_handle"_in);
  const ir::Value* limit = range_limit(*gather.operand("indices"_in).value).value;
  const ir::Operand reserved = reserved_length(list.value);
  const ir::Dim length = reserved ? scalar_dim(reserved.value) : ops::list_length(list->type());
  if (!(limit != nullptr && is_length_of(limit, list)) &&
      !counts_up_to(gather.operand("indices"_in).value, length)) {
    return false;
  }
  Rewriter::replace(
      gather.output(),
      ir::Builder(gather).op("TensorListStack"_op, {list, gather.operand("element_shape"_in)},
                             gather.attrs()));
  return true;
}

// Whatever takes a sequence out of its loop checks the width of its rows, but no other size.
ir::Operand with_checked_rows(ir::Node& from_tensor, const PartialShape& row_shape) {
  const ir::Operand whole = from_tensor.input();
  if (!row_shape || row_shape->empty() || !whole->type().shape) return whole;
  ops::Ints sizes = *row_shape;
  sizes.insert(sizes.begin(), -1);
  if (!whole->type().dim(-1).is_known()) sizes.back() = -1;
  if (simplify::surely_has_shape(whole->type(), sizes)) return whole;
  return {ir::Builder(from_tensor).op("EnsureShape"_op, {whole}, {{"shape", PartialShape(sizes)}}),
          whole.name};
}

}  // namespace

bool scatter_to_from_tensor(ir::Node& scatter, Rewriter& rewriter) {
  const ir::Node* reserve = scatter.operand("input_handle"_in)->made_by("TensorListReserve"_op);
  const ir::Operand rows = scatter.operand("tensor"_in);
  const ir::Dim count = rows->type().dim(0);
  if (reserve == nullptr || reserve->attrs().get<DType>("element_dtype") != rows->type().dtype ||
      !provably_equal(scalar_dim(reserve->operand("num_elements"_in).value), count) ||
      !counts_up_to(scatter.operand("indices"_in).value, count)) {
    return false;
  }
  Rewriter::replace(scatter.output(), rewriter.op("TensorListFromTensor"_op,
                                                  {rows, reserve->operand("element_shape"_in)}));
  return true;
}

bool respell_list_readers(ir::Node& loop, Rewriter& /*rewriter*/) {
  for (const ir::Value* output : loop.outputs()) {
    for (const ir::Use& use : output->uses()) {
      if ((use.node->is("TensorListLength"_op) && forward_list_length(*use.node)) ||
          (use.node->is("TensorListGather"_op) && gather_to_stack(*use.node))) {
        return true;
      }
    }
  }
  return false;
}

bool slice_list_reads(ir::Node& scan, Rewriter& /*rewriter*/) {
  ScanLoop loop(scan);
  bool changed = false;
  for (const ir::Node* read : loop.body().nodes()) {
    if (!read->is("TensorListGetItem"_op) || read->operand("index"_in).value != loop.step) continue;
    ir::Node* list = read->operand("input_handle"_in)->made_by("TensorListFromTensor"_op);
    if (list == nullptr || !loop.is_invariant(list->output()) ||
        list->input()->type().dtype != read->output()->type().dtype) {
      continue;
    }
    if (const auto shape =
            merged_item_shape(list->operand("element_shape"_in).value, std::nullopt)) {
      loop.replace(read->output(), loop.add_sequence(with_checked_rows(*list, *shape), *shape));
      changed = true;
    }
  }
  if (changed) loop.commit();
  return changed;
}

}  // namespace fuseline::passes
