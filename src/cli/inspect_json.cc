#include <functional>
#include <vector>

#include "base/json_writer.h"
#include "base/list_formats.h"
#include "cli/inspect.h"
#include "fuseline/session.h"
#include "records/json_tensor_writer.h"

namespace fuseline::cli {
namespace {

void write_shape(JsonWriter& json, const PartialShape& shape) {
  if (!shape) return json.null();
  json.array(*shape, [&](std::int64_t size) { size < 0 ? json.null() : json.integer(size); });
}

void write_specs(JsonWriter& json, const std::vector<TensorSpec>& specs) {
  json.object([&] {
    for (const TensorSpec& spec : specs) {
      json.key(spec.key).object([&] {
        json.key("dtype").string(to_string(spec.dtype));
        write_shape(json.key("shape"), spec.shape);
        json.key("tensor_name").string(spec.tensor_name);
      });
    }
  });
}

void write_signature(JsonWriter& json, const Signature& signature) {
  json.object([&] {
    json.key("method").string(signature.method);
    write_specs(json.key("inputs"), signature.inputs);
    write_specs(json.key("outputs"), signature.outputs);
  });
}

void write_feature(JsonWriter& json, const FeatureSpec& feature) {
  json.object([&] {
    json.key("name").string(feature.name);
    json.key("kind").string(kind_name(feature.kind));
    json.key("record").string(name_of(feature.record));
    json.key("in_sequence").boolean(feature.in_sequence);
    json.key("dtype").string(to_string(feature.dtype));
    write_shape(json.key("shape"), feature.shape);
    json.key("default");
    if (!feature.default_value.defined()) return json.null();
    records::write_tensor(json, feature.default_value);
  });
}

void write_state(JsonWriter& json, const TensorMap& state) {
  json.object([&] {
    for (const auto& entry : state) {
      const Tensor& value = entry.second;
      json.key(entry.first).object([&] {
        json.key("dtype").string(to_string(value.dtype()));
        json.key("shape").array(value.shape(), [&](std::int64_t size) { json.integer(size); });
      });
    }
  });
}

void write_roles(JsonWriter& json, const std::vector<FusionPort>& ports) {
  json.object([&] {
    for (const FusionPort& port : ports) json.key(port.role).string(port.tensor_name);
  });
}

void write_fusion(JsonWriter& json, const Fusion& fusion) {
  json.object([&] {
    json.key("pass_name").string(fusion.pass_name);
    json.key("op").string(fusion.op);
    json.key("scope").string(fusion.scope);
    json.key("replaced").integer(fusion.replaced);
    write_roles(json.key("inputs"), fusion.inputs);
    write_roles(json.key("outputs"), fusion.outputs);
  });
}

void write_near_miss(JsonWriter& json, const NearMiss& miss) {
  json.object([&] {
    json.key("pass_name").string(miss.pass_name);
    json.key("scope").string(miss.scope);
    json.key("reason").string(miss.reason);
  });
}

void write_weights(JsonWriter& json, const StoredWeights& weights) {
  json.object([&] {
    json.key("name").string(weights.name);
    json.key("op").string(weights.op);
    json.key("is_table").boolean(weights.is_table);
    json.key("format").string(to_string(weights.format));
    json.key("count").integer(weights.count);
    json.key("bytes").integer(weights.bytes);
    json.key("reason");
    weights.reason.empty() ? json.null() : json.string(weights.reason);
  });
}

void write_counts(JsonWriter& json, const std::map<std::string, std::int64_t>& counts) {
  json.object([&] {
    for (const auto& [op, count] : counts) json.key(op).integer(count);
  });
}

void write_signatures(JsonWriter& json, const std::vector<Signature>& signatures) {
  json.object([&] {
    for (const Signature& each : signatures) write_signature(json.key(each.name), each);
  });
}

}  // namespace

std::string inspect_as_json(const std::vector<Signature>& signatures) {
  std::string report;
  JsonWriter json(report);
  json.object([&] { write_signatures(json.key("signatures"), signatures); });
  return report + '\n';
}

std::string inspect_as_json(const Model& model) {
  std::string report;
  JsonWriter json(report);
  json.object([&] {
    const std::string& name = model.signature().name;
    json.key("signature");
    name.empty() ? json.null() : json.string(name);
    write_specs(json.key("inputs"), model.inputs());
    write_specs(json.key("outputs"), model.outputs());
    write_signatures(json.key("signatures"), model.signatures());
    json.key("features").array(model.features(), std::bind_front(write_feature, std::ref(json)));
    json.key("stateful").boolean(model.stateful());
    write_state(json.key("state"), model.session().state());
    json.key("nodes_before").integer(model.saved_node_count());
    json.key("nodes_after").integer(op_count(model));
    write_counts(json.key("op_counts"), model.op_counts());
    json.key("weights").array(model.weights(), std::bind_front(write_weights, std::ref(json)));
    write_counts(json.key("fusion_counts"), model.fusion_counts());
    json.key("fusions").array(model.fusions(), std::bind_front(write_fusion, std::ref(json)));
    json.key("declined").array(model.declined(), std::bind_front(write_near_miss, std::ref(json)));
  });
  return report + '\n';
}

}  // namespace fuseline::cli
