#include "c_api/options.h"

#include <charconv>

#include "c_api/errors.h"
#include "c_api/extensions.h"
#include "c_api/tensors.h"
#include "compiler/internal.h"

using fuseline::c_api::guarded;
using fuseline::c_api::hand_over;
using fuseline::c_api::required;

namespace fuseline::c_api {
namespace {

void add_item(std::optional<std::vector<std::string>>& list, std::string item) {
  if (!list) list.emplace();
  list->push_back(std::move(item));
}

bool truth_in(std::string_view text) {
  FL_CHECK(text == "true" || text == "false", "expected true or false, found '{}'", text);
  return text == "true";
}

int count_in(std::string_view text) {
  int count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  FL_CHECK(error == std::errc() && end == text.end(), "expected a whole number, found '{}'", text);
  return count;
}

Precision precision_in(std::string_view text) {
  const std::optional<Precision> precision = parse_precision(text);
  FL_CHECK(precision, "expected exact, float16 or int8, found '{}'", text);
  return *precision;
}

void set_load_option(LoadOptions& options, std::string_view name, const std::string& value) {
  if (name == "signature") {
    options.signature = value;
  } else if (name == "tags") {
    add_item(options.tags, value);
  } else if (name == "inputs") {
    add_item(options.inputs, value);
  } else if (name == "outputs") {
    add_item(options.outputs, value);
  } else if (name == "threads") {
    options.threads = count_in(value);
  } else if (name == "fuse") {
    options.fuse = truth_in(value);
  } else if (name == "disable_passes") {
    options.disable_passes.push_back(value);
  } else if (name == "asset_dirs") {
    options.asset_dirs.push_back(value);
  } else if (name == "limits") {
    Limits limits = options.limits;
    internal::set_limit(limits, value);
    options.limits = limits;
  } else if (name == "precision") {
    options.precision = precision_in(value);
  } else if (name == "table_precision") {
    options.table_precision = precision_in(value);
  } else if (name == "mmap") {
    options.mmap = truth_in(value);
  } else {
    FL_CHECK(name == "extensions", "there is no such option");
    options.extensions.push_back(Extension::open(value));
  }
}

}  // namespace
}  // namespace fuseline::c_api

fuseline_error* fuseline_load_options_new(fuseline_load_options** options) {
  return hand_over(options, [] { return fuseline_load_options(); });
}

void fuseline_load_options_free(fuseline_load_options* options) { delete options; }

fuseline_error* fuseline_load_options_set(fuseline_load_options* options, const char* name,
                                          const char* value) {
  return guarded([&] {
    required(name, "name");
    try {
      fuseline::c_api::set_load_option(required(options, "options")->options, name,
                                       required(value, "value"));
    } catch (const fuseline::Error& error) {
      fuseline::fail(error.code(), "option '{}': {}", name, error.what());
    }
  });
}

fuseline_error* fuseline_load_options_add_extension(fuseline_load_options* options,
                                                    const fuseline_extension* extension) {
  return guarded([&] {
    required(options, "options")
        ->options.extensions.push_back(required(extension, "extension")->extension);
  });
}

fuseline_error* fuseline_run_options_new(fuseline_run_options** options) {
  return hand_over(options, [] { return fuseline_run_options(); });
}

void fuseline_run_options_free(fuseline_run_options* options) { delete options; }

fuseline_error* fuseline_run_options_add_output(fuseline_run_options* options, const char* name) {
  return guarded([&] {
    fuseline::c_api::add_item(required(options, "options")->options.outputs,
                              required(name, "name"));
  });
}

fuseline_error* fuseline_run_options_set_timeout(fuseline_run_options* options, double seconds) {
  return guarded([&] {
    FL_CHECK(seconds >= 0, "expected a timeout of at least 0 seconds, found {}", seconds);
    required(options, "options")->options.timeout = std::chrono::duration<double>(seconds);
  });
}

fuseline_error* fuseline_run_options_set_context(fuseline_run_options* options,
                                                 const fuseline_tensors* context) {
  return guarded(
      [&] { required(options, "options")->options.context = required(context, "context")->map; });
}
