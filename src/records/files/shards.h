#pragma once

#include <string>
#include <vector>

namespace fuseline::records {

// The files that these files, folders and patterns stand for. What a folder or a pattern holds
// comes in the order of its names, without those that start with '.' or '_', such as _SUCCESS.
// A folder of Parquet may have partitions, such as city=Oslo.
std::vector<std::string> files_in(const std::vector<std::string>& paths);
// For messages: the name of the only one, or of the first and the last.
std::string name_of_input(const std::vector<std::string>& paths);

}  // namespace fuseline::records
