// Writing Matrix Market text, with the fewest digits that give each value back.
#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <string>

#include "api/tensors/tensors.hpp"
#include "io/formats/writers.hpp"
#include "io/text/nan_payload.hpp"

namespace dsl::detail::io {
namespace {

/// Gathers lines of numbers, so that the sink gets them in large pieces.
class NumberLines {
 public:
  explicit NumberLines(Sink& sink) : sink_(sink), text_(piece + longest_line, '\0') {}

  void add_index(Index index) {
    add(index + 1);
    text_[used_++] = ' ';
  }

  template <class T>
  void end_with(T value) {
    add(value);
    if (std::isnan(value) && NanPayload<T>::of(value) != NanPayload<T>::usual) {
      const std::string payload = fmt::format("({:#x})", NanPayload<T>::of(value));
      used_ += payload.copy(&text_[used_], payload.size());
    }
    text_[used_++] = '\n';
    if (used_ >= piece) flush();
  }

  void flush() {
    sink_.write({text_.data(), used_});
    used_ = 0;
  }

 private:
  static constexpr std::size_t piece = std::size_t{256} << 10, longest_line = 128;

  template <class Number>
  void add(Number number) {
    used_ = std::to_chars(&text_[used_], &text_.back(), number).ptr - text_.data();
  }

  Sink& sink_;
  std::string text_;
  std::size_t used_ = 0;
};

}  // namespace

void write_matrix_market(Sink& sink, const Term& tensor) {
  const Shape& shape = tensor.type.shape;
  const Layout& layout = tensor.array.layout;
  const Pattern* const pattern = tensor.array.pattern.get();
  sink.write(fmt::format("%%MatrixMarket matrix {} real general\n{} {}{}\n",
                         pattern ? "coordinate" : "array", shape.rows, shape.cols,
                         pattern ? fmt::format(" {}", pattern->entries()) : ""));
  if (shape.empty()) return;

  NumberLines lines(sink);
  with_compute_type(tensor.type.dtype, [&]<class T>(T) {
    const T* const values = operand_of(tensor).as<T>();
    if (pattern == nullptr) {
      for (Index j = 0; j < shape.cols; ++j) {
        for (Index i = 0; i < shape.rows; ++i) lines.end_with(values[layout.at(0, i, j)]);
      }
      return;
    }
    for (Index i = 0; i < shape.rows; ++i) {
      for (Index entry = pattern->begin(i); entry < pattern->end(i); ++entry) {
        lines.add_index(i);
        lines.add_index(pattern->column(entry));
        lines.end_with(values[layout.at(0, entry, 0)]);
      }
    }
  });
  lines.flush();
}

}  // namespace dsl::detail::io
