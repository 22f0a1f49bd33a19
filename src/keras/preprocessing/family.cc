#include "keras/preprocessing/hashing.h"
#include "keras/preprocessing/lookup.h"
#include "keras/preprocessing/numbers.h"
#include "keras/preprocessing/text.h"
#include "keras/table.h"

namespace fuseline::keras {
namespace {

// What a FeatureSpace does with a plain float.
Outputs unchanged_feature(const Call& call) { return {call.input()}; }

}  // namespace

Family preprocessing_layers() {
  return {"Preprocessing",
          {{"CategoryEncoding", category_encoding},
           {"Discretization", discretization, discretization_weights},
           {"HashedCrossing", hashed_crossing},
           {"Hashing", hashing},
           {"IntegerLookup", integer_lookup, lookup_weights},
           {"Normalization", normalization, normalization_weights},
           {"Rescaling", rescaling},
           {"StringLookup", string_lookup, lookup_weights},
           {"TextVectorization", text_vectorization, lookup_weights},
           {"TFDIdentity", unchanged_feature}}};
}

}  // namespace fuseline::keras
