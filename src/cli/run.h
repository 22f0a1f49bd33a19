#pragma once

#include <optional>
#include <string>

#include "fuseline/model.h"
#include "records/files/read_options.h"

namespace fuseline::cli {

struct RunRequest {
  records::ReadOptions input;  // Its paths are files.
  std::string output = "-";
  // The default follows the extension, or else is JSON Lines.
  std::optional<records::Format> output_format;
  bool guards_formulas = true;
  bool skip_bad_rows = false;
  std::optional<double> timeout_seconds;
};

records::Format format_written(const RunRequest& request);

// What is wrong with the request's output, as a matter of usage. Empty if nothing is.
std::string fault_of_output(const std::string& model_path, const RunRequest& request);

// `fuseline run`.
void run(const std::string& model_path, LoadOptions load, const RunRequest& request);

}  // namespace fuseline::cli
