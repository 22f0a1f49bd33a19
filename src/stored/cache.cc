#include "stored/cache.h"

#include <fmt/ranges.h>
#include <link.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include "kernels/simd_targets.h"

namespace fuseline::stored {
namespace {

using Segment = ElfW(Phdr);

std::string build_id_in(std::string_view notes, std::size_t alignment) {
  const auto aligned = [&](std::size_t size) { return (size + alignment - 1) & -alignment; };
  for (ElfW(Nhdr) note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t start = aligned(sizeof note + note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note).starts_with("GNU"))
      return std::string(notes.substr(start, note.n_descsz));
    notes.remove_prefix(std::min(notes.size(), start + aligned(note.n_descsz)));
  }
  return {};
}

// Stops at the library or program that holds the engine, and so this very function.
int read_own_build_id(dl_phdr_info* module, std::size_t /*size*/, void* result) {
  const std::span<const Segment> segments(module->dlpi_phdr, module->dlpi_phnum);
  const auto holds_engine = [&](const Segment& segment) {
    const auto code = reinterpret_cast<std::uintptr_t>(&read_own_build_id);
    return segment.p_type == PT_LOAD &&
           code - (module->dlpi_addr + segment.p_vaddr) < segment.p_memsz;
  };
  if (std::ranges::none_of(segments, holds_engine)) return 0;
  std::string& id = *static_cast<std::string*>(result);
  for (const Segment& segment : segments) {
    if (segment.p_type != PT_NOTE || !id.empty()) continue;
    const auto* notes = std::bit_cast<const char*>(module->dlpi_addr + segment.p_vaddr);
    id = build_id_in({notes, segment.p_memsz}, std::max<std::size_t>(segment.p_align, 4));
  }
  return 1;
}

}  // namespace

std::string cache_key(std::vector<std::string> disabled_passes, ops::Precisions precisions,
                      const Extensions& extensions) {
  // A version number would not do: builds that share one may differ in their passes.
  static const std::string build = [] {
    std::string id;
    dl_iterate_phdr(read_own_build_id, &id);
    return id;
  }();
  if (build.empty() || extensions.has_fusions()) return {};
  std::ranges::sort(disabled_passes);
  return fmt::format("{:02x} {} {} {} {}",
                     fmt::join(std::vector<std::uint8_t>(build.begin(), build.end()), ""),
                     kernels::simd_targets().front().name, to_string(precisions.products),
                     to_string(precisions.tables), disabled_passes);
}

}  // namespace fuseline::stored
