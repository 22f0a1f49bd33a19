#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "fuseline/tensor.h"

namespace fuseline::kernels {
class PackedWeights;
}

namespace fuseline::ops {

// A constant that a front end keeps for the signatures that it may yet be asked for. Once it has
// been packed or narrowed, that form is kept in its place.
class StoredConstant {
 public:
  explicit StoredConstant(Tensor constant);

  // Makes it again, unless some graph or plan still has its elements.
  Tensor get();

 private:
  friend class WeightStore;

  std::mutex mutex_;
  DType dtype_;
  Shape shape_;
  std::shared_ptr<const Tensor> held_;  // Until it is replaced.
  std::weak_ptr<const Tensor> lent_;
  std::function<Tensor()> remake_;
};

// Sees to it that the signatures of one load have each weight in memory once. It owns none of them.
// Safe to use from several threads.
class WeightStore {
 public:
  // For front ends.
  std::shared_ptr<StoredConstant> keep(Tensor constant);

  // For lowering. Equal weights that are in use already, or else these. Contents decide, so that
  // weights are shared even if each signature's passes made them anew.
  std::shared_ptr<const kernels::PackedWeights> share(
      std::shared_ptr<const kernels::PackedWeights> weights);
  // If `source` is all of a stored constant, that lets go of its elements.
  void replace(const Tensor& source, const std::function<Tensor()>& remake);

 private:
  std::mutex mutex_;
  std::unordered_multimap<const std::byte*, std::weak_ptr<StoredConstant>> by_address_;
  std::unordered_multimap<std::size_t, std::weak_ptr<const kernels::PackedWeights>> by_hash_;
};

}  // namespace fuseline::ops
