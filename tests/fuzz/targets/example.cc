// Parts that are one batch of serialized Examples or SequenceExamples.
#include "fuzz/support/fixture.h"
#include "fuzz/support/parts.h"
#include "fuzz/support/proto_mutator.h"
#include "fuzz/support/target.h"
#include "records/examples/reader.h"

namespace fuseline::fuzz {
namespace {

void parse_examples(std::string_view bytes) {
  const std::vector<std::string_view> batch = parts_of(bytes);
  // Each lies in a block of its own, so that a read past its end shows.
  std::vector<std::vector<char>> blocks;
  Tensor serialized = Tensor::uninitialized(DType::kString, {std::ssize(batch)});
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const std::vector<char>& block = blocks.emplace_back(batch[i].begin(), batch[i].end());
    serialized.mutable_data<std::string_view>()[i] = {block.data(), block.size()};
  }
  for (const char* signature : {"examples", "sequences", "classify"}) {
    attempt([&] { fixture(signature).run({{"inputs", serialized}}, {.timeout = kCallTimeout}); });
  }
  for (const std::string_view record : serialized.data<std::string_view>()) {
    for (const RecordFormat format : {RecordFormat::kExample, RecordFormat::kExampleListWithContext,
                                      RecordFormat::kExampleInExample}) {
      for (const auto& feature : records::features_in(record, format)) records::values_of(feature);
    }
  }
}

const Target kExampleTarget("example", parse_examples, mutate_any_proto);

}  // namespace
}  // namespace fuseline::fuzz
