#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "fuseline/error.h"

// The fields of the directory, which the writer and the reader share.
namespace fuseline::stored {

struct DirectoryField {
  enum : std::uint32_t {
    kBlobs = 1,
    kTables,
    kEntries,
    kDefaultEntry,
    kVariables,
    kPrecision,
    kTablePrecision,
    kHasNarrowTables,
    kCache
  };
};

// One signature, with a graph for each way in which it can be selected.
struct EntryField {
  enum : std::uint32_t { kSignature = 1, kLacksTensors, kGraphs };
};

struct GraphField {
  enum : std::uint32_t {
    kAnyShapes = 1,
    kReadsAllState,
    kErrorCode,
    kErrorMessage,
    kSignature,
    kState,
    kSavedNodes,
    kBody
  };
};

// What follows the first two is read only by the build that wrote it.
struct CacheField {
  enum : std::uint32_t { kKey = 1, kFirstBlob, kTables, kGraphs };
};

struct CachedGraphField {
  enum : std::uint32_t { kEntry = 1, kBody, kFeatures, kNeedsUnfusedFallback, kPacked };
};

// By TensorFlow's numbers. Any other error is stored as the first.
inline constexpr std::array<std::pair<ErrorCode, std::int64_t>, 5> kStoredErrors{
    {{ErrorCode::kInvalidArgument, 3},
     {ErrorCode::kNotFound, 5},
     {ErrorCode::kFailedPrecondition, 9},
     {ErrorCode::kUnimplemented, 12},
     {ErrorCode::kDataLoss, 15}}};

// Whether it tells of the machine or the moment, and not of the model.
inline bool is_transient(const Error& error) {
  return error.code() == ErrorCode::kResourceExhausted ||
         error.code() == ErrorCode::kDeadlineExceeded;
}

}  // namespace fuseline::stored
