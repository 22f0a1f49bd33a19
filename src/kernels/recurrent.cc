#include "kernels/recurrent.h"

#include <algorithm>
#include <array>
#include <functional>
#include <span>
#include <utility>

namespace fuseline::kernels {
namespace {

// Rows that walk through time together. More would push their state out of the cache.
constexpr std::int64_t kMostRows = 64;
// Inputs are projected this many at a time, or a little fewer: enough to run the product at full
// speed, and few enough for the gates to be in cache when their steps come. On Zen 3, 32 and 96
// were 2% and 6% slower for an LSTM of 64 units at batch 32, and the same for 512 units.
constexpr std::int64_t kChunkRows = 64;
static_assert(kChunkRows >= kMostRows, "a chunk holds at least one step");

// Leaves room for the widest vector, and keeps rows off multiples of 1 KiB, which collide in cache.
std::int64_t padded_stride(std::int64_t width) {
  constexpr std::int64_t kLine = 16;
  if (width == 0) return 0;
  const std::int64_t stride = round_up(width, kLine) + kLine;
  return stride % 256 == 0 ? stride + kLine : stride;
}

// A row of the batch, as the list of its live steps. Taking each row's n-th live step together,
// wherever it lies in time, makes lengths, masks and direction all the same to the loop.
struct Walk {
  std::int64_t row;
  std::int64_t live_steps;
  std::int64_t next_step;
};

std::int64_t length_of(const Sequences& sequences, std::int64_t row) {
  if (sequences.lengths == nullptr) return sequences.steps;
  return std::clamp<std::int64_t>(sequences.lengths[row], 0, sequences.steps);
}

bool is_masked(const Sequences& sequences, std::int64_t row, std::int64_t step) {
  return sequences.mask.data != nullptr && !*sequences.mask.at(row, step);
}

bool is_live(const Sequences& sequences, std::int64_t row, std::int64_t step) {
  return step < length_of(sequences, row) && !is_masked(sequences, row, step);
}

// Longest first, so that the rows still running are always the first ones.
std::vector<Walk> plan_walks(const Sequences& sequences) {
  std::vector<Walk> walks(sequences.batch);
  for (std::int64_t row = 0; row < sequences.batch; ++row) {
    const std::int64_t length = length_of(sequences, row);
    walks[row] = {row, length, sequences.reverse ? length - 1 : 0};
    if (sequences.mask.data == nullptr) continue;
    for (std::int64_t t = 0; t < length; ++t) walks[row].live_steps -= is_masked(sequences, row, t);
  }
  std::sort(walks.begin(), walks.end(), [](const Walk& a, const Walk& b) {
    return a.live_steps != b.live_steps ? a.live_steps > b.live_steps : a.row < b.row;
  });
  return walks;
}

// One thread's buffers, and its way through groups of rows.
class Walker {
 public:
  Walker(const Context& context, const Cell& cell, const Sequences& sequences,
         ConstRows shared_gates)
      : context_(context), cell_(cell), sequences_(sequences), shared_gates_(shared_gates) {
    const std::int64_t rows = std::min(sequences.batch, kMostRows);
    const std::int64_t chunk_rows =
        std::min(kChunkRows, rows * std::min(sequences.steps, kChunkRows));
    std::int64_t size = 0;
    const auto reserve = [&](std::int64_t count, std::int64_t width) {
      return std::pair(std::exchange(size, size + count * padded_stride(width)),
                       padded_stride(width));
    };
    const auto x = reserve(chunk_rows, cell.widths().x);
    const auto gates = reserve(chunk_rows, cell.widths().gates);
    const std::array h{reserve(rows, cell.widths().h), reserve(rows, cell.widths().h)};
    const auto h_sums = reserve(std::max<std::int64_t>(rows, 2), cell.widths().gates);
    const auto c = reserve(rows, cell.widths().c);
    const auto scratch = reserve(rows, cell.widths().scratch);
    memory_ = context.allocate(DType::kFloat32, {size});
    const auto place = [&](std::pair<std::int64_t, std::int64_t> reserved) {
      return MutableRows{memory_.mutable_data<float>().data() + reserved.first, reserved.second};
    };
    x_ = place(x);
    gates_ = place(gates);
    h_ = {place(h[0]), place(h[1])};
    h_sums_.rows = place(h_sums);
    c_ = place(c);
    scratch_ = place(scratch);
  }

  // At most kMostRows walks, longest first.
  void run(std::span<Walk> walks) {
    h_sums_.has_head_start = false;
    for (std::size_t i = 0; i < walks.size(); ++i) {
      copy_or_clear(sequences_.initial_h.from(walks[i].row).data, cell_.widths().h, h_[0][i]);
      copy_or_clear(sequences_.initial_c.from(walks[i].row).data, cell_.widths().c, c_[i]);
    }
    std::span<Walk> running = walks;
    for (std::int64_t step = 0; step < walks[0].live_steps;) {
      const std::int64_t end = project_chunk(running, step);
      for (std::int64_t first = 0; step < end; ++step) {
        running = still_running(running, step);
        advance(step, first, std::ssize(running));
        first += std::ssize(running);
      }
    }
    for (std::size_t i = 0; i < walks.size(); ++i) {
      finish(walks[i], h_[walks[i].live_steps % 2][i], c_[i]);
    }
  }

 private:
  static std::span<Walk> still_running(std::span<Walk> walks, std::int64_t step) {
    while (!walks.empty() && walks.back().live_steps <= step) walks = walks.first(walks.size() - 1);
    return walks;
  }

  // Gathers the inputs of as many steps as fit, and projects them. Returns the first step left out.
  std::int64_t project_chunk(std::span<Walk> walks, std::int64_t step) {
    const std::int64_t direction = sequences_.reverse ? -1 : 1;
    std::int64_t rows = 0;
    for (;; ++step) {
      walks = still_running(walks, step);
      if (walks.empty() || rows + std::ssize(walks) > kChunkRows) break;
      const std::int64_t chunk_steps = kChunkRows / std::ssize(walks);
      for (Walk& walk : walks) {
        while (is_masked(sequences_, walk.row, walk.next_step)) walk.next_step += direction;
        gather_inputs(walk, rows);
        const std::int64_t later = walk.next_step + direction * chunk_steps;
        later_inputs_[rows] =
            sequences_.x.at(walk.row, std::clamp<std::int64_t>(later, 0, sequences_.steps - 1));
        if (sequences_.outputs.data != nullptr) {
          destinations_[rows] = sequences_.outputs.at(walk.row, walk.next_step);
        }
        walk.next_step += direction;
        ++rows;
      }
    }
    if (shared_gates_.data == nullptr) cell_.project(context_, rows, x_, gates_);
    return step;
  }

  void gather_inputs(const Walk& walk, std::int64_t chunk_row) {
    if (shared_gates_.data != nullptr) {
      std::copy_n(shared_gates_[walk.next_step], cell_.widths().gates, gates_[chunk_row]);
    } else {
      std::copy_n(sequences_.x.at(walk.row, walk.next_step), cell_.widths().x, x_[chunk_row]);
    }
    if (sequences_.update_scales.data != nullptr) {
      update_scales_[chunk_row] = *sequences_.update_scales.at(walk.row, walk.next_step);
    }
  }

  // The CPU follows a few rows through time by itself.
  Lookahead lookahead(std::int64_t first, std::int64_t rows) const {
    constexpr std::int64_t kFewestRows = 4;
    if (rows < kFewestRows) return {};
    const std::int64_t output_width = sequences_.outputs.data != nullptr ? cell_.widths().h : 0;
    return {{later_inputs_.data() + first, 0, cell_.widths().x},
            {destinations_.data() + first, 0, output_width}};
  }

  // One step, whose rows start at row `first` of the chunk.
  void advance(std::int64_t step, std::int64_t first, std::int64_t rows) {
    const MutableRows next_h = h_[1 - step % 2];
    const bool is_scaled = sequences_.update_scales.data != nullptr;
    cell_.advance(context_, {{.rows = rows,
                              .h = h_[step % 2],
                              .next_h = next_h,
                              .sums = &h_sums_,
                              .is_h_zero = step == 0 && sequences_.initial_h.data == nullptr,
                              .backwards = step % 2 == 1},
                             gates_.from(first),
                             c_,
                             scratch_,
                             lookahead(first, rows),
                             is_scaled ? &update_scales_[first] : nullptr});
    if (sequences_.outputs.data == nullptr) return;
    for (std::int64_t i = 0; i < rows; ++i) {
      std::copy_n(next_h[i], cell_.widths().h, destinations_[first + i]);
    }
  }

  void finish(const Walk& walk, const float* h, const float* c) const {
    const Sequences& s = sequences_;
    const std::int64_t width = cell_.widths().h;
    if (s.final_h.data != nullptr) std::copy_n(h, width, s.final_h[walk.row]);
    if (s.final_c.data != nullptr) std::copy_n(c, cell_.widths().c, s.final_c[walk.row]);
    if (s.last_output.data != nullptr) {
      const bool is_h = (walk.live_steps > 0 || (s.repeat_initial_h && s.steps > 0)) &&
                        (s.repeat_output || is_live(s, walk.row, s.reverse ? 0 : s.steps - 1));
      copy_or_clear(is_h ? h : nullptr, width, s.last_output[walk.row]);
    }
    if (s.outputs.data != nullptr && walk.live_steps < s.steps) fill_skipped_steps(walk.row);
  }

  void fill_skipped_steps(std::int64_t row) const {
    const Sequences& s = sequences_;
    const float* repeated = s.repeat_initial_h ? s.initial_h.from(row).data : nullptr;
    for (std::int64_t i = 0; i < s.steps; ++i) {
      const std::int64_t t = s.reverse ? s.steps - 1 - i : i;
      if (!is_live(s, row, t)) {
        copy_or_clear(repeated, cell_.widths().h, s.outputs.at(row, t));
      } else if (s.repeat_output) {
        repeated = s.outputs.at(row, t);
      }
    }
  }

  const Context& context_;
  const Cell& cell_;
  const Sequences& sequences_;
  ConstRows shared_gates_;  // For each step, if all rows have one input.
  Tensor memory_;
  MutableRows x_;                 // A chunk's inputs, step after step.
  MutableRows gates_;             // Their projections.
  std::array<MutableRows, 2> h_;  // Steps write to these in turn.
  StateSums h_sums_;
  MutableRows c_;
  MutableRows scratch_;
  std::array<float, kChunkRows> update_scales_{};
  std::array<float*, kChunkRows> destinations_{};        // Where the chunk's outputs go.
  std::array<const float*, kChunkRows> later_inputs_{};  // What the next chunk will likely read.
};

// Threads that each keep their own rows never wait for each other. But they each read all the
// weights. With few rows or very many weights, one walker lets each product share out its columns.
std::int64_t walkers_for(const ThreadPool& threads, const Cell& cell, const Sequences& sequences) {
  if (threads.size() == 1) return 1;
  const std::int64_t batch = sequences.batch;
  const std::int64_t columns = cell.widths().gates;
  const WeightFormat format = cell.formats().state;
  if (batch <= kMostRows && outgrows_core(cell.widths().h, columns, format)) return 1;
  const std::int64_t by_columns = parts_for_step(threads, batch, cell.widths().h, columns, format);
  if (by_columns > 1 && batch < 3 * by_columns) return 1;
  const double row_nanoseconds =
      product_nanoseconds(sequences.steps, cell.widths().x + cell.widths().h, columns, format);
  return std::min<std::int64_t>(threads.size(), threads.parts_for(batch, row_nanoseconds));
}

// The input's share of the gates at each step, if all rows have one input. Otherwise undefined.
Tensor project_shared_input(const Context& context, const Cell& cell, const Sequences& sequences) {
  if (sequences.batch == 1 || sequences.x.row_stride != 0 || cell.widths().x == 0) return {};
  Tensor gates = context.allocate(DType::kFloat32, {sequences.steps, cell.widths().gates});
  cell.project(context, sequences.steps, {sequences.x.data, sequences.x.step_stride},
               {gates.mutable_data<float>().data(), cell.widths().gates});
  return gates;
}

}  // namespace

Cell::Cell(const Widths& widths, const MatrixView& weights, std::vector<float> bias,
           const CellFormats& formats)
    : widths_(widths),
      formats_(formats),
      input_weights_(pack_shared(weights.slice_rows(0, weights.rows - widths.h), formats.input)),
      bias_(std::move(bias)) {}

void Cell::project(const Context& context, std::int64_t rows, ConstRows x,
                   MutableRows gates) const {
  if (input_weights_->depth() == widths_.x) {
    multiply(context, {.rows = rows, .a = x, .epilogue = {.bias = {bias_.data(), 0}}, .c = gates},
             *input_weights_);
    return;
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    std::transform(bias_.begin(), bias_.end(), x[row], gates[row], std::plus());
  }
}

void run_sequences(const Context& context, const Cell& cell, const Sequences& sequences) {
  const bool has_results = (sequences.outputs.data != nullptr && sequences.steps > 0) ||
                           sequences.final_h.data != nullptr || sequences.final_c.data != nullptr ||
                           sequences.last_output.data != nullptr;
  if (sequences.batch == 0 || !has_results) return;
  context.expect_room(sequences.batch, sizeof(Walk));
  const std::vector<Walk> walks = plan_walks(sequences);
  const std::int64_t count = walkers_for(context.threads(), cell, sequences);
  const Tensor shared = project_shared_input(context, cell, sequences);
  const ConstRows shared_gates{shared.defined() ? shared.data<float>().data() : nullptr,
                               cell.widths().gates};
  std::vector<Walker> walkers;
  walkers.reserve(count);
  while (std::ssize(walkers) < count) walkers.emplace_back(context, cell, sequences, shared_gates);

  // Rows are dealt out like cards, which gives each walker as many long ones as the next.
  const auto walk_share = [&](std::int64_t walker) {
    const std::int64_t share = divide_up(sequences.batch - walker, count);
    const std::int64_t group_size = divide_up(share, divide_up(share, kMostRows));
    std::array<Walk, kMostRows> group;
    for (std::int64_t first = 0; first < share; first += group_size) {
      const std::int64_t size = std::min(group_size, share - first);
      for (std::int64_t i = 0; i < size; ++i) group[i] = walks[(first + i) * count + walker];
      context.check_deadline();  // Rows with no steps reach no product, which would.
      walkers[walker].run(std::span(group).first(size));
    }
  };
  if (count == 1) return walk_share(0);
  context.threads().run(count, walk_share);
}

}  // namespace fuseline::kernels
