#pragma once

#include <string>
#include <string_view>

#include "base/output_file.h"
#include "records/files/input.h"

// The command's output files. The path "-" is standard output.
namespace fuseline::cli {

using records::kStandardStream;

OutputFile open_output(const std::string& path);
void write_all(const std::string& path, std::string_view contents);

// A line on standard error.
void say(std::string_view text);

// Call it first. Else a file would take the number of a closed stream, and get what is meant for
// that.
void reserve_standard_streams();

}  // namespace fuseline::cli
