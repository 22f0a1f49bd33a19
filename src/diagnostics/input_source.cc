#include "diagnostics/input_source.h"

#include "core/check.h"
#include "core/messages.h"
#include "diagnostics/text.h"
#include "records/files/batches.h"
#include "records/files/shards.h"

namespace fuseline::diagnostics {

InputSource::InputSource(Program& program, const LoadOptions& load, InputOptions options)
    : options_(std::move(options)) {
  if (options_.file.paths.empty()) maker_.emplace(program, load, options_.shapes);
}

std::string InputSource::for_each(const Model& model, const Take& take) const {
  std::int64_t batches = 0;
  if (maker_) {
    const Samples samples = maker_->make(model, options_.samples);
    for (const TensorMap& batch : samples.batches) {
      ++batches;
      if (!take(batch, samples.rows)) break;
    }
    return fmt::format("{} of {}; synthetic, seed {}", counted(batches, "batch"),
                       samples.description, options_.samples.seed);
  }

  const std::string name = printable(records::name_of_input(options_.file.paths));
  std::int64_t all_rows = 0;
  records::for_each_batch(model, options_.file, options_.samples.batch_size,
                          [&](const TensorMap& inputs, std::int64_t rows) {
                            ++batches;
                            all_rows += rows;
                            return take(inputs, rows);
                          });
  FL_CHECK(batches > 0, "{}: expected at least one row, but found none", name);
  if (all_rows == 0) return "the tensors of " + name;
  return fmt::format("{} of {}, in {}", counted(all_rows, "row"), name, counted(batches, "batch"));
}

}  // namespace fuseline::diagnostics
