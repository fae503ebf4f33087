#include "io/streams/gzip.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <new>

#include "io/resources.hpp"

namespace dsl::detail::io {
namespace {

/// zlib's way of asking for the gzip wrapper.
constexpr int gzip_window_bits = MAX_WBITS + 16;
/// Bytes for each call of zlib, whose counts have 32 bits.
constexpr std::size_t gzip_step = std::size_t{64} << 10;

Bytef* zlib_bytes(const char* bytes) { return reinterpret_cast<Bytef*>(const_cast<char*>(bytes)); }

}  // namespace

bool is_gzip(Source& source) { return source.peek(2) == "\x1F\x8B"; }

GzipSource::GzipSource(Source& packed)
    : Source(packed.name(), saturating_product(packed.most_left(), best_deflate_ratio),
             packed.readers()),
      packed_(packed),
      input_(gzip_step, '\0') {
  if (inflateInit2(&zlib_, gzip_window_bits) != Z_OK) throw std::bad_alloc();
}

GzipSource::~GzipSource() { inflateEnd(&zlib_); }

std::size_t GzipSource::produce(char* to, std::size_t count) {
  const auto room = static_cast<uInt>(std::min(count, 16 * gzip_step));
  zlib_.next_out = zlib_bytes(to);
  zlib_.avail_out = room;
  while (zlib_.avail_out == room) {
    if (member_ended_ && !start_next_member()) return 0;
    if (!has_input()) fail("the gzip data is cut short");
    const int status = inflate(&zlib_, Z_NO_FLUSH);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    member_ended_ = status == Z_STREAM_END;
    if (status != Z_OK && !member_ended_) {
      fail(fmt::format("the gzip data is damaged: {}", zlib_.msg ? zlib_.msg : zError(status)));
    }
  }
  bytes_out_ += room - zlib_.avail_out;
  check_unpacked_size(expected_size() / readers());
  return room - zlib_.avail_out;
}

bool GzipSource::move_to(Index position) {
  if (position != 0) return false;
  packed_.rewind();
  inflateReset(&zlib_);
  zlib_.avail_in = 0;
  member_ended_ = false;
  bytes_in_ = bytes_out_ = 0;
  return true;
}

/// gzip does not state a large size, and unpacking all the way to the limit would take minutes. So
/// after a fair sample, the rest is taken to have shrunk as much.
Index GzipSource::expected_size() const {
  constexpr Index fair_sample = Index{256} << 20;
  if (bytes_out_ < fair_sample || packed_.most_left() == max_index) return bytes_out_;
  return saturating_sum(bytes_out_,
                        saturating_product(packed_.most_left(), bytes_out_ / bytes_in_));
}

bool GzipSource::has_input() {
  if (zlib_.avail_in == 0) {
    zlib_.next_in = zlib_bytes(input_.data());
    zlib_.avail_in = static_cast<uInt>(packed_.read(input_.data(), input_.size()));
    bytes_in_ += zlib_.avail_in;
  }
  return zlib_.avail_in > 0;
}

/// Joined gzip files are one file, as bgzip writes them, and tar may pad the last with zeros.
bool GzipSource::start_next_member() {
  for (; has_input(); ++zlib_.next_in, --zlib_.avail_in) {
    if (*zlib_.next_in == 0) continue;
    inflateReset(&zlib_);
    member_ended_ = false;
    return true;
  }
  return false;
}

GzipSink::GzipSink(Sink& packed) : packed_(packed), output_(gzip_step, '\0') {
  constexpr int usual_memory_level = 8;
  if (deflateInit2(&zlib_, Z_BEST_SPEED, Z_DEFLATED, gzip_window_bits, usual_memory_level,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
}

GzipSink::~GzipSink() { deflateEnd(&zlib_); }

void GzipSink::write(std::string_view bytes) {
  for (std::size_t first = 0; first < bytes.size(); first += gzip_step) {
    zlib_.next_in = zlib_bytes(&bytes[first]);
    zlib_.avail_in = static_cast<uInt>(std::min(gzip_step, bytes.size() - first));
    pack_input(Z_NO_FLUSH);
  }
}

void GzipSink::finish() { pack_input(Z_FINISH); }

void GzipSink::pack_input(int flush) {
  do {
    zlib_.next_out = zlib_bytes(output_.data());
    zlib_.avail_out = static_cast<uInt>(output_.size());
    deflate(&zlib_, flush);  // with its memory in hand, it cannot fail
    packed_.write({output_.data(), output_.size() - zlib_.avail_out});
  } while (zlib_.avail_out == 0);
}

}  // namespace dsl::detail::io
