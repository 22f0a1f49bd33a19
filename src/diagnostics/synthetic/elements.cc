#include "diagnostics/synthetic/elements.h"

#include <algorithm>
#include <cmath>

#include "base/list_formats.h"
#include "core/check.h"
#include "core/tensor_values.h"
#include "records/examples/lists.h"
#include "records/examples/writer.h"

namespace fuseline::diagnostics {
namespace {

// An integer of unknown meaning may be a quantity, so it stays small. Hashed ones reach every
// bucket.
constexpr std::int64_t kQuantities = 10;
constexpr std::int64_t kHashedIds = 1'000'000;

std::int64_t count_of_values(DType dtype) {
  return size_of(dtype) < 4 ? std::int64_t{1} << (8 * size_of(dtype) - 1) : INT32_MAX;
}

bool has_numeric_vocabulary(const InputHints& hints) {
  return is_integer(hints.vocabulary.dtype());
}

std::string quoted(std::string_view text) {
  std::string field = "\"";
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

}  // namespace

std::uint64_t Random::bits() {
  std::uint64_t mixed = state_ += 0x9E3779B97F4A7C15U;
  mixed = (mixed ^ (mixed >> 30U)) * 0xBF58476D1CE4E5B9U;
  mixed = (mixed ^ (mixed >> 27U)) * 0x94D049BB133111EBU;
  return mixed ^ (mixed >> 31U);
}

double Random::between(double least, double most) {
  return least + (most - least) * std::ldexp(static_cast<double>(bits() >> 11U), -53);
}

std::int64_t Elements::pick(const InputHints& hints) {
  if (!is_tame_ && random_.one_in(16)) return -1;
  return random_.below(hints.vocabulary.size());
}

std::int64_t Elements::integer(const InputHints& hints, DType dtype) {
  if (dtype == DType::kBool) return random_.below(2);
  if (has_numeric_vocabulary(hints)) {
    if (const std::int64_t at = pick(hints); at >= 0) return to_int(hints.vocabulary.view(at, {}));
  }
  if (!hints.id_limit && !hints.boundaries.empty()) return std::llround(real(hints));
  const std::int64_t limit = hints.id_limit.value_or(hints.is_hashed ? kHashedIds : kQuantities);
  return random_.below(std::min(limit, is_tame_ ? 2 : count_of_values(dtype)));
}

double Elements::real(const InputHints& hints) {
  if (hints.id_limit || has_numeric_vocabulary(hints)) return static_cast<double>(integer(hints));
  const std::vector<float>& edges = hints.boundaries;
  if (!edges.empty()) {
    // Each bucket is as likely, however uneven they are.
    const auto count = static_cast<std::int64_t>(edges.size());
    const std::int64_t bucket = random_.below(count + 1);
    const double value = random_.between(bucket > 0 ? edges[bucket - 1] : edges.front() - 1,
                                         bucket < count ? edges[bucket] : edges.back() + 1);
    if (std::isfinite(value)) return hints.is_positive ? std::abs(value) : value;
  }
  // An entry's float is most likely a weight.
  return random_.between(hints.is_positive || hints.per_entry || is_tame_ ? 0.05 : -1, 1);
}

std::string Elements::word(const InputHints& hints) {
  if (is_integer(hints.spelled)) return std::to_string(integer(hints, hints.spelled));
  if (is_floating(hints.spelled)) return fmt::format("{:.6g}", real(hints));
  if (hints.vocabulary.dtype() == DType::kString) {
    const std::int64_t at = pick(hints);
    if (at >= 0) return std::string(hints.vocabulary.data<std::string_view>()[at]);
  }
  if (hints.separator == "") return {static_cast<char>('a' + random_.below(26))};
  return fmt::format("w{}", random_.below(kHashedIds));
}

std::string Elements::text(const InputHints& hints, std::int64_t words) {
  if (!hints.separator) return word(hints);
  std::string text;
  for (std::int64_t i = 0; i < words; ++i) text += (i > 0 ? *hints.separator : "") + word(hints);
  return text;
}

std::string Elements::csv_line(const InputHints& hints, std::int64_t words) {
  const std::string delimiter = hints.separator.value_or(",");
  std::string line;
  for (const FieldHints& field : hints.fields) {
    if (&field != &hints.fields.front()) line += delimiter;
    if (field.dtype == DType::kString) {
      const std::string cell = text(field.hints, std::max<std::int64_t>(words, 1));
      line += cell.find_first_of(delimiter + "\"\r\n") == std::string::npos ? cell : quoted(cell);
    } else if (is_integer(field.dtype)) {
      line += std::to_string(integer(field.hints, field.dtype));
    } else {
      line += fmt::format("{:.6g}", real(field.hints));
    }
  }
  return line;
}

// The values of one feature or step, in whichever member its dtype uses.
struct Elements::Feature {
  records::FeatureValues values(DType dtype) {
    if (dtype == DType::kInt64) return integers;
    if (dtype == DType::kFloat32) return reals;
    views.assign(texts.begin(), texts.end());
    return views;
  }

  std::vector<std::int64_t> integers;
  std::vector<float> reals;
  std::vector<std::string> texts;
  std::vector<std::string_view> views;
};

Elements::Feature Elements::feature(const FieldHints& field, std::int64_t items,
                                    std::int64_t words) {
  Feature feature;
  for (std::int64_t i = (field.is_repeated ? items : 1) * field.item_size; i > 0; --i) {
    if (field.dtype == DType::kInt64) {
      feature.integers.push_back(integer(field.hints));
    } else if (field.dtype == DType::kFloat32) {
      feature.reals.push_back(static_cast<float>(real(field.hints)));
    } else {
      feature.texts.push_back(text(field.hints, words));
    }
  }
  return feature;
}

std::string Elements::list(const InputHints& hints, std::int64_t items, std::int64_t documents) {
  const auto example_of = [&](bool is_document, std::int64_t count) {
    records::ExampleWriter writer;
    for (const FieldHints& field : hints.fields) {
      if (field.is_list == is_document)
        writer.add_feature(field.name, feature(field, count, count).values(field.dtype));
    }
    std::string record;
    writer.finish(record);
    return record;
  };
  std::vector<std::string> examples(documents);
  for (std::int64_t i = 0; i < documents; ++i)
    examples[i] = example_of(true, 1 + i % std::clamp<std::int64_t>(items, 1, 3));
  std::string record;
  records::append_list(hints.record, example_of(false, items),
                       std::vector<std::string_view>(examples.begin(), examples.end()), record);
  return record;
}

std::string Elements::example(const InputHints& hints, std::int64_t items, std::int64_t steps) {
  if (hints.fields.empty()) return "";
  if (holds_documents(hints.record)) return list(hints, items, steps);
  records::ExampleWriter writer;
  for (const FieldHints& field : hints.fields) {
    if (!field.is_list) {
      if (field.is_repeated && items == 0) continue;
      writer.add_feature(field.name, feature(field, items, steps).values(field.dtype));
      continue;
    }
    std::vector<Feature> list(steps);
    std::vector<records::FeatureValues> values;
    for (std::int64_t step = 0; step < steps; ++step) {
      // Lists agree in the size of each step, as ids and their weights must.
      list[step] = feature(field, 1 + step % std::clamp<std::int64_t>(items, 1, 3), steps);
      values.push_back(list[step].values(field.dtype));
    }
    writer.add_feature_list(field.name, values);
  }
  std::string record;
  writer.finish(record);
  return record;
}

}  // namespace fuseline::diagnostics
