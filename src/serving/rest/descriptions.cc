#include "serving/rest/descriptions.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include <vector>

#include "base/json_writer.h"

// Scripts search these pages for text such as `"state": "AVAILABLE"`, so the space after a colon
// matters.
namespace fuseline::serving {
namespace {

std::string dtype_name(DType dtype) {
  if (dtype == DType::kFloat16) return "DT_HALF";
  if (dtype == DType::kFloat32) return "DT_FLOAT";
  if (dtype == DType::kFloat64) return "DT_DOUBLE";
  return "DT_" + absl::AsciiStrToUpper(std::string(to_string(dtype)));
}

// Protobuf's JSON has a 64-bit integer as a string, and bytes in base64.
void write_int64(JsonWriter& json, std::int64_t value) { json.string(std::to_string(value)); }

void write_base64(JsonWriter& json, std::string_view bytes) {
  json.string(absl::Base64Escape({bytes.data(), bytes.size()}));
}

void write_type_members(JsonWriter& json, DType dtype, const PartialShape& shape) {
  json.key("dtype").string(dtype_name(dtype));
  json.key("tensor_shape").object([&] {
    json.key("dim").array(shape.value_or(std::vector<std::int64_t>()), [&](std::int64_t size) {
      json.object([&] {
        write_int64(json.key("size"), size);
        json.key("name").string("");
      });
    });
    json.key("unknown_rank").boolean(!shape);
  });
}

void write_specs(JsonWriter& json, const std::vector<TensorSpec>& specs) {
  json.object([&] {
    for (const TensorSpec& spec : specs) {
      json.key(spec.key).object([&] {
        write_type_members(json, spec.dtype, spec.shape);
        json.key("name").string(spec.tensor_name);
      });
    }
  });
}

void write_default(JsonWriter& json, const Tensor& value) {
  json.object([&] {
    write_type_members(json, value.dtype(),
                       std::vector(value.shape().begin(), value.shape().end()));
    if (value.dtype() == DType::kString) {
      json.key("string_val").array(value.data<std::string_view>(), [&](std::string_view text) {
        write_base64(json, text);
      });
    } else {
      write_base64(json.key("tensor_content"),
                   {reinterpret_cast<const char*>(value.bytes()), value.byte_size()});
    }
  });
}

void write_signature(JsonWriter& json, const Signature& signature) {
  json.object([&] {
    write_specs(json.key("inputs"), signature.inputs);
    write_specs(json.key("outputs"), signature.outputs);
    json.key("method_name").string(signature.method);
    json.key("defaults").object([&] {
      for (const TensorSpec& input : signature.inputs) {
        if (input.default_value.defined()) write_default(json.key(input.key), input.default_value);
      }
    });
  });
}

void write_version(JsonWriter& json, const VersionStatus& version) {
  json.object([&] {
    write_int64(json.key("version"), version.version);
    json.key("state").string(to_string(version.state));
    json.key("status").object([&] {
      json.key("error_code").string(to_string(version.status.code));
      json.key("error_message").string(version.status.message);
    });
  });
}

}  // namespace

std::string status_json(std::span<const VersionStatus> versions) {
  std::string page;
  JsonWriter json(page, JsonWriter::Spacing::kSpaced);
  json.object([&] {
    json.key("model_version_status").array(versions, [&](const VersionStatus& version) {
      write_version(json, version);
    });
  });
  return page + '\n';
}

std::string metadata_json(const Servable& servable) {
  std::string page;
  JsonWriter json(page, JsonWriter::Spacing::kSpaced);
  const auto write_signatures = [&] {
    for (const Signature& each : servable.signatures()) write_signature(json.key(each.name), each);
  };
  json.object([&] {
    json.key("model_spec").object([&] {
      json.key("name").string(servable.name());
      json.key("signature_name").string("");
      write_int64(json.key("version"), servable.version());
    });
    json.key("metadata").object([&] {
      json.key("signature_def").object([&] { json.key("signature_def").object(write_signatures); });
    });
  });
  return page + '\n';
}

}  // namespace fuseline::serving
