#include "ops/parsing/record_reader.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/string_view.h>

#include <array>
#include <cstring>
#include <limits>
#include <numeric>

#include "ops/deadline_checker.h"
#include "ops/features/hashing.h"
#include "ops/parsing/wire.h"
#include "ops/strings/text.h"

namespace fuseline::ops {
namespace {

// Field numbers of tensorflow.Example and the messages in it. Each list, and each map of features,
// has the one field kItems.
constexpr int kItems = 1;
constexpr int kFeatures = 1;
constexpr int kFeatureLists = 2;
constexpr int kKey = 1;
constexpr int kValue = 2;
constexpr int kBytesList = 1;
constexpr int kFloatList = 2;
constexpr int kInt64List = 3;

[[noreturn]] void refuse_kind(WireReader feature, DType wanted) {
  DType found = DType::kInt64;
  if (feature.accept(kBytesList)) {
    found = DType::kString;
  } else if (feature.accept(kFloatList)) {
    found = DType::kFloat32;
  } else {
    feature.expect(kInt64List);
  }
  fail(ErrorCode::kInvalidArgument, "expected {} values, found {}", wanted, found);
}

// A Feature's list, which is empty if it has none.
[[gnu::always_inline]] inline WireReader list_of(std::string_view bytes, int kind, DType dtype) {
  WireReader feature(bytes);
  if (feature.accept(kind)) return feature.message();
  if (!feature.at_end()) refuse_kind(WireReader(bytes), dtype);
  return feature;
}

template <typename T>
std::string_view bytes_of(const T& element) {
  return {reinterpret_cast<const char*>(&element), sizeof(T)};
}

// Most features hold one short item: a string, or a packed run of numbers. Two tags and two lengths
// come before it, and one comparison checks all four.
constexpr std::size_t kSoleItemStart = 4;
[[gnu::always_inline]] inline bool has_sole_item(std::string_view feature, int kind) {
  const std::size_t size = feature.size() - kSoleItemStart;
  if (size > 125) return false;
  const std::array<std::uint8_t, kSoleItemStart> start{
      static_cast<std::uint8_t>(kind << 3 | WireReader::kDelimited),
      static_cast<std::uint8_t>(size + 2), kItems << 3 | WireReader::kDelimited,
      static_cast<std::uint8_t>(size)};
  return std::memcmp(feature.data(), start.data(), start.size()) == 0;
}

// A name's first bytes as one number, which compares with no call and no branch on the length.
// `readable` bytes may be read from the name's start.
using NameHead = std::uint64_t;
[[gnu::always_inline]] inline NameHead head_of(std::string_view name, std::size_t readable) {
  NameHead head = 0;
  if (readable < sizeof(head)) [[unlikely]] {
    name.copy(reinterpret_cast<char*>(&head), sizeof(head));
    return head;
  }
  std::memcpy(&head, name.data(), sizeof(head));
  return name.size() < sizeof(head) ? head & ((NameHead{1} << (8 * name.size())) - 1) : head;
}

template <typename Emit>
[[gnu::always_inline]] inline void read_strings(std::string_view feature, const Emit& emit) {
  if (has_sole_item(feature, kBytesList)) return emit(feature.substr(kSoleItemStart));
  for (WireReader list = list_of(feature, kBytesList, DType::kString); !list.at_end();) {
    list.expect(kItems);
    emit(list.string());
  }
}

// Calls emit(bytes, count) with the next `count` elements of a tensor. Like TensorFlow, it
// reads numbers as one packed run or as single items, whichever comes first.
template <typename Emit>
[[gnu::always_inline]] inline void read_values(std::string_view feature, DType dtype,
                                               const Emit& emit) {
  if (dtype == DType::kString) {
    read_strings(feature, [&](std::string_view text) { emit(bytes_of(text), 1); });
  } else if (dtype == DType::kFloat32) {
    if (feature.size() == kSoleItemStart + sizeof(float) && has_sole_item(feature, kFloatList)) {
      return emit({feature.data() + kSoleItemStart, sizeof(float)}, 1);
    }
    WireReader list = list_of(feature, kFloatList, dtype);
    if (list.accept(kItems)) {
      const std::size_t count = static_cast<std::uint32_t>(list.varint()) / sizeof(float);
      return emit(list.bytes(count * sizeof(float)), count);
    }
    while (!list.at_end()) {
      list.expect(kItems, WireReader::kFixed32);
      emit(list.bytes(sizeof(float)), 1);
    }
  } else {
    WireReader list = list_of(feature, kInt64List, dtype);
    const bool is_packed = list.accept(kItems);
    if (is_packed) list = list.message();
    while (!list.at_end()) {
      if (!is_packed) list.expect(kItems, WireReader::kVarint);
      emit(bytes_of(list.varint()), 1);
    }
  }
}

[[gnu::always_inline]] inline FeatureBytes counted(std::string_view feature, DType dtype) {
  std::uint32_t total = 0;
  read_values(feature, dtype,
              [&](std::string_view /*bytes*/, std::size_t count) { total += count; });
  return {feature.data(), static_cast<std::uint32_t>(feature.size()), total};
}

// Each row lies in another record, where no hardware prefetcher would look.
template <typename Visit>
void for_each_row(const FeatureColumn& column, const Visit& visit) {
  constexpr std::int64_t kRowsAhead = 4;
  for (std::int64_t row = 0; row < column.rows; ++row) {
    if (row + kRowsAhead < column.rows) __builtin_prefetch(column[row + kRowsAhead].data);
    visit(column[row].bytes());
  }
}

// Calls decode(feature), which writes at `out` and advances it, for each row. A row that is the
// very bytes of the one before, as a context's feature is, gets a copy of its values.
template <typename T, typename Decode>
void decode_rows(const FeatureColumn& column, std::size_t value_size, T*& out,
                 const Decode& decode) {
  if (column.rows < 2 || !column[0].is_present() || column[0].data != column[1].data) {
    return for_each_row(column, decode);
  }
  for (std::int64_t row = 0; row < column.rows; ++row) {
    if (row > 0 && column[row].data == column[row - 1].data &&
        column[row].size == column[row - 1].size) {
      const std::size_t size = column[row].count * value_size;
      out = std::copy_n(out - size, size, out);
    } else {
      decode(column[row].bytes());
    }
  }
}

template <typename Visit>
void for_each_step(std::string_view feature_list, DType dtype, const Visit& visit) {
  for (WireReader list(feature_list); !list.at_end();) {
    list.expect(kItems);
    visit(counted(list.message().rest(), dtype));
  }
}

}  // namespace

struct RecordReader::Names {
  // The features, and then the feature lists.
  std::array<absl::flat_hash_map<absl::string_view, int>, 2> positions;
  std::vector<NameHead> heads;  // By position.
};

// Reads one record after another. Records from one writer tend to list their features in one
// order, so it tries the name that followed last time before it hashes.
class RecordReader::Scanner {
 public:
  Scanner(const RecordReader& reader, bool is_batch)
      : reader_(reader),
        is_batch_(is_batch),
        features_(reader.schema_.features),
        successors_(features_.size() + 1) {
    std::iota(successors_.begin(), successors_.end(), 0);
  }

  void scan(std::string_view bytes, FeatureBytes* found) {
    FL_CHECK(bytes.size() <= std::numeric_limits<std::int32_t>::max(),
             "expected a record of under 2 GiB, found {} bytes", bytes.size());
    const bool has_context = !context_.empty() && bytes.starts_with(context_);
    if (has_context) {
      std::ranges::copy(in_context_, found);
    } else {
      std::fill_n(found, features_.size(), FeatureBytes{});
    }
    previous_ = kStart;
    for (WireReader record(bytes.substr(has_context ? context_.size() : 0)); !record.at_end();) {
      const bool is_first = record.rest().size() == bytes.size();
      if (record.accept(kFeatures)) {
        scan_map(record.message(), false, found);
        if (is_first && !record.at_end()) {
          context_ = bytes.substr(0, bytes.size() - record.rest().size());
          in_context_.assign(found, found + features_.size());
        }
      } else if (reader_.schema_.is_sequence && record.accept(kFeatureLists)) {
        scan_map(record.message(), true, found);
      } else {
        record.skip_field();
      }
    }
    // Only now is it known which of a repeated name counts: the last.
    for (std::size_t i = 0; i < features_.size(); ++i) {
      if (!found[i].is_present() || found[i].count > 0) continue;
      current_ = &features_[i];
      if (current_->is_list) {
        for_each_step(found[i].bytes(), current_->dtype, [&](FeatureBytes) { ++found[i].count; });
      } else {
        found[i] = counted(found[i].bytes(), current_->dtype);
        if (has_context && in_context_[i].data == found[i].data) in_context_[i] = found[i];
      }
    }
    current_ = nullptr;
  }

  // Where a scan failed.
  std::string place(std::int64_t row) const {
    if (current_ == nullptr) return fmt::format("record {}", row);
    return fmt::format("feature '{}' of record {}", current_->name, row);
  }

 private:
  static constexpr int kStart = -1;
  static constexpr int kUnwanted = -1;

  void scan_map(WireReader map, bool of_lists, FeatureBytes* found) {
    while (!map.at_end()) {
      map.expect(kItems);
      WireReader entry = map.message();
      std::string_view name;
      std::string_view value = entry.rest().substr(0, 0);
      for (int field = 0; field < 2; ++field) {
        if (entry.accept(kKey)) {
          name = entry.string();
        } else {
          entry.expect(kValue);
          value = entry.string();
        }
      }
      if (!entry.at_end()) WireReader::refuse();

      const std::size_t readable = name.empty() ? 0 : entry.rest().data() - name.data();
      const int position = position_of(name, head_of(name, readable), of_lists);
      if (position == kUnwanted || (value.empty() && takes_blank_as_absent(features_[position]))) {
        continue;
      }
      found[position] = {value.data(), static_cast<std::uint32_t>(value.size())};
    }
  }

  // A Feature with no list at all. TensorFlow's parsers differ on whether it counts.
  bool takes_blank_as_absent(const FeatureRequest& feature) const {
    return !reader_.schema_.is_sequence &&
           (!is_batch_ || feature.default_operand != FeatureRequest::kNone);
  }

  bool is_at(int position, std::string_view name, NameHead head, bool is_list) const {
    if (position == features_.size() || reader_.names_->heads[position] != head) return false;
    const FeatureRequest& feature = features_[position];
    return feature.is_list == is_list && feature.name.size() == name.size() &&
           (name.size() <= sizeof(head) || feature.name == name);
  }

  [[gnu::always_inline]] int position_of(std::string_view name, NameHead head, bool is_list) {
    int& guess = successors_[previous_ + 1];
    if (!is_at(guess, name, head, is_list)) {
      const auto& positions = reader_.names_->positions[is_list ? 1 : 0];
      const auto known = positions.find(absl::string_view(name.data(), name.size()));
      if (known == positions.end()) return kUnwanted;
      guess = known->second;
    }
    return previous_ = guess;
  }

  const RecordReader& reader_;
  bool is_batch_;
  std::span<const FeatureRequest> features_;
  std::vector<int> successors_;
  int previous_ = kStart;
  const FeatureRequest* current_ = nullptr;
  // A request's context is a message in front of each record. It is read where it first stands.
  std::string_view context_;
  std::vector<FeatureBytes> in_context_;
};

RecordReader::RecordReader(RecordSchema schema)
    : schema_(std::move(schema)), names_(std::make_unique<Names>()) {
  for (std::size_t i = 0; i < schema_.features.size(); ++i) {
    const FeatureRequest& feature = schema_.features[i];
    names_->heads.push_back(head_of(feature.name, feature.name.size()));
    FL_CHECK(names_->positions[feature.is_list ? 1 : 0].emplace(feature.name, i).second,
             "the feature {} is requested twice", quoted(feature.name));
  }
}

RecordReader::~RecordReader() = default;

void RecordReader::locate(const Context& context, const Tensor& records, std::int64_t begin,
                          std::int64_t end, FeatureBytes* found) const {
  Scanner scanner(*this, records.rank() > 0);
  DeadlineChecker deadline(context);
  for (std::int64_t row = begin; row < end; ++row) {
    const std::string_view record = records.data<std::string_view>()[row];
    deadline.step(record.size());
    try {
      try {
        scanner.scan(record, found + row * schema_.features.size());
      } catch (const protozero::exception&) {
        WireReader::refuse();
      }
    } catch (const Error& error) {
      rethrow_at(error, scanner.place(row));
    }
  }
}

void decode_values(const FeatureColumn& column, DType dtype, std::byte* out) {
  decode_rows(column, size_of(dtype), out, [&](std::string_view feature) {
    read_values(feature, dtype, [&](std::string_view bytes, std::size_t /*count*/) {
      std::memcpy(out, bytes.data(), bytes.size());
      out += bytes.size();
    });
  });
}

// Flattened: most rows have so few strings that a call for each row shows in the profile.
[[gnu::flatten]] void decode_hashes(const Context& context, const FeatureColumn& column,
                                    const Buckets& buckets, std::int64_t* out) {
  DeadlineChecker deadline(context);
  decode_rows(column, 1, out, [&](std::string_view feature) {
    deadline.step(feature.size());
    read_strings(feature, [&](std::string_view text) { *out++ = buckets.of(fingerprint(text)); });
  });
}

void append_steps(const FeatureBytes& list, DType dtype, std::vector<FeatureBytes>& steps) {
  for_each_step(list.bytes(), dtype, [&](FeatureBytes step) { steps.push_back(step); });
}

}  // namespace fuseline::ops
