#include "import/saved/meta_graph.h"

#include <algorithm>
#include <set>

#include "base/tensor_proto.h"
#include "base/wire.h"
#include "core/check.h"
#include "core/messages.h"
#include "import/saved/structured_value.h"

namespace fuseline::importer {
namespace {

enum MetaGraphField : std::uint32_t {
  kInfo = 1,
  kGraph,
  kSaver,
  kCollection,
  kSignature,
  kAsset,
  kObjects
};
enum TensorInfoField : std::uint32_t {
  kTensorName = 1,
  kTensorDType,
  kTensorShape,
  kCooSparse,
  kComposite
};

// TensorFlow 2 passes these off as signatures.
constexpr std::string_view kInitSignature = "__saved_model_init_op";
constexpr std::string_view kTrainSignature = "__saved_model_train_op";

TensorSpec read_dense_spec(std::string key, std::string_view info) {
  const WireField shape = find_field(info, kTensorShape);
  return {.key = std::move(key),
          .tensor_name = std::string(field_bytes(info, kTensorName)),
          .dtype = find_dtype(find_field(info, kTensorDType).integer()),
          .shape = shape.number != 0 ? read_partial_shape(shape.bytes) : std::nullopt};
}

std::vector<TensorSpec> read_coo_parts(std::string_view info) {
  enum CooField : std::uint32_t { kValues = 1, kIndices, kDenseShape };
  const TensorSpec whole = read_dense_spec("", info);
  const std::int64_t rank = whole.shape ? static_cast<std::int64_t>(whole.shape->size()) : -1;
  const auto name = [&](CooField part) {
    return std::string(field_bytes(field_bytes(info, kCooSparse), part));
  };
  using Dims = std::vector<std::int64_t>;
  return {{"", name(kIndices), DType::kInt64, Dims{-1, rank}},
          {"", name(kValues), whole.dtype, Dims{-1}},
          {"", name(kDenseShape), DType::kInt64, Dims{rank}}};
}

void add_tensor_info(const MapEntry& info, const Ports& ports) {
  const std::string key(info.key);
  const WireField composite = find_field(info.value, kComposite);
  if (find_field(info.value, kCooSparse).number != 0) {
    ports.add_sparse(key, read_coo_parts(info.value));
  } else if (composite.number != 0) {
    std::vector<TensorSpec> parts;
    for (const std::string_view part : repeated_bytes(composite.bytes, 2)) {
      parts.push_back(read_dense_spec("", part));
    }
    ports.add_composite(key, field_bytes(composite.bytes, 1), std::move(parts));
  } else {
    ports.tensors.push_back(read_dense_spec(key, info.value));
  }
}

enum SignatureField : std::uint32_t { kInputs = 1, kOutputs, kMethod, kDefaults };

Signature read_signature(const MapEntry& entry) {
  Signature signature{.name = std::string(entry.key),
                      .method = std::string(field_bytes(entry.value, kMethod))};
  for (const MapEntry& info : read_map(entry.value, kInputs)) {
    add_tensor_info(info, {signature.inputs, signature.composite_inputs});
  }
  for (const MapEntry& info : read_map(entry.value, kOutputs)) {
    add_tensor_info(info, {signature.outputs, signature.composite_outputs});
  }
  for (const MapEntry& fallback : read_map(entry.value, kDefaults)) {
    for (TensorSpec& input : signature.inputs) {
      if (input.key != fallback.key || size_of(input.dtype) == 0) continue;
      input.default_value = read_tensor(fallback.value);
    }
  }
  return signature;
}

AssetFile read_asset(std::string_view message) {
  return {field_bytes(field_bytes(message, 1), kTensorName), field_bytes(message, 2)};
}

void read_collection(const MapEntry& collection, MetaGraph& meta) {
  enum CollectionField : std::uint32_t { kNodeList = 1, kAnyList = 5 };
  if (collection.key == "saved_model_assets") {
    for (const auto any : repeated_bytes(field_bytes(collection.value, kAnyList), 1)) {
      meta.assets.push_back(read_asset(field_bytes(any, 2)));
    }
    return;
  }
  const auto nodes = [&] { return repeated_bytes(field_bytes(collection.value, kNodeList), 1); };
  if (collection.key == "table_initializer") {
    meta.table_initializers = nodes();
  } else if (collection.key == "saved_model_main_op" || collection.key == "legacy_init_op") {
    for (const std::string_view name : nodes()) meta.init_ops.push_back(name);
  }
}

using Tags = std::set<std::string_view>;

std::string describe(const Tags& tags) {
  return tags.empty() ? "[]" : fmt::format("[{}]", listing(tags));
}

}  // namespace

MetaGraph read_meta_graph(std::string_view message) {
  enum SaverField : std::uint32_t { kPathTensor = 1, kRestoreOp = 3 };
  constexpr std::uint32_t kOpList = 2;
  const std::string_view saver = field_bytes(message, kSaver);
  MetaGraph meta{.graph = field_bytes(message, kGraph),
                 .op_definitions = field_bytes(field_bytes(message, kInfo), kOpList),
                 .objects = field_bytes(message, kObjects),
                 .restore_op = field_bytes(saver, kRestoreOp),
                 .checkpoint_path_tensor = field_bytes(saver, kPathTensor)};
  for (const MapEntry& entry : read_map(message, kSignature)) {
    if (entry.key == kInitSignature) {
      for (const MapEntry& info : read_map(entry.value, kOutputs)) {
        meta.init_ops.push_back(field_bytes(info.value, kTensorName));
      }
    } else if (entry.key != kTrainSignature) {
      meta.signatures.push_back(read_signature(entry));
    }
  }
  // Backwards, the main op's key comes before the legacy init op's.
  const std::vector<MapEntry> collections = read_map(message, kCollection);
  std::for_each(collections.rbegin(), collections.rend(),
                [&](const MapEntry& collection) { read_collection(collection, meta); });
  for (const std::string_view asset : repeated_bytes(message, kAsset)) {
    meta.assets.push_back(read_asset(asset));
  }
  return meta;
}

std::string_view choose_meta_graph(std::string_view saved_model,
                                   const std::optional<std::vector<std::string>>& tags) {
  constexpr std::uint32_t kMetaGraphs = 2;
  constexpr std::uint32_t kTags = 4;
  const std::vector<std::string_view> graphs = repeated_bytes(saved_model, kMetaGraphs);
  if (graphs.empty()) fail(ErrorCode::kDataLoss, "expected a SavedModel, but found no graph");
  if (!tags && graphs.size() == 1) return graphs[0];

  const Tags wanted = tags ? Tags(tags->begin(), tags->end()) : Tags{"serve"};
  std::vector<std::string> others;
  for (const std::string_view graph : graphs) {
    const std::vector<std::string_view> listed = repeated_bytes(field_bytes(graph, kInfo), kTags);
    const Tags found(listed.begin(), listed.end());
    if (found == wanted) return graph;
    others.push_back(describe(found));
  }
  fail(ErrorCode::kNotFound, "expected a graph with the tags {}, but found {}", describe(wanted),
       listing(others));
}

}  // namespace fuseline::importer
