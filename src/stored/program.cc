#include "stored/program.h"

#include <algorithm>
#include <functional>
#include <set>

#include "base/file_listener.h"
#include "base/naming_file.h"
#include "core/messages.h"
#include "stored/directory.h"
#include "stored/graphs.h"
#include "stored/message.h"
#include "stored/named_tensors.h"
#include "stored/packed.h"
#include "stored/reports.h"
#include "stored/signatures.h"

namespace fuseline::stored {
namespace {

Precision precision_in(std::string_view directory, std::uint32_t field) {
  const std::string_view name = field_bytes(directory, field);
  const std::optional<Precision> precision = parse_precision(name);
  expect_sound(precision.has_value(), "there is no precision '{}'", name);
  return *precision;
}

void throw_stored_error(std::string_view graph) {
  const std::int64_t code = field_number(graph, GraphField::kErrorCode);
  if (code == 0) return;
  const auto* stored =
      std::ranges::find(kStoredErrors, code, &std::pair<ErrorCode, std::int64_t>::second);
  if (stored == kStoredErrors.end()) stored = kStoredErrors.begin();
  fail(stored->first, "{}", field_bytes(graph, GraphField::kErrorMessage));
}

}  // namespace

std::shared_ptr<StoredProgram> StoredProgram::open(const std::string& path,
                                                   const OpenOptions& options) {
  return naming_file(path, [&] {
    return std::shared_ptr<StoredProgram>(new StoredProgram(path, File(path), options));
  });
}

StoredProgram::StoredProgram(std::string path, const File& file, const OpenOptions& options)
    : path_(std::move(path)),
      limits_(options.limits),
      directory_(read_directory(file)),
      blobs_(repeated_bytes(directory_.message, DirectoryField::kBlobs),
             directory_.first_blob_offset, file),
      tensors_(blobs_, options.extensions) {
  const std::string_view directory = directory_.message;
  // It has a checksum for each blob, so it tells this model from any other.
  FileListener::has_read(path_, directory);
  saved_precisions_ = {.products = precision_in(directory, DirectoryField::kPrecision),
                       .tables = precision_in(directory, DirectoryField::kTablePrecision)};
  const std::string key =
      cache_key(options.disabled_passes, precisions(options.precision, options.table_precision),
                options.extensions);

  const std::string_view cache = field_bytes(directory, DirectoryField::kCache);
  if (options.fuse && !key.empty() && field_bytes(cache, CacheField::kKey) == key) cache_ = cache;
  const bool keeps_all = cache.empty() || !cache_.empty();
  const std::int64_t kept =
      keeps_all ? blobs_.count() : field_number(cache, CacheField::kFirstBlob);
  expect_sound(kept >= 0, "its cache starts at blob {}", kept);
  if (options.mmap) {
    blobs_.map(file);
  } else {
    blobs_.read(file, kept, weights());
  }
  tensors_.add_tables(repeated_bytes(directory, DirectoryField::kTables));
  tensors_.add_tables(repeated_bytes(cache_, CacheField::kTables));
  read_signatures();
}

void StoredProgram::read_signatures() {
  entries_ = repeated_bytes(directory_.message, DirectoryField::kEntries);
  std::set<std::string> names;
  for (const std::string_view entry : entries_) {
    const Signature& signature = signatures_.emplace_back(
        decode_signature(field_bytes(entry, EntryField::kSignature), tensors_));
    expect_sound(names.insert(signature.name).second, "two signatures are named '{}'",
                 signature.name);
  }
  default_ = &numbered(signatures_, field_number(directory_.message, DirectoryField::kDefaultEntry),
                       "signature");
}

ops::Precisions StoredProgram::precisions(std::optional<Precision> products,
                                          std::optional<Precision> tables) const {
  const ops::Precisions saved = saved_precisions_;
  const ops::Precisions chosen{.products = products.value_or(saved.products),
                               .tables = tables.value_or(products.value_or(saved.tables))};
  if (chosen.tables != saved.tables &&
      field_flag(directory_.message, DirectoryField::kHasNarrowTables)) {
    throw FileError(
        ErrorCode::kFailedPrecondition,
        fmt::format(
            "{0}: it holds its tables in {1}, so they cannot be {2}; load it with the table "
            "precision {1}, or compile the original model again",
            path_, to_string(saved.tables), to_string(chosen.tables)));
  }
  return chosen;
}

bool StoredProgram::has_tensors_of(const Signature& signature) const {
  return !field_flag(entries_[entry_for(signature.name)], EntryField::kLacksTensors);
}

std::int64_t StoredProgram::entry_for(const std::optional<std::string>& name) const {
  if (!name) return default_ - signatures_.data();
  const auto found = std::ranges::find(signatures_, *name, &Signature::name);
  if (found == signatures_.end()) {
    fail(ErrorCode::kNotFound, "expected a signature named {}, but found {}", *name,
         listing(signatures_, kMostListed, std::mem_fn(&Signature::name)));
  }
  return found - signatures_.begin();
}

// A graph that takes no state for a constant is not stored again to read all state.
std::string_view StoredProgram::graph_record(std::int64_t entry, const Selection& selection) const {
  const std::vector<std::string_view> graphs = repeated_bytes(entries_[entry], EntryField::kGraphs);
  for (const bool reads_all_state : {selection.reads_all_state, false}) {
    for (const std::string_view graph : graphs) {
      if (field_flag(graph, GraphField::kAnyShapes) == selection.any_shapes &&
          field_flag(graph, GraphField::kReadsAllState) == reads_all_state) {
        return graph;
      }
    }
  }
  fail(ErrorCode::kDataLoss, "damaged: the signature {} has no graph", signatures_[entry].name);
}

SelectedGraph StoredProgram::decode_graph(std::string_view record, std::int64_t body,
                                          bool is_cached) {
  throw_stored_error(record);
  SelectedGraph selected{
      .signature = decode_signature(field_bytes(record, GraphField::kSignature), tensors_),
      .saved_node_count = field_number(record, GraphField::kSavedNodes),
      .state = decode_state(field_bytes(record, GraphField::kState), tensors_)};
  selected.graph =
      decode_body(blobs_.bytes(body), argument_types(selected.signature, selected.state),
                  is_cached ? Part::kCache : Part::kPortable, tensors_, limits_);
  expect_results(selected);
  return selected;
}

SelectedGraph StoredProgram::graph_for(const Selection& selection) {
  const std::lock_guard lock(mutex_);
  return naming_file(path_, [&] {
    const std::string_view record = graph_record(entry_for(selection.signature), selection);
    SelectedGraph selected =
        decode_graph(record, field_number(record, GraphField::kBody), /*is_cached=*/false);
    keep_named_tensors(selection, selected);
    return selected;
  });
}

template <typename Decode>
void StoredProgram::read_cache(const Selection& selection, std::string_view key,
                               const Decode& decode) {
  if (cache_.empty() || field_bytes(cache_, CacheField::kKey) != key) return;
  const std::lock_guard lock(mutex_);
  try {
    const std::int64_t entry = entry_for(selection.signature);
    for (const std::string_view cached : repeated_bytes(cache_, CacheField::kGraphs)) {
      if (field_number(cached, CachedGraphField::kEntry) == entry) return decode(entry, cached);
    }
  } catch (const Error& error) {
    // The portable part gives the same, or will say what is wrong.
    if (is_transient(error)) rethrow_in_file(error, path_);
  }
}

std::optional<FusedGraph> StoredProgram::cached_graph(const Selection& selection,
                                                      std::string_view key) {
  if (selection.inputs || selection.outputs || selection.any_shapes || selection.reads_all_state)
    return std::nullopt;
  std::optional<FusedGraph> found;
  read_cache(selection, key, [&](std::int64_t entry, std::string_view cached) {
    FusedGraph fused{
        .selected = decode_graph(graph_record(entry, selection),
                                 field_number(cached, CachedGraphField::kBody), /*is_cached=*/true),
        .needs_unfused_fallback = field_flag(cached, CachedGraphField::kNeedsUnfusedFallback)};
    for (const std::string_view feature : repeated_bytes(cached, CachedGraphField::kFeatures))
      fused.features.push_back(decode_feature(feature, tensors_));
    found = std::move(fused);
  });
  return found;
}

std::vector<ops::ReadyWeights> StoredProgram::cached_weights(const Selection& selection,
                                                             std::string_view key) {
  std::vector<ops::ReadyWeights> ready;
  read_cache(selection, key, [&](std::int64_t /*entry*/, std::string_view cached) {
    for (const std::string_view packed : repeated_bytes(cached, CachedGraphField::kPacked))
      ready.push_back(decode_packed(packed, tensors_));
  });
  return ready;
}

std::vector<StateVariable> StoredProgram::state_of_signatures() {
  const std::lock_guard lock(mutex_);
  return naming_file(path_, [&] {
    std::vector<StateVariable> variables;
    for (const std::string_view record :
         repeated_bytes(directory_.message, DirectoryField::kVariables)) {
      variables.push_back(decode_variable(record, tensors_));
    }
    return variables;
  });
}

void StoredProgram::check_all() const {
  naming_file(path_, [&] { blobs_.check_all(); });
}

}  // namespace fuseline::stored
