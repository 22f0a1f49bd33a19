#include "stored/writer.h"

#include <algorithm>

#include "stored/directory.h"
#include "stored/graphs.h"
#include "stored/header.h"
#include "stored/packed.h"
#include "stored/reports.h"
#include "stored/signatures.h"

namespace fuseline::stored {
namespace {

Message graph_record(const Selection& selection) {
  Message record;
  record.number(GraphField::kAnyShapes, selection.any_shapes)
      .number(GraphField::kReadsAllState, selection.reads_all_state);
  return record;
}

// A front end's errors start with the path of its file, and so will those of this one.
std::string_view without_path(std::string_view message) {
  const std::size_t end = message.find(": ");
  return end != std::string_view::npos ? message.substr(end + 2) : message;
}

}  // namespace

FileWriter::FileWriter(ops::Precisions precisions, std::span<const StateVariable> variables)
    : narrows_tables_(precisions.tables != Precision::kExact) {
  for (const StateVariable& variable : variables) {
    directory_.item(DirectoryField::kVariables, encode_variable(variable, tensors_));
  }
  directory_.bytes(DirectoryField::kPrecision, to_string(precisions.products))
      .bytes(DirectoryField::kTablePrecision, to_string(precisions.tables));
}

void FileWriter::add_signature(const Signature& signature, bool has_tensors, bool is_default) {
  if (is_default) default_entry_ = std::ssize(entries_);
  entries_.emplace_back()
      .item(EntryField::kSignature, encode_signature(signature, tensors_))
      .number(EntryField::kLacksTensors, !has_tensors);
}

void FileWriter::add_graph(const Selection& selection, const SelectedGraph& selected) {
  // In an exact file, such a table is that of an inlined model, and stays as it is at any load.
  has_narrow_tables_ |= narrows_tables_ && std::ranges::any_of(selected.graph->root().all_nodes(),
                                                               [](const ir::Node* node) {
                                                                 return node->is("Widen"_op);
                                                               });
  Message record = graph_record(selection);
  record.item(GraphField::kSignature, encode_signature(selected.signature, tensors_));
  record.bytes(GraphField::kState, encode_state(selected.state, tensors_));
  record.number(GraphField::kSavedNodes, selected.saved_node_count);
  std::string body = encode_body(*selected.graph, Part::kPortable, tensors_);
  record.present_number(GraphField::kBody, tensors_.blobs().add_bytes(std::move(body)));
  entries_.back().item(EntryField::kGraphs, record.take());
}

void FileWriter::add_error(const Selection& selection, const Error& error) {
  const auto* stored =
      std::ranges::find(kStoredErrors, error.code(), &std::pair<ErrorCode, std::int64_t>::first);
  if (stored == kStoredErrors.end()) stored = kStoredErrors.begin();
  entries_.back().item(EntryField::kGraphs,
                       graph_record(selection)
                           .number(GraphField::kErrorCode, stored->second)
                           .bytes(GraphField::kErrorMessage, without_path(error.what()))
                           .take());
}

void FileWriter::start_cache(const std::string& key) {
  for (const std::string& table : tensors_.take_tables())
    directory_.item(DirectoryField::kTables, table);
  cache_.bytes(CacheField::kKey, key).number(CacheField::kFirstBlob, tensors_.blobs().count());
}

void FileWriter::add_cached(std::int64_t entry, const FusedGraph& fused,
                            std::span<const ops::ReadyWeights> packed) {
  std::string body = encode_body(*fused.selected.graph, Part::kCache, tensors_);
  Message record;
  record.number(CachedGraphField::kEntry, entry)
      .number(CachedGraphField::kBody, tensors_.blobs().add_bytes(std::move(body)))
      .number(CachedGraphField::kNeedsUnfusedFallback, fused.needs_unfused_fallback);
  for (const FeatureSpec& feature : fused.features)
    record.item(CachedGraphField::kFeatures, encode_feature(feature, tensors_));
  for (const ops::ReadyWeights& weights : packed) {
    // An op may have packed a copy that it made, which a load could not tell from another.
    if (tensors_.blobs().find(weights.source))
      record.item(CachedGraphField::kPacked, encode_packed(weights, tensors_));
  }
  cache_.item(CacheField::kGraphs, record.take());
}

void FileWriter::write(OutputFile& file) && {
  for (const std::string& table : tensors_.take_tables()) cache_.item(CacheField::kTables, table);
  const BlobWriter& blobs = tensors_.blobs();
  for (std::int64_t blob = 0; blob < blobs.count(); ++blob)
    directory_.item(DirectoryField::kBlobs, blobs.record_of(blob));
  for (Message& entry : entries_) directory_.item(DirectoryField::kEntries, entry.take());
  directory_.number(DirectoryField::kDefaultEntry, default_entry_)
      .number(DirectoryField::kHasNarrowTables, has_narrow_tables_)
      .item(DirectoryField::kCache, cache_.take());
  file.write(with_header(directory_.take()));
  blobs.write_all(file);
}

}  // namespace fuseline::stored
