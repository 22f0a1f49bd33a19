#pragma once

#include <string_view>

// The ops of TensorFlow Recommenders Addons. Most are TensorFlow's own under other names.
namespace fuseline::importer {

// For one on a Cuckoo or an HKV hash table, what it does, such as "Find". Otherwise empty.
std::string_view addons_table_action(std::string_view op);

// The op of TensorFlow that does the same, or else `op` itself.
std::string_view standard_op(std::string_view op);

}  // namespace fuseline::importer
