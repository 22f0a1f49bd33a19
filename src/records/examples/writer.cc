#include "records/examples/writer.h"

#include <algorithm>
#include <protozero/types.hpp>
#include <protozero/varint.hpp>

#include "records/examples/field_numbers.h"

namespace fuseline::records {
namespace {

std::size_t framed(std::size_t size) { return 1 + protozero::length_of_varint(size) + size; }

// Writes into room whose size has been worked out, so that nothing is moved or checked.
class Pen {
 public:
  Pen(std::string& out, std::size_t size) {
    out.resize(out.size() + size);
    next_ = out.data() + out.size() - size;
  }

  void write_varint(std::uint64_t value) { next_ += protozero::write_varint(next_, value); }
  void write_raw(std::string_view bytes) { next_ = std::copy(bytes.begin(), bytes.end(), next_); }
  void begin_field(int field, std::size_t size) {
    write_varint(field << 3 | static_cast<int>(protozero::pbf_wire_type::length_delimited));
    write_varint(size);
  }
  void write_field(int field, std::string_view bytes) {
    begin_field(field, bytes.size());
    write_raw(bytes);
  }

 private:
  char* next_;
};

// A Feature message.
class Feature {
 public:
  explicit Feature(const FeatureValues& values) : values_(values) {
    if (const auto* integers = std::get_if<0>(&values)) {
      for (const std::int64_t value : *integers) packed_size_ += protozero::length_of_varint(value);
    } else if (const auto* floats = std::get_if<1>(&values)) {
      packed_size_ = floats->size_bytes();
    } else {
      for (const std::string_view text : std::get<2>(values)) list_size_ += framed(text.size());
    }
    if (packed_size_ > 0) list_size_ = framed(packed_size_);
  }

  std::size_t size() const { return framed(list_size_); }

  void write(Pen& pen, int field) const {
    constexpr int kLists[] = {kInt64List, kFloatList, kBytesList};
    pen.begin_field(field, size());
    pen.begin_field(kLists[values_.index()], list_size_);
    if (packed_size_ > 0) pen.begin_field(kItems, packed_size_);
    if (const auto* integers = std::get_if<0>(&values_)) {
      for (const std::int64_t value : *integers) pen.write_varint(value);
    } else if (const auto* floats = std::get_if<1>(&values_)) {
      pen.write_raw({reinterpret_cast<const char*>(floats->data()), packed_size_});
    } else {
      for (const std::string_view text : std::get<2>(values_)) pen.write_field(kItems, text);
    }
  }

 private:
  const FeatureValues& values_;
  std::size_t packed_size_ = 0;
  std::size_t list_size_ = 0;
};

// Makes room for an entry of a map, and writes all but its value.
Pen begin_entry(std::string& out, std::string_view name, std::size_t value_size) {
  const std::size_t size = framed(name.size()) + framed(value_size);
  Pen pen(out, framed(size));
  pen.begin_field(kItems, size);
  pen.write_field(kKey, name);
  return pen;
}

}  // namespace

void ExampleWriter::add_feature(std::string_view name, const FeatureValues& values) {
  const Feature feature(values);
  Pen pen = begin_entry(features_, name, feature.size());
  feature.write(pen, kValue);
}

void ExampleWriter::add_feature_without_kind(std::string_view name) {
  begin_entry(features_, name, 0).begin_field(kValue, 0);
}

void ExampleWriter::add_feature_list(std::string_view name, std::span<const FeatureValues> steps) {
  std::size_t size = 0;
  for (const FeatureValues& step : steps) size += framed(Feature(step).size());
  Pen pen = begin_entry(feature_lists_, name, size);
  pen.begin_field(kValue, size);
  for (const FeatureValues& step : steps) Feature(step).write(pen, kItems);
}

void ExampleWriter::finish(std::string& out) {
  Pen(out, framed(features_.size())).write_field(kFeatures, features_);
  if (!feature_lists_.empty())
    Pen(out, framed(feature_lists_.size())).write_field(kFeatureLists, feature_lists_);
  features_.clear();
  feature_lists_.clear();
}

}  // namespace fuseline::records
