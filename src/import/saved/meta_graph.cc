#include "import/saved/meta_graph.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <span>

#include "base/tensor_proto.h"
#include "base/wire.h"
#include "core/check.h"
#include "core/messages.h"

namespace fuseline::importer {
namespace {

enum MetaGraphField : std::uint32_t { kInfo = 1, kGraph, kSaver, kCollection, kSignature, kAsset };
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

enum TypeSpecField : std::uint32_t { kSpecClass = 1, kSpecState, kSpecPartCount = 4 };
enum SpecClass : std::uint8_t { kSparseSpec = 1, kRaggedSpec = 3, kExtensionSpec = 13 };

// Absent for other composite tensors, whose parts are only numbered.
std::optional<CompositeSpec::Kind> composite_kind(std::string_view spec, std::size_t parts) {
  const std::int64_t spec_class = find_field(spec, kSpecClass).integer();
  if (spec_class == kSparseSpec && parts == 3) return CompositeSpec::Kind::kSparse;
  if (spec_class == kRaggedSpec && parts >= 2) return CompositeSpec::Kind::kRagged;
  return std::nullopt;
}

// By key, as the order of a map in a file means nothing.
std::vector<MapEntry> read_map(std::string_view message, std::uint32_t number) {
  std::map<std::string_view, std::string_view> by_key;
  for (const std::string_view bytes : repeated_bytes(message, number)) {
    const MapEntry entry = read_map_entry(bytes);
    by_key[entry.key] = entry.value;
  }
  std::vector<MapEntry> entries;
  entries.reserve(by_key.size());
  for (const auto& [key, value] : by_key) entries.push_back({key, value});
  return entries;
}

// Finds the sparse and ragged tensors among the fields of an extension type, by walking its spec in
// the order in which TensorFlow flattens it.
class NestedComposites {
 public:
  // Each is named by its path, such as "KEY/tokens". None if the spec does not tally with `parts`.
  static std::vector<CompositeSpec> of(std::string_view spec, const std::string& key,
                                       std::span<const TensorSpec> parts) {
    NestedComposites walk(parts);
    walk.visit_spec(spec, key, 0);
    return walk.next_ == parts.size() ? std::move(walk.found_) : std::vector<CompositeSpec>();
  }

 private:
  enum StructuredValueField : std::uint32_t {
    kText = 13,
    kTensorSpec = 33,
    kTypeSpec,
    kList = 51,
    kTuple,
    kDict
  };

  explicit NestedComposites(std::span<const TensorSpec> parts) : parts_(parts) {}

  void visit_spec(std::string_view spec, const std::string& key, int depth) {
    if (find_field(spec, kSpecClass).integer() == kExtensionSpec) {
      for (const auto field :
           repeated_bytes(field_bytes(field_bytes(spec, kSpecState), kTuple), 1)) {
        const std::vector<std::string_view> pair = repeated_bytes(field_bytes(field, kTuple), 1);
        if (pair.size() == 2) visit(pair[1], key, field_bytes(pair[0], kText), depth + 1);
      }
      return;
    }
    const std::size_t first = next_;
    const auto count = static_cast<std::uint32_t>(find_field(spec, kSpecPartCount).integer());
    next_ += count;
    const std::optional<CompositeSpec::Kind> kind = composite_kind(spec, count);
    if (!kind || next_ > parts_.size()) return;
    found_.push_back({key, *kind, {}});
    for (const TensorSpec& part : parts_.subspan(first, count))
      found_.back().parts.push_back(part.key);
  }

  void visit(std::string_view value, std::string_view parent, std::string_view name, int depth) {
    constexpr int kDeepest = 32;
    FL_CHECK(depth <= kDeepest, "the fields of an extension type may nest {} deep", kDeepest);
    const std::string key = fmt::format("{}/{}", parent, name);
    if (find_field(value, kTensorSpec).number != 0) ++next_;
    if (const WireField spec = find_field(value, kTypeSpec); spec.number != 0)
      visit_spec(spec.bytes, key, depth);
    for (const MapEntry& entry : read_map(field_bytes(value, kDict), 1))
      visit(entry.value, key, entry.key, depth + 1);
    int index = 0;
    for (const StructuredValueField sequence : {kList, kTuple}) {
      for (const std::string_view item : repeated_bytes(field_bytes(value, sequence), 1))
        visit(item, key, std::to_string(index++), depth + 1);
    }
  }

  std::span<const TensorSpec> parts_;
  std::size_t next_ = 0;
  std::vector<CompositeSpec> found_;
};

std::string part_name(std::optional<CompositeSpec::Kind> kind, std::size_t index) {
  if (!kind) return std::to_string(index);
  if (kind == CompositeSpec::Kind::kSparse) {
    return std::array{"indices", "values", "dense_shape"}[index];
  }
  if (index < 2) return index == 0 ? "values" : "row_splits";
  return fmt::format("row_splits_{}", index - 1);
}

void add_tensor_info(const MapEntry& info, std::vector<TensorSpec>& specs,
                     std::vector<CompositeSpec>& composites) {
  std::vector<TensorSpec> parts;
  std::optional<CompositeSpec::Kind> kind;
  std::string_view spec;
  if (find_field(info.value, kCooSparse).number != 0) {
    parts = read_coo_parts(info.value);
    kind = CompositeSpec::Kind::kSparse;
  } else if (const WireField composite = find_field(info.value, kComposite);
             composite.number != 0) {
    for (const std::string_view part : repeated_bytes(composite.bytes, 2)) {
      parts.push_back(read_dense_spec("", part));
    }
    spec = field_bytes(composite.bytes, 1);
    kind = composite_kind(spec, parts.size());
  } else {
    specs.push_back(read_dense_spec(std::string(info.key), info.value));
  }

  if (kind) composites.push_back({.key = std::string(info.key), .kind = *kind});
  for (std::size_t i = 0; i < parts.size(); ++i) {
    parts[i].key = fmt::format("{}/{}", info.key, part_name(kind, i));
    if (kind) composites.back().parts.push_back(parts[i].key);
  }
  specs.insert(specs.end(), parts.begin(), parts.end());
  if (kind) return;
  for (CompositeSpec& nested : NestedComposites::of(spec, std::string(info.key), parts))
    composites.push_back(std::move(nested));
}

enum SignatureField : std::uint32_t { kInputs = 1, kOutputs, kMethod, kDefaults };

Signature read_signature(const MapEntry& entry) {
  Signature signature{.name = std::string(entry.key),
                      .method = std::string(field_bytes(entry.value, kMethod))};
  for (const MapEntry& info : read_map(entry.value, kInputs)) {
    add_tensor_info(info, signature.inputs, signature.composite_inputs);
  }
  for (const MapEntry& info : read_map(entry.value, kOutputs)) {
    add_tensor_info(info, signature.outputs, signature.composite_outputs);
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
  const std::string_view saver = field_bytes(message, kSaver);
  MetaGraph meta{.graph = field_bytes(message, kGraph),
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
