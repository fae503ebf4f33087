// A text file, read in blocks of whole lines: its header in order, and the rest on all threads.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "io/streams/stream.hpp"
#include "io/text/scanner.hpp"

namespace dsl::detail::io {

/// One thread's way of reading the body of a file.
class BlockParser {
 public:
  virtual ~BlockParser() = default;

  /// Reads up to `most` lines of data, and returns how many. It may be called again on a block.
  virtual Index parse(Scanner& block, Index most) = 0;
  /// Hands over what it last parsed. Blocks come here one at a time, in the file's order.
  virtual void keep(Index lines_before) = 0;
};

enum class Comments : bool { skipped, parsed };

class TextFile {
 public:
  /// Refuses `source` if it is known not to be plain text.
  TextFile(Source& source, Dialect dialect);

  /// As the scanner's, but to the end of the file.
  bool seek_line();
  bool seek_data();
  Scanner& scanner() { return scanner_; }

  /// At most this many bytes follow the scanner's line.
  Index most_bytes_left() const;

  /// Reads each line of data that is left with `parse(scanner)`, which gives a `Record` and may be
  /// called on any thread. `keep(records, lines_before)` gets them in order; `lines_before` makes
  /// the line numbers that `parse` saw into the file's. More than `most` lines are refused.
  template <class Record, Comments = Comments::skipped, class Parse, class Keep>
  Index read_records(Index most, const Parse& parse, const Keep& keep);

 private:
  friend class BodyReading;
  using NewParser = std::function<std::unique_ptr<BlockParser>()>;

  /// The next lines, held in `storage`, or nothing at the end of the file.
  std::string_view read_block(std::string& storage);
  bool next_block();
  Index read_body(Index most, const NewParser& new_parser);

  Source& source_;
  Dialect dialect_;
  std::string block_;
  std::string unfinished_line_;
  bool last_newline_added_ = false;
  Scanner scanner_;
};

template <class Record, Comments comments, class Parse, class Keep>
Index TextFile::read_records(Index most, const Parse& parse, const Keep& keep) {
  class RecordParser final : public BlockParser {
   public:
    RecordParser(const Parse& parse_line, const Keep& keep_records)
        : parse_(parse_line), keep_(keep_records) {}

    Index parse(Scanner& block, Index room) override {
      records_.clear();
      const auto seek = [&] {
        return comments == Comments::parsed ? block.seek_line() : block.seek_data();
      };
      // With push_back, a record goes through the stack, and reloading it stalls.
      for (; room > 0 && seek(); --room) {
        Record& record = records_.emplace_back();
        record = parse_(block);
      }
      return std::ssize(records_);
    }

    void keep(Index lines_before) override {
      keep_(std::span<const Record>(records_), lines_before);
    }

   private:
    const Parse& parse_;
    const Keep& keep_;
    std::vector<Record> records_;
  };
  return read_body(most, [&] { return std::make_unique<RecordParser>(parse, keep); });
}

}  // namespace dsl::detail::io
