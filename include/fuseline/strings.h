#pragma once

#include <cstdint>
#include <string_view>

#include "fuseline/value.h"

// Functions of strings. All but join() and split() work element by element, also on ragged tensors.
namespace fuseline::strings {

// The hash is TensorFlow's, so the buckets are those of its feature columns and of Keras's Hashing.
Value to_hash_bucket_fast(const Value& input, std::int64_t num_buckets, std::string_view name = {});
// ASCII letters only, unless `encoding` is "utf-8".
Value lower(const Value& input, std::string_view encoding = {}, std::string_view name = {});
Value strip(const Value& input, std::string_view name = {});
// `unit` may also be "UTF8_CHAR".
Value length(const Value& input, std::string_view unit = "BYTE", std::string_view name = {});
// `pattern` is in RE2's syntax.
Value regex_replace(const Value& input, std::string_view pattern, std::string_view rewrite,
                    bool replace_global = true, std::string_view name = {});
Value to_number(const Value& input, DType out_type = DType::kFloat32, std::string_view name = {});
Value as_string(const Value& input, int precision = -1, std::string_view name = {});

// Joins a list of tensors, element by element.
Value join(const Value& inputs, std::string_view separator = {}, std::string_view name = {});
// The pieces of a string, or a ragged row of them for each in a vector. By default it cuts at runs
// of white space.
Value split(const Value& input, const Value& sep = {}, std::int64_t maxsplit = -1,
            std::string_view name = {});

}  // namespace fuseline::strings
