#include "import/trace/updates.h"

#include "core/check.h"

namespace fuseline::importer {

std::vector<Write> updates_of(const Tracer& tracer) {
  std::vector<Write> updates;
  for (const Write& write : tracer.writes()) {
    if (write.target == nullptr) {
      fail(ErrorCode::kUnimplemented,
           "{} ({}) changes {}, which is chosen during the call; write to each variable or table "
           "in a branch of its own",
           write.site.name().node_name(), write.site.node().op,
           write.site.input(0).name().node_name());
    }
    const bool is_fixed_table = write.target->op.find("Mutable") == std::string_view::npos &&
                                write.target->role == Role::kTable;
    if (!is_fixed_table) updates.push_back(write);
  }
  return updates;
}

}  // namespace fuseline::importer
