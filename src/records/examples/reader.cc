#include "records/examples/reader.h"

#include <protozero/pbf_reader.hpp>

#include "base/list_formats.h"
#include "records/examples/field_numbers.h"

namespace fuseline::records {
namespace {

using protozero::pbf_reader;
using Wire = protozero::pbf_wire_type;

pbf_reader reader_of(std::string_view bytes) { return {bytes.data(), bytes.size()}; }

std::string_view bytes_of(pbf_reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

// Skips to the next field that is a message or bytes.
bool next_delimited(pbf_reader& reader) {
  while (reader.next()) {
    if (reader.wire_type() == Wire::length_delimited) return true;
    reader.skip();
  }
  return false;
}

Tensor list_of(int kind, pbf_reader list) {
  std::vector<std::string_view> strings;
  std::vector<float> floats;
  std::vector<std::int64_t> integers;
  while (list.next(kItems)) {
    const Wire wire = list.wire_type();
    if (kind == kBytesList && wire == Wire::length_delimited) {
      strings.push_back(bytes_of(list));
    } else if (kind == kFloatList && wire == Wire::length_delimited) {
      for (const float value : list.get_packed_float()) floats.push_back(value);
    } else if (kind == kFloatList && wire == Wire::fixed32) {
      floats.push_back(list.get_float());
    } else if (kind == kInt64List && wire == Wire::length_delimited) {
      for (const std::int64_t value : list.get_packed_int64()) integers.push_back(value);
    } else if (kind == kInt64List && wire == Wire::varint) {
      integers.push_back(list.get_int64());
    } else {
      list.skip();
    }
  }
  if (kind == kBytesList) return Tensor::vector<std::string_view>(strings);
  return kind == kFloatList ? Tensor::vector<float>(floats)
                            : Tensor::vector<std::int64_t>(integers);
}

void add_features(std::string_view record, bool with_values, std::vector<NamedFeature>& features) {
  for (pbf_reader example = reader_of(record); next_delimited(example);) {
    const bool has_values = with_values && example.tag() == kFeatures;
    for (pbf_reader map = example.get_message(); next_delimited(map);) {
      NamedFeature& feature = features.emplace_back();
      for (pbf_reader entry = map.get_message(); next_delimited(entry);) {
        const bool is_name = entry.tag() == kKey;
        const std::string_view bytes = bytes_of(entry);
        if (is_name || has_values) (is_name ? feature.name : feature.message) = bytes;
      }
    }
  }
}

void add_inner_features(const NamedFeature& outer, std::vector<NamedFeature>& features) {
  const bool is_context = outer.name == kContextFeature;
  if (!is_context && outer.name != kDocumentsFeature) return;
  for (pbf_reader feature = reader_of(outer.message);
       feature.next(kBytesList, Wire::length_delimited);) {
    for (pbf_reader list = feature.get_message(); next_delimited(list);)
      add_features(bytes_of(list), is_context, features);
  }
}

}  // namespace

std::vector<NamedFeature> features_in(std::string_view record, RecordFormat format) {
  std::vector<NamedFeature> features;
  try {
    if (format == RecordFormat::kExampleListWithContext) {
      for (pbf_reader list = reader_of(record); next_delimited(list);) {
        const bool is_context = list.tag() == kContextField;
        add_features(bytes_of(list), is_context, features);
      }
    } else if (format == RecordFormat::kExampleInExample) {
      for (const NamedFeature& outer : features_in(record, RecordFormat::kExample))
        add_inner_features(outer, features);
    } else {
      add_features(record, true, features);
    }
  } catch (const protozero::exception&) {
    return {};
  }
  return features;
}

Tensor values_of(const NamedFeature& feature) {
  try {
    pbf_reader reader = reader_of(feature.message);
    if (!next_delimited(reader)) return {};
    const int kind = static_cast<int>(reader.tag());
    return list_of(kind, reader.get_message());
  } catch (const protozero::exception&) {
    return {};
  }
}

}  // namespace fuseline::records
