#include "ops/weights/weight_packer.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/block_cache.h"
#include "core/blocks.h"
#include "core/interruption.h"
#include "ops/weights/narrow_matrix.h"

namespace fuseline::ops {

std::vector<int> WeightPacker::lower(Op& op, const OperandTypes& in, std::string_view node,
                                     std::string_view op_name) {
  reader_ = {std::string(node), op_name};
  op.lower(in, *this);
  if (!reader_.constants.empty() || !reader_.adopted.empty())
    readers_.push_back(std::exchange(reader_, {}));
  return std::exchange(released_, {});
}

std::shared_ptr<const PackedConstant> WeightPacker::pack(const Tensor& constant,
                                                         const MatrixStack& stack,
                                                         kernels::WeightFormat format) {
  for (auto [at, end] = by_address_.equal_range(constant.bytes()); at != end; ++at) {
    const PackedConstant& known = *at->second;
    if (known.dtype == constant.dtype() && known.shape == constant.shape() &&
        known.stack == stack && known.format == format) {
      return reader_.constants.emplace_back(at->second);
    }
  }
  auto packed = std::make_shared<PackedConstant>(
      PackedConstant{constant.dtype(), constant.shape(), stack, nullptr, format});
  by_address_.emplace(constant.bytes(), packed);
  requests_.push_back({reader_.node, constant, packed});
  return reader_.constants.emplace_back(packed);
}

std::shared_ptr<const NarrowConstant> WeightPacker::narrow(const Tensor& constant,
                                                           const MatrixStack& stack,
                                                           const Ints& parts) {
  std::shared_ptr<NarrowConstant> narrowed;
  for (auto [at, end] = narrowed_.equal_range(constant.bytes()); at != end; ++at) {
    const NarrowConstant& known = *at->second;
    if (known.dtype == constant.dtype() && known.stack == stack && known.widths == parts) {
      narrowed = at->second;
    }
  }
  if (!narrowed) {
    narrowed = std::make_shared<NarrowConstant>(precision(), constant, stack, parts);
    narrowed_.emplace(constant.bytes(), narrowed);
    for (NarrowMatrix& matrix : narrowed->matrices) {
      for (NarrowMatrix::Part& part : matrix.parts()) part.weights = store_.share(part.weights);
    }
  }
  for (NarrowMatrix& matrix : narrowed->matrices) {
    for (const NarrowMatrix::Part& part : matrix.parts()) reader_.adopted.push_back(part.weights);
  }
  if (narrowed->reason) keep_wide(*narrowed->reason);
  return narrowed->matrices.empty() ? nullptr : narrowed;
}

void WeightPacker::adopt(kernels::SharedWeights& weights) {
  weights = store_.share(std::move(weights));
  reader_.adopted.push_back(weights);
}

void WeightPacker::record_table(const Tensor& source, DType format, std::int64_t bytes,
                                std::string reason) {
  if (!table_sources_.insert(source.bytes()).second) return;
  tables_.push_back({.name = reader_.node,
                     .op = std::string(reader_.op),
                     .is_table = true,
                     .format = format,
                     .count = source.size(),
                     .bytes = bytes,
                     .reason = std::move(reason)});
}

std::vector<ReadyWeights> WeightPacker::make_ready() && {
  // A smaller constant is packed in less time than it takes to map its pages.
  constexpr std::size_t kLeastBytes = 64 << 10;
  std::vector<ReadyWeights> ready;
  for (const Request& request : requests_) {
    if (request.source.byte_size() < kLeastBytes) continue;
    Interruption::poll_current();
    const PackedConstant& packed = *request.packed;
    const kernels::SharedWeights weights =
        PackedConstant::pack(request.source, packed.stack, packed.format);
    const std::span<const std::byte> bytes = weights->bytes();
    ready.push_back({request.source, packed.stack, packed.format,
                     Tensor::borrow(DType::kUInt8, {std::ssize(bytes)}, bytes.data(), weights)});
  }
  return ready;
}

void WeightPacker::take_ready(std::vector<ReadyWeights> ready) {
  for (ReadyWeights& each : ready) {
    for (auto [at, end] = by_address_.equal_range(each.source.bytes()); at != end; ++at) {
      PackedConstant& packed = *at->second;
      if (packed.dtype == each.source.dtype() && packed.shape == each.source.shape() &&
          packed.stack == each.stack && packed.format == each.format) {
        packed.weights = packed.weights_in(std::move(each.bytes));
        break;
      }
    }
  }
}

void WeightPacker::pack_requests() {
  // Freed sources go to the cache of blocks, where no call is likely to want them.
  constexpr std::size_t kMostBytesLeftCached = std::size_t{1} << 20U;
  std::size_t freed = 0;
  for (Request& request : requests_) {
    Interruption::poll_current();
    PackedConstant& packed = *request.packed;
    try {
      if (!packed.weights) {
        packed.weights =
            store_.share(PackedConstant::pack(request.source, packed.stack, packed.format));
      }
    } catch (const Error& error) {
      rethrow_at(error, request.node);
    }
    store_.replace(request.source, [packed = request.packed] { return packed->unpack(); });
    freed += std::exchange(request.source, {}).byte_size();
    if (freed > kMostBytesLeftCached) {
      BlockCache::clear();
      trim_heap();
      freed = 0;
    }
  }
}

LoweredWeights WeightPacker::finish(std::vector<ReadyWeights> ready) && {
  take_ready(std::move(ready));
  pack_requests();
  // Ops are lowered from the last to the first.
  LoweredWeights lowered{.report = {tables_.rbegin(), tables_.rend()}};
  std::set<const kernels::PackedWeights*> seen;
  for (Reader& reader : std::views::reverse(readers_)) {
    StoredWeights record{.name = reader.node, .op = std::string(reader.op)};
    for (const auto& constant : reader.constants) reader.adopted.push_back(constant->weights);
    for (const kernels::SharedWeights& weights : reader.adopted) {
      if (!seen.insert(weights.get()).second) continue;
      lowered.packed.push_back({reader.node, weights});
      const DType format = dtype_of(weights->format());
      if (size_of(format) < size_of(record.format)) record.format = format;
      record.count += weights->count() * weights->depth() * weights->columns();
      record.bytes += std::ssize(weights->bytes());
    }
    record.reason = std::move(reader.reason);
    if (precision() != Precision::kExact && record.format == DType::kFloat32 &&
        record.reason.empty()) {
      record.reason = "this op has no narrower form";
    }
    if (record.count > 0) lowered.report.push_back(std::move(record));
  }
  return lowered;
}

}  // namespace fuseline::ops
