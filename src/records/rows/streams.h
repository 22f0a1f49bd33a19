#pragma once

#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "fuseline/session.h"
#include "records/spool.h"

namespace fuseline::records {

// A session for each stream of rows, by key. Any stream may have another row at any time, so none
// can be dropped. Those that have waited longest go to a temporary file instead, once all would
// take too much memory. Any thread may use it.
class Streams {
 public:
  explicit Streams(Model model, std::int64_t most_bytes = default_bytes());

  // As it was put back, or else a new one. One thread may have a key's session at a time.
  Session take(const std::string& key);
  void put_back(const std::string& key, Session session);

 private:
  struct Stream;
  struct Resident {
    Session session;
    std::int64_t bytes;
    Stream* stream;
  };
  struct Stream {
    std::optional<std::list<Resident>::iterator> resident{};
    // Its part of the file, which it keeps for the next time.
    std::int64_t offset = 0;
    std::int64_t room = 0;
  };

  static std::int64_t default_bytes();
  void write_out(const Resident& resident);
  TensorMap read_back(const Stream& stream);

  const Model model_;
  const std::int64_t most_bytes_;

  std::mutex mutex_;
  std::unordered_map<std::string, Stream> streams_;
  std::list<Resident> residents_;  // The one that has waited longest is first.
  std::int64_t bytes_ = 0;
  std::optional<Spool> file_;
  std::int64_t file_bytes_ = 0;
};

}  // namespace fuseline::records
