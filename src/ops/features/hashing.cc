#include "ops/features/hashing.h"

#include <highwayhash/c_bindings.h>

#include <cstring>

#include "ops/array/strided_copy.h"
#include "ops/axis_map.h"
#include "ops/registry.h"
#include "ops/strings/text.h"

namespace fuseline::ops {
namespace {

// MurmurHash64A, with TensorFlow's seed.
std::uint64_t murmur_hash(std::string_view text) {
  std::uint64_t hash = 0xDECAFCAFFE ^ (text.size() * kMurmurMultiplier);
  while (!text.empty()) {
    std::uint64_t word = 0;
    const std::size_t taken = text.copy(reinterpret_cast<char*>(&word), sizeof(word));
    if (taken == sizeof(word)) word = fold_high_bits(word * kMurmurMultiplier) * kMurmurMultiplier;
    hash = (hash ^ word) * kMurmurMultiplier;
    text.remove_prefix(taken);
  }
  return fold_high_bits(fold_high_bits(hash) * kMurmurMultiplier);
}

enum class Hash : std::uint8_t { kFarm, kMurmur, kSalted };

class StringToHashBucket final : public Op {
 public:
  StringToHashBucket(AttrReader& attrs, Hash hash)
      : hash_(hash), buckets_(attrs.get<std::int64_t>("num_buckets")) {
    if (hash != Hash::kSalted) return;
    const Ints key = attrs.get<Ints>("key");
    FL_CHECK(key.size() == salt_.size(), "expected a key of 2 integers, found {}", key.size());
    std::copy(key.begin(), key.end(), salt_.begin());
  }

  Types infer(const OperandTypes& in) const override {
    Type ids(DType::kInt64, in[0].shape);
    ids.range = buckets_.range();
    return {ids};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(0), Out());
  }

  void run(Call& call) const override {
    map_strings(call, [&](std::string_view text) {
      if (hash_ == Hash::kFarm) return buckets_.of(fingerprint(text));
      return buckets_.of(hash_ == Hash::kMurmur ? murmur_hash(text) : salted_hash(salt_, text));
    });
  }

 private:
  Hash hash_;
  Buckets buckets_;
  Salt salt_{};
};

// Eight bytes for each row of the data.
class Fingerprint final : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    return {Type(DType::kUInt8, Dims{in[0].dim(0), kBytes})};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep(In(0), 0, Out(), 0);
  }

  void run(Call& call) const override {
    const Tensor& data = call[0];
    const std::string_view method = scalar_string(call[1], "method");
    FL_CHECK(method == "farmhash64", "expected the method 'farmhash64', found {}", quoted(method));
    expect_min_rank(data, 1, "data");
    element_bytes(data);  // Refuses lists and tables.
    const std::int64_t rows = data.dim(0);
    const std::int64_t width = data.shape().element_count(1, data.rank());
    std::byte* out = call.allocate(0, DType::kUInt8, {rows, kBytes}).mutable_bytes();
    DeadlineChecker deadline(call.context());
    for (std::int64_t row = 0; row < rows; ++row) {
      const std::uint64_t hash = of_row(data.view(row * width, {width}), deadline);
      std::memcpy(out + row * kBytes, &hash, kBytes);
    }
  }

 private:
  static constexpr std::int64_t kBytes = sizeof(std::uint64_t);

  static std::uint64_t of_bytes(const void* bytes, std::size_t size) {
    return fingerprint({static_cast<const char*>(bytes), size});
  }

  static std::uint64_t of_row(const Tensor& row, DeadlineChecker& deadline) {
    if (row.dtype() != DType::kString) return of_bytes(row.bytes(), row.byte_size());
    std::vector<std::uint64_t> hashes;
    for (const std::string_view text : row.data<std::string_view>()) {
      deadline.step(text.size());
      hashes.push_back(fingerprint(text));
    }
    if (hashes.size() == 1) return hashes[0];
    return of_bytes(hashes.data(), hashes.size() * kBytes);
  }
};

const OpFamily kHashingFamily{
    "features",
    {define<StringToHashBucket, Hash::kFarm>("StringToHashBucketFast"_op, {.operands = {"input"}}),
     define<StringToHashBucket, Hash::kMurmur>("StringToHashBucket"_op,
                                               {.operands = {"string_tensor"}}),
     define<StringToHashBucket, Hash::kSalted>("StringToHashBucketStrong"_op,
                                               {.operands = {"input"}}),
     define<Fingerprint>("Fingerprint"_op, {.operands = {"data", "method"}})}};

}  // namespace

std::uint64_t salted_hash(const Salt& salt, std::string_view text) {
  return SipHashC(salt.data(), text.data(), text.size());
}

}  // namespace fuseline::ops
