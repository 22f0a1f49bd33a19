// A failure that comes of the moment, and not of the model, must not be remembered.
#include <unistd.h>

#include <filesystem>

#include "core/check.h"
#include "core/process_memory.h"
#include "serving/metrics.h"
#include "serving/models/manager.h"
#include "serving/servable.h"
#include "support/checks.h"
#include "support/demo_model.h"

namespace fuseline::serving {
namespace {

TEST(PassingFailures, DoNotCostASignatureItsOtherShapes) {
  const Model model = Model::load(test::kDemoModel, {.threads = 1});
  const TensorMap flat = {{"words", test::demo_sentences(1, 0).at("words").reshaped({6})}};
  const AnyShapes any_shapes;
  const std::int64_t limit = ProcessMemory::limit();
  ProcessMemory::set_limit(1);
  EXPECT_TRUE(test::refuses([&] { any_shapes.stand_in(model, flat); }, "no room",
                            ErrorCode::kResourceExhausted));
  ProcessMemory::set_limit(limit);
  EXPECT_NE(any_shapes.stand_in(model, flat), nullptr);
}

TEST(PassingFailures, DoNotUseUpAVersionsLoads) {
  namespace fs = std::filesystem;
  const fs::path base = fs::temp_directory_path() / fmt::format("fuseline-room-{}", getpid());
  fs::create_directories(base);
  fs::create_directory_symlink(fs::absolute(test::kDemoModel), base / "1");
  Metrics metrics(false);
  ModelManager models({.quiet_time = {}, .most_retries = 0}, metrics);

  const std::int64_t limit = ProcessMemory::limit();
  ProcessMemory::set_limit(1);
  models.configure(single_model("m", base.string()));
  const auto progress = models.progress(std::chrono::minutes(5));
  ProcessMemory::set_limit(limit);
  ASSERT_TRUE(progress);
  EXPECT_EQ(progress->status.code, Code::kResourceExhausted);

  while (models.status({.name = "m"})[0].state != VersionState::kAvailable) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  fs::remove_all(base);
}

}  // namespace
}  // namespace fuseline::serving
