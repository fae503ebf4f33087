#include "io/formats/matrix_market/matrix_market_header.hpp"

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "io/text/words.hpp"

namespace dsl::detail::io {
namespace {

[[noreturn]] void refuse_keyword(const Scanner& scanner, std::string_view found,
                                 std::string_view expected) {
  scanner.fail(found.empty()
                   ? fmt::format("the banner ends where {} should be", expected)
                   : fmt::format("the banner has {} where {} should be", quote(found), expected));
}

MarketFormat read_format(Scanner& scanner) {
  const std::string word = lower_case(scanner.word());
  if (word == "coordinate") return MarketFormat::coordinate;
  if (word == "array") return MarketFormat::array;
  refuse_keyword(scanner, word, "'coordinate' or 'array'");
}

MarketField read_field(Scanner& scanner) {
  const std::string word = lower_case(scanner.word());
  if (word == "real" || word == "double") return MarketField::real;
  if (word == "integer" || word == "unsigned-integer") return MarketField::integer;
  if (word == "pattern") return MarketField::pattern;
  if (word == "complex") scanner.fail("the data is complex; only real matrices are supported");
  refuse_keyword(scanner, word, "'real', 'integer' or 'pattern'");
}

MarketSymmetry read_symmetry(Scanner& scanner, MarketField field) {
  const std::string word = lower_case(scanner.word());
  if (word == "general") return MarketSymmetry::general;
  if (word == "symmetric") return MarketSymmetry::symmetric;
  if (field == MarketField::pattern) refuse_keyword(scanner, word, "'general' or 'symmetric'");
  if (word == "skew-symmetric") return MarketSymmetry::skew;
  if (word == "hermitian") return MarketSymmetry::symmetric;  // the same thing for real numbers
  refuse_keyword(scanner, word, "'general', 'symmetric' or 'skew-symmetric'");
}

MarketHeader read_banner(Scanner& scanner) {
  const std::string_view first = scanner.word();
  const std::string mark = lower_case(first);
  if (mark != "%%matrixmarket" && mark != "%matrixmarket") {
    scanner.fail(fmt::format("not a Matrix Market file: it starts with {}, not '%%MatrixMarket'",
                             quote(first)));
  }
  const std::string object = lower_case(scanner.word());
  if (object != "matrix") refuse_keyword(scanner, object, "'matrix'");

  MarketHeader header;
  header.format = read_format(scanner);
  header.field = read_field(scanner);
  header.symmetry = read_symmetry(scanner, header.field);
  scanner.end_line("the symmetry");
  if (header.format == MarketFormat::array && header.field == MarketField::pattern) {
    scanner.fail("an 'array' file lists values, so it cannot be a 'pattern'");
  }
  return header;
}

/// How many values an array file lists: the whole matrix, or one triangle.
Index array_entries(const Scanner& scanner, const MarketHeader& header) {
  Index all = 0;
  if (__builtin_mul_overflow(header.rows, header.cols, &all)) {
    scanner.fail(fmt::format("no file can hold {} x {} values", header.rows, header.cols));
  }
  if (header.symmetry == MarketSymmetry::general) return all;
  const Index below_diagonal = (all - header.rows) / 2;
  return header.symmetry == MarketSymmetry::skew ? below_diagonal : below_diagonal + header.rows;
}

void check_room_for_entries(const Scanner& scanner, const MarketHeader& header, Index bytes) {
  const int indices = header.format == MarketFormat::coordinate ? 2 : 0;
  const int words = indices + (header.field == MarketField::pattern ? 0 : 1);
  // A word needs a digit and a separator; the last of the file may do without the separator.
  if (header.entries > ceil_div(bytes, 2) / words) {
    scanner.fail(fmt::format("the size line calls for {} entries, but only {} bytes can follow it",
                             header.entries, bytes));
  }
}

}  // namespace

MarketHeader read_market_header(TextFile& file) {
  Scanner& scanner = file.scanner();
  if (!file.seek_line()) scanner.fail("the file is empty");
  MarketHeader header = read_banner(scanner);
  if (!file.seek_data()) scanner.fail("the file ends before the size line");
  header.rows = scanner.count("the number of rows");
  header.cols = scanner.count("the number of columns");
  if (header.symmetry != MarketSymmetry::general && header.rows != header.cols) {
    scanner.fail(fmt::format("a matrix given by one triangle must be square, but this is {} x {}",
                             header.rows, header.cols));
  }
  if (header.format == MarketFormat::coordinate) {
    header.entries = scanner.count("the number of entries");
    scanner.end_line("the number of entries");
  } else {
    header.entries = array_entries(scanner, header);
    scanner.end_line("the number of columns of an 'array'");
  }
  check_room_for_entries(scanner, header, file.most_bytes_left());
  return header;
}

}  // namespace dsl::detail::io
