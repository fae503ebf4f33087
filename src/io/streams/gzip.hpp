// Reading and writing gzip streams.
#pragma once

#include <zlib.h>

#include <string>
#include <string_view>

#include "io/streams/stream.hpp"

namespace dsl::detail::io {

bool is_gzip(Source& source);

/// What `packed` unpacks to, a little at a time. Its checksum is verified when the end is read.
class GzipSource final : public Source {
 public:
  explicit GzipSource(Source& packed);
  ~GzipSource() override;

 private:
  std::size_t produce(char* to, std::size_t count) override;
  bool move_to(Index position) override;
  Index expected_size() const;
  bool has_input();
  bool start_next_member();

  Source& packed_;
  std::string input_;
  z_stream zlib_{};
  bool member_ended_ = false;
  Index bytes_in_ = 0, bytes_out_ = 0;
};

class GzipSink final : public Sink {
 public:
  explicit GzipSink(Sink& packed);
  ~GzipSink() override;

  void write(std::string_view bytes) override;
  void finish();

 private:
  void pack_input(int flush);

  Sink& packed_;
  std::string output_;
  z_stream zlib_{};
};

}  // namespace dsl::detail::io
