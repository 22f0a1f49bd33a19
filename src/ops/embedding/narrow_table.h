#pragma once

#include <optional>
#include <string>

#include "core/weight_arena.h"
#include "fuseline/precision.h"
#include "kernels/narrow_rows.h"
#include "ops/op.h"

// Widen(codes, [scales]) is a float32 table that is held in fewer bits. Compiled files store the
// first two forms, so those never change.
//
//   codes                  scales                           element
//   float16[rows, ...]     none                             the code
//   int8[rows, ...]        bfloat16[rows, 2]: offset, step  code * step + offset
//   int8[rows, ...]        float32[rows], as Keras has      code / scale
//
// The op seldom runs. Lookups and searches take its operands, under the attribute `storage`.
namespace fuseline::ops {

struct NarrowTable {
  Tensor codes;
  Tensor scales{};

  // A table for which why_table_stays_wide() has no reason.
  static NarrowTable of(const Tensor& table, Precision precision, WeightArena& arena);

  Tensor widened(const Context& context) const;
};

// Refuses tensors that are none of the forms above. `scales` may be null.
kernels::NarrowRows narrow_rows(const Tensor& codes, const Tensor* scales);

Precision read_storage(AttrReader& attrs, const std::string& name = "storage");

// Whether the float32 values are finite, and small enough for this precision.
bool is_in_range(const Tensor& values, Precision precision);

// Judged by its dtype and shape alone.
std::optional<std::string> why_table_gains_nothing(const Tensor& table);
// Why a table would gain nothing at this precision, which is not kExact, or would lose too much.
std::optional<std::string> why_table_stays_wide(const Tensor& table, Precision precision);

// For Op::lower(): lists a constant table of floats, or of codes, among the model's weights.
void report_table(const Type& table, Precision storage, WeightPacker& packer);

}  // namespace fuseline::ops
