#include "io/streams/tar.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <cerrno>
#include <new>
#include <string_view>

#include "io/resources.hpp"
#include "io/text/words.hpp"

namespace dsl::detail::io {
namespace {

constexpr std::size_t tar_header_bytes = 512, tar_block_bytes = 64 << 10;

std::unique_ptr<archive, int (*)(archive*)> new_tar_parser() {
  std::unique_ptr<archive, int (*)(archive*)> parser(archive_read_new(), archive_read_free);
  if (!parser || archive_read_support_format_tar(parser.get()) != ARCHIVE_OK)
    throw std::bad_alloc();
  return parser;
}

std::string_view text_or_nothing(const char* text) { return text == nullptr ? "" : text; }

}  // namespace

class TarReader::Member final : public Source {
 public:
  Member(const TarReader& tar, Index size) : Source(tar.source_, tar.path_, size), tar_(tar) {
    if (size > tar.most_bytes_ - archive_filter_bytes(tar.archive_.get(), 0))
      fail(fmt::format("its header claims {} bytes, more than the archive can hold", size));
    check_unpacked_size(size / readers());
  }

 private:
  std::size_t produce(char* to, std::size_t count) override {
    const la_ssize_t produced = archive_read_data(tar_.archive_.get(), to, count);
    tar_.rethrow_source_failure();
    if (produced < 0) fail("the tar archive is cut short");
    return static_cast<std::size_t>(produced);
  }

  const TarReader& tar_;
};

bool is_tar(Source& source) {
  const std::string_view header = source.peek(tar_header_bytes);
  // To libarchive, zeros are an empty archive.
  return !header.starts_with('\0') &&
         archive_read_open_memory(new_tar_parser().get(), header.data(), header.size()) ==
             ARCHIVE_OK;
}

TarReader::TarReader(Source& source)
    : source_(source),
      most_bytes_(source.most_left()),
      block_(tar_block_bytes, '\0'),
      archive_(new_tar_parser()) {
  const auto read = [](archive*, void* self, const void** bytes) -> la_ssize_t {
    auto& tar = *static_cast<TarReader*>(self);
    *bytes = tar.block_.data();
    return tar.refill();
  };
  const int status = archive_read_open(archive_.get(), this, nullptr, read, nullptr);
  rethrow_source_failure();
  if (status != ARCHIVE_OK) source_.fail("the first tar header is damaged");
}

bool TarReader::next_file() {
  while (true) {
    if (contents_) contents_->skip(max_index);
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(archive_.get(), &entry);
    rethrow_source_failure();
    if (status == ARCHIVE_EOF) {
      source_.skip(max_index);  // as far as gzip's checksum
      return false;
    }
    // A name that the locale cannot spell is a warning too, with EILSEQ, and comes as it is.
    const bool is_sound =
        status == ARCHIVE_OK || (status == ARCHIVE_WARN && archive_errno(archive_.get()) == EILSEQ);
    if (!is_sound) {
      source_.fail(fmt::format("the tar header after {} is damaged ({})", quote(path_),
                               printable(text_or_nothing(archive_error_string(archive_.get())))));
    }
    path_ = text_or_nothing(archive_entry_pathname(entry));
    const Index size = archive_entry_size(entry);
    if (size < 0)
      source_.fail(
          fmt::format("the tar header of {} is damaged: its size is negative", quote(path_)));
    contents_ = std::make_unique<Member>(*this, size);
    if (archive_entry_filetype(entry) == AE_IFREG && archive_entry_hardlink(entry) == nullptr)
      return true;
  }
}

Index TarReader::refill() noexcept {
  try {
    return static_cast<Index>(source_.read(block_.data(), block_.size()));
  } catch (...) {
    source_failure_ = std::current_exception();
    return ARCHIVE_FATAL;
  }
}

void TarReader::rethrow_source_failure() const {
  if (source_failure_) std::rethrow_exception(source_failure_);
}

}  // namespace dsl::detail::io
