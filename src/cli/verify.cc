#include "cli/verify.h"

#include "cli/inspect.h"
#include "cli/output_file.h"
#include "compiler/internal.h"
#include "core/check.h"
#include "diagnostics/deviation.h"
#include "diagnostics/text.h"
#include "fuseline/session.h"

namespace fuseline::cli {
namespace {

TensorMap run_as(std::string_view which, Session& session, const TensorMap& inputs) {
  try {
    return session.run(inputs);
  } catch (const Error& error) {
    rethrow_at(error, which);
  }
}

// Gives both models the same batches, and `compare` their answers.
class Trial {
 public:
  Trial(const Model& reference, const Model& tried, std::string_view name)
      : reference_(reference),
        tried_(tried),
        refusal_(fmt::format("only the {} model refused the input", name)) {}

  // `compare` returns whether the answers agree. Returns a description of the inputs.
  template <typename Compare>
  std::string run(const diagnostics::InputSource& source, const diagnostics::Tolerance& tolerance,
                  const Compare& compare) {
    // The batches are one stream, so a fault in the state shows in the calls that follow.
    Session reference_stream = reference_.session();
    Session tried_stream = tried_.session();
    return source.for_each(reference_, [&](const TensorMap& batch, std::int64_t) {
      const TensorMap expected = run_as("the input was refused", reference_stream, batch);
      if (!compare(expected, run_as(refusal_, tried_stream, batch)) && !is_random_) {
        is_random_ = !diagnostics::Comparison(tolerance).add(reference_.session().run(batch),
                                                             reference_.session().run(batch));
      }
      return true;
    });
  }

  std::string remark(std::string_view reference_name) const {
    if (!is_random_) return "";
    return fmt::format("The model is random: even {}, two calls differ.\n", reference_name);
  }

 private:
  const Model& reference_;
  const Model& tried_;
  std::string refusal_;
  bool is_random_ = false;
};

bool verify_fusion(const std::string& path, LoadOptions load,
                   const diagnostics::InputOptions& inputs,
                   const diagnostics::ToleranceOptions& asked) {
  const std::shared_ptr<Program> program = internal::open_program(path, load);
  // Not the narrow products of a compiled file, which would round otherwise when fused.
  load.table_precision = internal::table_precision_of(*program, load);
  load.precision = Precision::kExact;
  const diagnostics::InputSource source(*program, load, inputs);
  const diagnostics::Tolerance tolerance = asked.or_for(internal::narrowest_float(*program, load));
  LoadOptions as_saved = load;
  as_saved.fuse = false;
  const Model unfused = internal::compile(program, as_saved, internal::Files::kKeepOpen);
  const Model fused = internal::compile(program, load);

  diagnostics::Comparison comparison(tolerance);
  Trial trial(unfused, fused, "fused");
  const std::string given =
      trial.run(source, tolerance, [&](const TensorMap& expected, const TensorMap& found) {
        return comparison.add(expected, found);
      });
  write_all(std::string(kStandardStream),
            fmt::format("Fused, with {}, against unfused\nInputs: {}\n\n{}{}",
                        diagnostics::counted(fusion_count(fused), "fusion"), given,
                        comparison.text("unfused", "fused"), trial.remark("unfused")));
  return comparison.agrees();
}

std::string narrowed_share(const Model& model, bool of_tables, Precision precision) {
  const DType format = precision == Precision::kInt8 ? DType::kInt8 : DType::kFloat16;
  std::int64_t all = 0;
  std::int64_t narrowed = 0;
  for (const StoredWeights& weights : model.weights()) {
    if (weights.is_table != of_tables) continue;
    ++all;
    if (weights.format == format) ++narrowed;
  }
  const std::string things = diagnostics::counted(all, of_tables ? "table" : "layer");
  if (precision == Precision::kExact || all == 0) return things + " unchanged";
  return fmt::format("{} of {} in {}", narrowed, things, to_string(precision));
}

std::shared_ptr<Program> open_exactly(const std::string& path, const LoadOptions& wide) {
  try {
    return internal::open_program(path, wide);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kFailedPrecondition) throw;
    rethrow_at(error, "the error can be measured only on the original model");
  }
}

bool verify_precision(const std::string& path, const LoadOptions& load,
                      const diagnostics::InputOptions& inputs,
                      const diagnostics::ToleranceOptions& asked) {
  LoadOptions wide = load;
  wide.precision = wide.table_precision = Precision::kExact;
  const std::shared_ptr<Program> program = open_exactly(path, wide);
  const diagnostics::InputSource source(*program, wide, inputs);
  const diagnostics::Tolerance tolerance = asked.or_for(internal::narrowest_float(*program, wide));
  const Model exact = internal::compile(program, wide);
  // From the files again, since narrowing a program's tables frees the originals.
  const Model narrow = Model::load(path, load);

  diagnostics::Deviation deviation;
  diagnostics::Comparison comparison(tolerance);
  Trial trial(exact, narrow, "narrowed");
  const std::string given =
      trial.run(source, tolerance, [&](const TensorMap& expected, const TensorMap& found) {
        deviation.add(expected, found);
        return comparison.add(expected, found);
      });
  const Precision products = load.precision.value_or(Precision::kExact);
  write_all(std::string(kStandardStream),
            fmt::format("Narrowed, with {} and {}, against exact\nInputs: {}\n\n{}{}{}",
                        narrowed_share(narrow, false, products),
                        narrowed_share(narrow, true, load.table_precision.value_or(products)),
                        given, deviation.text(),
                        asked.is_given() ? '\n' + comparison.text("exact", "narrowed") : "",
                        trial.remark("exact")));
  return deviation.is_measured() && (!asked.is_given() || comparison.agrees());
}

}  // namespace

bool verify(const std::string& path, const LoadOptions& load,
            const diagnostics::InputOptions& inputs,
            const diagnostics::ToleranceOptions& tolerance) {
  const bool is_narrow = load.precision.value_or(Precision::kExact) != Precision::kExact ||
                         load.table_precision.value_or(Precision::kExact) != Precision::kExact;
  return is_narrow ? verify_precision(path, load, inputs, tolerance)
                   : verify_fusion(path, load, inputs, tolerance);
}

}  // namespace fuseline::cli
