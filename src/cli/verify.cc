#include "cli/verify.h"

#include "cli/output_file.h"
#include "compiler/internal.h"
#include "core/check.h"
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

}  // namespace

bool verify(const std::string& path, const LoadOptions& load,
            const diagnostics::InputOptions& inputs, const diagnostics::Tolerance& tolerance) {
  const std::shared_ptr<Program> program = internal::open_program(path, load);
  const diagnostics::InputSource source(*program, load, inputs);
  LoadOptions as_saved = load;
  as_saved.fuse = false;
  const Model unfused = internal::compile(program, as_saved, internal::Files::kKeepOpen);
  const Model fused = internal::compile(program, load);

  diagnostics::Comparison comparison(tolerance);
  bool is_random = false;
  // The batches are one stream, so a fault in the state shows in the calls that follow.
  Session unfused_stream = unfused.session();
  Session fused_stream = fused.session();
  const std::string given = source.for_each(unfused, [&](const TensorMap& batch, std::int64_t) {
    const TensorMap expected = run_as("the input was refused", unfused_stream, batch);
    const TensorMap found = run_as("only the fused model refused the input", fused_stream, batch);
    if (!comparison.add(expected, found) && !is_random) {
      is_random = !diagnostics::Comparison(tolerance).add(unfused.session().run(batch),
                                                          unfused.session().run(batch));
    }
    return true;
  });

  write_all(std::string(kStandardStream),
            fmt::format("Fused, with {}, against unfused\nInputs: {}\n\n{}{}",
                        diagnostics::counted(std::ssize(fused.fusions()), "fusion"), given,
                        comparison.text("unfused", "fused"),
                        is_random ? "The model is random: even unfused, two calls differ.\n" : ""));
  return comparison.agrees();
}

}  // namespace fuseline::cli
