#include "records/spool.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "core/check.h"

namespace fuseline::records {

Spool::Spool() {
  const char* folder = std::getenv("TMPDIR");
  folder_ = folder != nullptr && *folder != '\0' ? folder : "/tmp";
  std::string path = folder_ + "/fuseline-XXXXXX";
  const int descriptor = mkstemp(path.data());
  expect(descriptor >= 0);
  unlink(path.c_str());
  file_.reset(fdopen(descriptor, "w+b"));
  if (!file_) close(descriptor);
  expect(file_ != nullptr);
}

void Spool::write(std::string_view bytes) {
  expect(bytes.empty() || std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
}

std::size_t Spool::read(void* room, std::size_t size) {
  const std::size_t count = std::fread(room, 1, size, file_.get());
  expect(std::ferror(file_.get()) == 0);
  return count;
}

void Spool::seek(std::int64_t position) { expect(fseeko(file_.get(), position, SEEK_SET) == 0); }

std::int64_t Spool::position() const { return ftello(file_.get()); }

void Spool::expect(bool succeeded) const {
  if (succeeded) return;
  fail(ErrorCode::kResourceExhausted,
       "{}: a temporary file cannot be written: {}; TMPDIR can name another folder", folder_,
       std::generic_category().message(errno));
}

}  // namespace fuseline::records
