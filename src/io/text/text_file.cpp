#include "io/text/text_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <utility>

#include "dsl/errors.hpp"
#include "io/resources.hpp"

namespace dsl::detail::io {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
constexpr std::size_t longest_line = std::size_t{64} << 20;

/// The first bytes of files that people mistake for plain text, and what to tell them.
constexpr std::pair<std::string_view, std::string_view> foreign_formats[] = {
    {"\x1F\x8B", "the file is compressed with gzip more than once; unpack it first"},
    {"BZh", "the file is compressed with bzip2; unpack it first"},
    {"\xFD\x37zXZ", "the file is compressed with xz; unpack it first"},
    {"\x28\xB5\x2F\xFD", "the file is compressed with zstd; unpack it first"},
    {"PK\x03\x04", "the file is a zip archive, not text"},
    {"\x93NUMPY", "the file is a NumPy array, not text"},
    {"\x89HDF", "the file is HDF5, not text"},
    {"MATLAB ", "the file is MATLAB's; from SuiteSparse, get the Matrix Market form"},
    {"\xFF\xFE", "the file is UTF-16 text; save it as UTF-8"},
    {"\xFE\xFF", "the file is UTF-16 text; save it as UTF-8"},
};

/// The length of the whole lines at the front. A last CR is left, since its LF may follow.
std::size_t whole_lines_length(std::string_view text) {
  if (text.ends_with('\r')) text.remove_suffix(1);
  return text.rend() -
         std::find_if(text.rbegin(), text.rend(), [](char c) { return is_line_end(c); });
}

}  // namespace

/// Threads take blocks in turn, parse them at the same time, and hand them over in turn. Only then
/// is it known how many lines came before, so a block with a fault is parsed again to name its
/// line. The fault reported is thus the file's first, with any number of threads.
class BodyReading {
 public:
  BodyReading(TextFile& file, Index most) : file_(file), most_(most) {}

  Index run(const TextFile::NewParser& new_parser) {
    lines_ = file_.scanner_.lines_passed();
    parse_in_order(*new_parser(), file_.scanner_.unread());
    if (!file_.unfinished_line_.empty() || !file_.source_.peek(1).empty()) {
      on_each_thread([&] { work(*new_parser()); });
    }
    if (failure_) std::rethrow_exception(failure_);
    file_.scanner_ = scanner_for({}, lines_);
    return records_;
  }

 private:
  struct Parsed {
    Index records, lines;
  };

  Scanner scanner_for(std::string_view block, Index lines_before) const {
    return {file_.source_, file_.dialect_, block, lines_before};
  }

  void work(BlockParser& parser) {
    std::string storage;
    for (bool more = true; more && !failed_;) {
      Index turn = 0;
      std::exception_ptr failure;
      std::string_view block;
      std::optional<Parsed> parsed;
      try {
        block = take_block(storage, turn);
        parsed = parse_ahead(parser, block);
      } catch (...) {
        failure = std::current_exception();
      }
      in_turn(turn, [&] {
        if (failure) std::rethrow_exception(failure);
        if (!parsed || parsed->records > most_ - records_) return parse_in_order(parser, block);
        parser.keep(lines_);
        records_ += parsed->records;
        lines_ += parsed->lines;
      });
      more = !block.empty();
    }
  }

  std::string_view take_block(std::string& storage, Index& turn) {
    const std::lock_guard lock(reading_);
    turn = turns_given_++;
    if (std::exchange(source_broke_, true)) return {};
    const std::string_view block = file_.read_block(storage);
    source_broke_ = false;
    return block;
  }

  std::optional<Parsed> parse_ahead(BlockParser& parser, std::string_view block) const {
    try {
      Scanner scanner = scanner_for(block, 0);
      const Index records = parser.parse(scanner, max_index);
      return Parsed{records, scanner.lines_passed()};
    } catch (const FileError&) {
      return std::nullopt;
    }
  }

  void parse_in_order(BlockParser& parser, std::string_view block) {
    Scanner scanner = scanner_for(block, lines_);
    records_ += parser.parse(scanner, most_ - records_);
    if (scanner.seek_data()) {
      scanner.fail(fmt::format("the header calls for {} entries, but the file goes on", most_));
    }
    parser.keep(0);
    lines_ = scanner.lines_passed();
  }

  template <class Action>
  void in_turn(Index turn, const Action& action) {
    std::unique_lock lock(keeping_);
    turn_passed_.wait(lock, [&] { return turns_done_ == turn; });
    try {
      if (!failed_) action();
    } catch (...) {
      failure_ = std::current_exception();
      failed_ = true;
    }
    ++turns_done_;
    turn_passed_.notify_all();
  }

  TextFile& file_;
  const Index most_;
  std::atomic<bool> failed_ = false;

  std::mutex reading_;
  Index turns_given_ = 0;
  bool source_broke_ = false;

  std::mutex keeping_;
  std::condition_variable turn_passed_;
  Index turns_done_ = 0, records_ = 0, lines_ = 0;
  std::exception_ptr failure_;
};

TextFile::TextFile(Source& source, Dialect dialect)
    : source_(source), dialect_(dialect), scanner_(source, dialect, {}, 0) {
  for (const auto& [signature, advice] : foreign_formats) {
    if (source.peek(signature.size()) == signature) scanner_.fail(advice);
  }
  while (source.peek(byte_order_mark.size()) == byte_order_mark) {
    source.take(byte_order_mark.size());
  }
}

bool TextFile::seek_line() {
  while (!scanner_.seek_line()) {
    if (!next_block()) return false;
  }
  return true;
}

bool TextFile::seek_data() {
  while (!scanner_.seek_data()) {
    if (!next_block()) return false;
  }
  return true;
}

Index TextFile::most_bytes_left() const {
  const Index after_line = std::ssize(scanner_.unread()) - std::ssize(scanner_.rest_of_line()) - 1;
  const Index held = after_line + std::ssize(unfinished_line_) - (last_newline_added_ ? 1 : 0);
  return saturating_sum(source_.most_left(), std::max<Index>(held, 0));
}

std::string_view TextFile::read_block(std::string& storage) {
  std::size_t filled = unfinished_line_.size(), length = 0;
  storage.replace(0, filled, unfinished_line_);
  for (bool ended = false; length == 0 && !ended;) {
    if (filled >= longest_line) {
      source_.fail(fmt::format("a line is longer than {} MiB", longest_line >> 20));
    }
    const std::size_t wanted = std::max(text_block_bytes(), filled);
    storage.resize(std::max(storage.size(), filled + wanted + 2));
    const std::size_t count = source_.read(&storage[filled], wanted);
    filled += count;
    ended = count < wanted;
    last_newline_added_ = ended && filled > 0 && !is_line_end(storage[filled - 1]);
    if (last_newline_added_) storage[filled++] = '\n';
    length = ended ? filled : whole_lines_length({storage.data(), filled});
  }
  unfinished_line_.assign(storage, length, filled - length);
  storage[length] = '\0';
  return {storage.data(), length};
}

bool TextFile::next_block() {
  scanner_ = Scanner(source_, dialect_, read_block(block_), scanner_.lines_passed());
  return !scanner_.unread().empty();
}

Index TextFile::read_body(Index most, const NewParser& new_parser) {
  return BodyReading(*this, most).run(new_parser);
}

}  // namespace dsl::detail::io
