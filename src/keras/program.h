#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fuseline/limits.h"
#include "graph/extensions.h"
#include "graph/program.h"

// The front end for Keras's files: .h5, and .keras zipped or as a folder.
namespace fuseline::keras {

struct Container;

// The one model that lies directly in a folder. That of an unzipped model is its config.json.
std::optional<std::string> model_file_in(const std::string& folder);
// By its ending or its first bytes.
bool is_model_file(const std::string& file);

std::shared_ptr<Program> open_program(const std::string& file,
                                      const std::vector<std::string>& asset_dirs,
                                      const Limits& limits, const Extensions& extensions);
// Errors start with `file`.
std::shared_ptr<Program> program_of(const Container& container, const std::string& file,
                                    const Limits& limits, const Extensions& extensions = {});

}  // namespace fuseline::keras
