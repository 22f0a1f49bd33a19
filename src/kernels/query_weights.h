#pragma once

#include "kernels/packed_weights.h"

namespace fuseline::kernels {

// k A + (q * k) B is k (A + diag(q) B). So the keys of one query need only one product, with
// weights that are made for that query.
class QueryWeights {
 public:
  // A and B, which must outlive this. B has A's columns, and stands beside its first rows.
  QueryWeights(const PackedWeights& for_keys, const PackedWeights& for_products);

  // The query is as long as B is deep. The result lasts until the next call.
  const PackedWeights& for_query(const float* query);

 private:
  const PackedWeights& for_keys_;
  const PackedWeights& for_products_;
  Tensor bytes_;
  PackedWeights combined_;
};

}  // namespace fuseline::kernels
