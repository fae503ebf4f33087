#include "io/streams/zip.hpp"

#include <fmt/core.h>
#include <zip.h>

#include <algorithm>
#include <cerrno>
#include <new>

#include "io/text/words.hpp"

namespace dsl::detail::io {
namespace {

using ZipSourcePtr = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

struct ZipError : zip_error_t {
  ZipError() { zip_error_init(this); }
  ZipError(const ZipError&) = delete;
  ZipError& operator=(const ZipError&) = delete;
  ~ZipError() { zip_error_fini(this); }
};

class ZipContents final : public Source {
 public:
  ZipContents(const Source& file, Index file_bytes, zip_t* archive, const zip_stat_t& member)
      : Source(file, member.name,
               static_cast<Index>(std::min<zip_uint64_t>(member.size, max_index))),
        left_(most_bytes_),
        member_(zip_fopen_index(archive, member.index, 0), zip_fclose) {
    if (!member_) fail(fmt::format("cannot be unpacked: {}", zip_strerror(archive)));
    if (member.comp_method != ZIP_CM_STORE && member.comp_method != ZIP_CM_DEFLATE) {
      fail("it is compressed by a method that NumPy does not use; pack it with deflate");
    }
    const Index ratio = member.comp_method == ZIP_CM_STORE ? 1 : best_deflate_ratio;
    const auto packed = static_cast<Index>(std::min<zip_uint64_t>(member.comp_size, file_bytes));
    if (left_ > saturating_product(packed, ratio)) {
      fail(fmt::format("its header claims {} bytes, more than the archive can hold", member.size));
    }
    check_unpacked_size(left_);
  }

 private:
  std::size_t produce(char* to, std::size_t count) override {
    const zip_int64_t done = zip_fread(member_.get(), to, std::min(count, std::size_t{1} << 30));
    if (done < 0) fail(fmt::format("it is damaged: {}", zip_file_strerror(member_.get())));
    if (done > left_) fail("it is damaged: it is longer than its header says");
    left_ -= done;
    return done;
  }

  Index left_;
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member_;
};

/// Answers libzip's requests from a file that can seek.
class SeekingZipSource {
 public:
  /// The result owns it. Null if there is no memory.
  static zip_source_t* create(Source& file) {
    auto* const self = new SeekingZipSource(file);
    zip_source_t* const source = zip_source_function_create(answer, self, nullptr);
    if (source == nullptr) delete self;
    return source;
  }

 private:
  explicit SeekingZipSource(Source& file) : file_(file), size_(file.most_left()) {}

  static zip_int64_t answer(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    auto* const source = static_cast<SeekingZipSource*>(self);
    if (command == ZIP_SOURCE_FREE) {
      delete source;
      return 0;
    }
    try {
      return source->serve(data, length, command);
    } catch (...) {  // no exception may pass through libzip
      zip_error_set(&source->error_, ZIP_ER_READ, errno);
      return -1;
    }
  }

  zip_int64_t serve(void* data, zip_uint64_t length, zip_source_cmd_t command) {
    const Index position = size_ - file_.most_left();
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_OPEN: return file_.seek(0) ? 0 : -1;
      case ZIP_SOURCE_CLOSE: return 0;
      case ZIP_SOURCE_READ: return static_cast<Index>(file_.read(static_cast<char*>(data), length));
      case ZIP_SOURCE_TELL: return position;
      case ZIP_SOURCE_SEEK: {
        const Index to = zip_source_seek_compute_offset(position, size_, data, length, &error_);
        return to >= 0 && file_.seek(to) ? 0 : -1;
      }
      case ZIP_SOURCE_STAT: {
        auto* const status = static_cast<zip_stat_t*>(data);
        zip_stat_init(status);
        status->valid = ZIP_STAT_SIZE;
        status->size = size_;
        return sizeof *status;
      }
      case ZIP_SOURCE_ERROR: return zip_error_to_data(&error_, data, length);
      default: zip_error_set(&error_, ZIP_ER_OPNOTSUPP, 0); return -1;
    }
  }

  Source& file_;
  Index size_;
  ZipError error_;
};

Buffer<char> remaining_bytes(Source& source) {
  constexpr Index step = Index{64} << 10;
  Buffer<char> bytes;
  if (source.most_left() != max_index) bytes.reserve(source.most_left() + step);
  for (Index done = step; done == step;) {
    done = static_cast<Index>(source.read(bytes.extend(step), step));
    bytes.truncate(bytes.size() - step + done);
  }
  return bytes;
}

/// The archive shares the ownership of `source`.
zip_t* open_zip(const ZipSourcePtr& source, int flags, zip_error_t* error) {
  if (!source) throw std::bad_alloc();
  zip_t* const archive = zip_open_from_source(source.get(), flags, error);
  if (archive != nullptr) zip_source_keep(source.get());
  return archive;
}

/// Writing to memory fails only for the lack of it.
void expect_memory(bool succeeded) {
  if (!succeeded) throw std::bad_alloc();
}

void add_member(zip_t* archive, const ZipMember& member) {
  std::vector<zip_buffer_fragment_t> parts;
  for (const std::string_view part : {std::string_view(member.header), member.data}) {
    if (part.empty()) continue;
    parts.push_back({reinterpret_cast<zip_uint8_t*>(const_cast<char*>(part.begin())), part.size()});
  }
  zip_source_t* const contents = zip_source_buffer_fragment(archive, parts.data(), parts.size(), 0);
  expect_memory(contents != nullptr);
  const zip_int64_t index = zip_file_add(archive, member.name.c_str(), contents, 0);
  if (index < 0) zip_source_free(contents);
  // With a fixed date, equal tensors give equal files.
  constexpr zip_uint16_t first_of_january_1980 = 1 << 5 | 1;
  expect_memory(index >= 0 && zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
                zip_file_set_dostime(archive, index, 0, first_of_january_1980, 0) == 0);
}

}  // namespace

void DiscardZip::operator()(::zip* archive) const { zip_discard(archive); }

bool is_zip(Source& source) {
  return source.peek(4) == "PK\x03\x04" || source.peek(4) == "PK\x05\x06";
}

ZipReader::ZipReader(Source& file) : file_(file) {
  const bool seeks = file.most_left() != max_index && file.seek(0);
  if (!seeks) loaded_ = remaining_bytes(file);
  file_bytes_ = seeks ? file.most_left() : loaded_.size();
  ZipError error;
  const ZipSourcePtr source(seeks
                                ? SeekingZipSource::create(file)
                                : zip_source_buffer_create(loaded_.data(), file_bytes_, 0, &error),
                            zip_source_free);
  archive_.reset(open_zip(source, ZIP_RDONLY, &error));
  if (!archive_) {
    file.fail(
        fmt::format("the zip archive is damaged or cut short: {}", zip_error_strerror(&error)));
  }
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive_.get(), 0); ++index) {
    const char* const name = zip_get_name(archive_.get(), index, 0);
    names_.emplace_back(name != nullptr ? name : "");
  }
}

bool ZipReader::has(std::string_view name) const {
  return std::find(names_.begin(), names_.end(), name) != names_.end();
}

std::unique_ptr<Source> ZipReader::open(const std::string& name) const {
  if (std::count(names_.begin(), names_.end(), name) > 1) {
    file_.fail(fmt::format("the archive holds {} more than once", quote(name)));
  }
  zip_stat_t member;
  if (zip_stat(archive_.get(), name.c_str(), 0, &member) != 0) {
    file_.fail(fmt::format("the archive has no {}; it holds {}", quote(name), quote_some(names_)));
  }
  return std::make_unique<ZipContents>(file_, file_bytes_, archive_.get(), member);
}

void write_zip(Sink& sink, const std::vector<ZipMember>& members) {
  // libzip goes back to fill in sizes and checksums, so it writes to memory first.
  const ZipSourcePtr packed(zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  std::unique_ptr<zip_t, DiscardZip> archive(open_zip(packed, ZIP_TRUNCATE, nullptr));
  expect_memory(archive != nullptr);
  for (const ZipMember& member : members) add_member(archive.get(), member);
  zip_t* const closing = archive.release();
  if (zip_close(closing) != 0) archive.reset(closing);
  expect_memory(archive == nullptr && zip_source_open(packed.get()) == 0);

  std::string piece(std::size_t{64} << 10, '\0');
  while (const zip_int64_t count = zip_source_read(packed.get(), piece.data(), piece.size())) {
    expect_memory(count > 0);
    sink.write({piece.data(), static_cast<std::size_t>(count)});
  }
}

}  // namespace dsl::detail::io
