#pragma once

#include <string_view>

#include "fuseline/signature.h"

// How TensorFlow Ranking's records hold the Examples of a list's documents, and of its context.
namespace fuseline {

constexpr bool holds_documents(RecordFormat format) {
  return format == RecordFormat::kExampleListWithContext ||
         format == RecordFormat::kExampleInExample;
}

// The fields of an ExampleListWithContext.
inline constexpr int kDocumentsField = 1;
inline constexpr int kContextField = 2;

// The features of the outer Example, in the format that nests one in another.
inline constexpr std::string_view kDocumentsFeature = "serialized_examples";
inline constexpr std::string_view kContextFeature = "serialized_context";

// For example "ExampleListWithContext".
constexpr std::string_view name_of(RecordFormat format) {
  constexpr std::string_view kNames[] = {"Example", "SequenceExample", "ExampleListWithContext",
                                         "ExampleInExample"};
  return kNames[static_cast<int>(format)];
}

}  // namespace fuseline
