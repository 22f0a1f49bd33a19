#include "diagnostics/synthetic/samples.h"

#include <algorithm>
#include <cmath>

#include "compiler/internal.h"
#include "core/check.h"
#include "diagnostics/synthetic/elements.h"
#include "diagnostics/text.h"
#include "fuseline/session.h"

namespace fuseline::diagnostics {
namespace {

using Role = InputHints::Role;

constexpr std::int64_t kDefaultLength = 16;
constexpr std::int64_t kMostSparseRank = 8;
constexpr std::size_t kMostBatches = 8;
constexpr std::size_t kEnoughBytes = 16 << 20;
constexpr std::int64_t kMostItems = std::int64_t{1} << 26;
// A synthetic number might keep a loop running for ever.
constexpr std::chrono::seconds kPatience(60);

bool has_rank(const SyntheticInput& input, std::size_t rank) {
  return input.spec.shape && input.spec.shape->size() == rank;
}

bool is_sparse_part(const SyntheticInput& input) {
  const Role role = input.hints.role;
  return role == Role::kIndices || role == Role::kRowIds || role == Role::kRowSplits;
}

// A role inferred from the graph stands only if the input has the shape for it.
Role checked_role(const SyntheticInput& input) {
  const PartialShape& shape = input.spec.shape;
  const bool is_open = !shape || (!shape->empty() && shape->front() < 0);
  const bool has_columns =
      has_rank(input, 2) && shape->back() > 0 && shape->back() <= kMostSparseRank;
  const Role role = input.hints.role;
  switch (role) {
    case Role::kIndices: return is_open && (!shape || has_rank(input, 2)) ? role : Role::kValues;
    case Role::kRowIds:
      if (is_open && has_columns) return Role::kIndices;
      [[fallthrough]];
    case Role::kRowSplits: return is_open && (!shape || has_rank(input, 1)) ? role : Role::kValues;
    case Role::kDenseShape: return !shape || has_rank(input, 1) ? role : Role::kValues;
    case Role::kKeepProbability:
    case Role::kDropRate: return !shape || shape->empty() ? role : Role::kValues;
    default: return role;
  }
}

// A dense shape that no sparse op reads is still known by its size.
bool looks_like_dense_shape(const SyntheticInput& input,
                            const std::vector<SyntheticInput>& inputs) {
  if (!is_integer(input.spec.dtype) || !has_rank(input, 1) || input.hints.id_limit) return false;
  const std::int64_t rank = input.spec.shape->front();
  return rank > 0 && std::ranges::any_of(inputs, [&](const SyntheticInput& other) {
           return other.hints.role == Role::kIndices && has_rank(other, 2) &&
                  other.spec.shape->back() == rank;
         });
}

void apply(const CompositeSpec& composite, std::vector<SyntheticInput>& inputs) {
  const bool is_sparse = composite.kind == CompositeSpec::Kind::kSparse;
  for (SyntheticInput& input : inputs) {
    const auto found = std::ranges::find(composite.parts, input.spec.key);
    if (found == composite.parts.end()) continue;
    const auto part = static_cast<int>(found - composite.parts.begin());
    if (part == (is_sparse ? 1 : 0)) {
      input.hints.role = Role::kValues;
      input.hints.per_entry = true;
      input.depth = is_sparse ? 0 : static_cast<int>(composite.parts.size()) - 1;
    } else if (is_sparse) {
      input.hints.role = part == 0 ? Role::kIndices : Role::kDenseShape;
    } else {
      input.hints.role = Role::kRowSplits;
      input.depth = part - 1;
    }
  }
}

// The inputs to generate, each with the role that the signature or the graph gives it.
std::vector<SyntheticInput> inputs_of(const Signature& signature, std::vector<InputHints> hints) {
  std::vector<SyntheticInput> inputs;
  for (std::size_t i = 0; i < signature.inputs.size(); ++i) {
    const TensorSpec& spec = signature.inputs[i];
    // A default serves, unless it would have to agree with the batch.
    const bool has_rows = spec.shape && std::ranges::count(*spec.shape, -1) > 0;
    if (spec.default_value.defined() && !has_rows) continue;
    SyntheticInput& input = inputs.emplace_back(
        SyntheticInput{{spec.key, {}, spec.dtype, spec.shape}, std::move(hints[i])});
    input.hints.role = checked_role(input);
  }
  for (const CompositeSpec& composite : signature.composite_inputs) apply(composite, inputs);
  const bool has_entries = std::ranges::any_of(inputs, is_sparse_part);
  for (SyntheticInput& input : inputs) {
    input.hints.per_entry &= has_entries;
    if (input.hints.role == Role::kValues && looks_like_dense_shape(input, inputs)) {
      input.hints.role = Role::kDenseShape;
    }
  }
  return inputs;
}

// The sizes to try for the batch: the one asked for, if it is dynamic, and then the one that an
// input fixes. Where none does, a constant inside may still fix it, most likely at 1.
std::vector<std::int64_t> batch_sizes(const std::vector<SyntheticInput>& inputs,
                                      std::int64_t asked) {
  bool is_open = false;
  std::int64_t fixed = 0;
  for (const SyntheticInput& input : inputs) {
    const Role role = input.hints.role;
    if (role == Role::kDenseShape || role == Role::kKeepProbability || role == Role::kDropRate ||
        has_rank(input, 0)) {
      continue;
    }
    const std::int64_t size =
        input.spec.shape ? (*input.spec.shape)[input.hints.time_major ? 1 : 0] : -1;
    is_open |= size < 0;
    if (size > 0 && fixed == 0) fixed = size;
  }
  fixed = std::max<std::int64_t>(fixed, 1);
  if (!is_open) return {fixed};
  return fixed != asked ? std::vector{asked, fixed} : std::vector{asked};
}

// About how many values one row of an input takes. A file may declare any size, hence a double.
double items_in_a_row(const SyntheticInput& input, std::int64_t length) {
  auto items = static_cast<double>(length);
  for (const FieldHints& field : input.hints.fields) {
    const auto repeats = static_cast<double>(field.is_repeated || field.is_list ? length : 1);
    items += std::max(static_cast<double>(length), repeats * static_cast<double>(field.item_size));
  }
  // A dense tensor of numbers has a limit of its own.
  const bool is_shape = input.hints.role == Role::kDenseShape;
  if (input.spec.shape &&
      (is_shape || is_sparse_part(input) || input.spec.dtype == DType::kString)) {
    for (std::size_t axis = is_shape ? 0 : 1; axis < input.spec.shape->size(); ++axis) {
      items *= static_cast<double>(std::max<std::int64_t>((*input.spec.shape)[axis], 1));
    }
  }
  return std::ldexp(items, std::max(input.depth - 1, 0));  // Each level doubles the rows.
}

void expect_room_for(const std::vector<SyntheticInput>& inputs, std::int64_t rows,
                     std::int64_t length) {
  double items = 1;
  for (const SyntheticInput& input : inputs) items = std::max(items, items_in_a_row(input, length));
  if (items * static_cast<double>(rows) <= kMostItems) return;
  fail(ErrorCode::kResourceExhausted,
       "{} rows of length {} are too many synthetic inputs for this model", rows, length);
}

// From the most thorough to the most likely to be accepted.
std::vector<Style> styles_for(std::int64_t rows, std::int64_t length) {
  return {{.rows = rows, .length = length, .is_uneven = true, .has_empty_rows = true},
          {.rows = rows, .length = length, .is_uneven = true},
          {.rows = rows, .length = length},
          {.rows = rows,
           .length = length,
           .is_uneven = true,
           .has_empty_rows = true,
           .has_single_items = true},
          {.rows = rows, .length = length, .is_uneven = true, .has_single_items = true},
          {.rows = rows, .length = length, .is_batch_major = true},
          {.rows = rows, .length = length, .is_tame = true},
          {.rows = rows, .length = 1},
          {.rows = rows, .length = 1, .is_tame = true}};
}

std::string describe(const Style& style, const Batch& batch) {
  std::string text = counted(style.rows, "row");
  const bool is_uneven = style.is_uneven && style.rows > 1;
  const std::string_view least = !is_uneven ? "" : style.has_empty_rows ? "0 to " : "1 to ";
  if (batch.has_sequences || (batch.has_items && !style.has_single_items)) {
    text += fmt::format(" of length {}{}", batch.is_uneven ? least : "", style.length);
  }
  if (batch.has_items && style.has_single_items) text += ", with at most one value in a list";
  return text + (style.is_tame ? ", with no integer but 0 and 1" : "");
}

std::size_t byte_size(const TensorMap& tensors) {
  std::size_t bytes = 0;
  for (const auto& [key, tensor] : tensors) {
    bytes += tensor.byte_size();
    if (tensor.dtype() != DType::kString) continue;
    for (const std::string_view text : tensor.data<std::string_view>()) bytes += text.size();
  }
  return bytes;
}

// Throws if the model refuses one of them.
Samples accepted(const Model& judge, const std::vector<SyntheticInput>& inputs, const Style& style,
                 std::uint64_t seed) {
  Samples samples{.rows = style.rows};
  Random seeds(seed);
  Session stream = judge.session();
  for (std::size_t bytes = 0; bytes < kEnoughBytes && samples.batches.size() < kMostBatches;) {
    Batch batch = make_batch(inputs, style, seeds.bits());
    stream.run(batch.inputs, {.timeout = kPatience});
    bytes += byte_size(batch.inputs);
    samples.description = describe(style, batch);
    samples.batches.push_back(std::move(batch.inputs));
  }
  return samples;
}

[[noreturn]] void give_up(std::string_view refusal) {
  fail(ErrorCode::kFailedPrecondition,
       "the model refused every synthetic input; give a real one with --input. The last "
       "error was: {}",
       refusal);
}

}  // namespace

SampleMaker::SampleMaker(Program& program, const LoadOptions& options, const KnownShapes& shapes) {
  internal::GraphHints hints = internal::hints_of(program, options);
  Signature& signature = hints.signature;
  for (TensorSpec& input : signature.inputs) {
    const auto known = shapes.find(input.key);
    if (!input.shape && known != shapes.end()) input.shape = known->second;
  }
  inputs_ = inputs_of(signature, std::move(hints.inputs));
  steps_ = hints.steps;
}

Samples SampleMaker::make(const Model& judge, const SampleOptions& options) const {
  std::int64_t length = steps_ ? std::min(*steps_, options.length.value_or(*steps_))
                               : options.length.value_or(kDefaultLength);
  for (const SyntheticInput& input : inputs_) {
    if (input.hints.role == Role::kIndices)
      length = std::min(length, input.hints.width.value_or(length));
  }
  length = std::max<std::int64_t>(length, 1);
  std::string refusal;
  for (const std::int64_t rows : batch_sizes(inputs_, options.batch_size)) {
    expect_room_for(inputs_, rows, length);
    for (const Style& style : styles_for(rows, length)) {
      try {
        Samples samples = accepted(judge, inputs_, style, options.seed);
        if (rows != options.batch_size) samples.description += " (the model fixes the batch size)";
        return samples;
      } catch (const Error& error) {
        if (error.code() == ErrorCode::kResourceExhausted || error.code() == ErrorCode::kInternal)
          throw;
        if (error.code() == ErrorCode::kDeadlineExceeded) give_up(error.what());
        // The error for the simplest input says most about what could not be guessed.
        refusal = error.what();
      }
    }
  }
  give_up(refusal);
}

}  // namespace fuseline::diagnostics
