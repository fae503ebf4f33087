// Interprets a row program, one value at a time over a chunk of elements: several short rows, or a
// piece of a long one.
#include <array>
#include <bitset>

#include "graph/function_table.hpp"
#include "runtime/cpu/built_in/built_in.hpp"
#include "runtime/cpu/built_in/fold.hpp"
#include "runtime/cpu/built_in/function_loops.hpp"

namespace dsl::detail {
namespace {

template <class T>
class RowInterpreter {
 public:
  RowInterpreter(const RowProgram& program, const BoundOperand& in, const BoundOperand& out)
      : program_(program), in_(in), out_(out) {}

  /// Does rows [first, last) of one matrix.
  void run(Index batch, Index first, Index last) {
    batch_ = batch;
    for (first_row_ = first; first_row_ < last; first_row_ += rows_) {
      take_rows(last);
      for (int id = 0; id <= program_.result(); ++id) {
        if (program_.values[id].per_row) compute_for_rows(id);
      }
      store_result();
    }
  }

 private:
  static constexpr Index chunk_length = 512, most_rows = 64;

  StoredRow<T> row_of(const BoundOperand& operand, Index row) const {
    return {operand, batch_, first_row_ + row};
  }

  /// As many whole rows as fit in a chunk, or else one.
  void take_rows(Index last) {
    length_ = rows_ = 0;
    for (; first_row_ + rows_ < last && rows_ < most_rows; ++rows_) {
      const Index count = row_of(in_, rows_).count;
      if (rows_ > 0 && length_ + count > chunk_length) break;
      starts_[rows_ + 1] = length_ += count;
    }
    chunk_start_ = 0;
    in_chunk_.reset();
  }

  template <class Visit>
  void for_chunks(const Visit& visit) {
    for (Index start = 0; start < length_; start += chunk_length) {
      if (std::exchange(chunk_start_, start) != start) in_chunk_.reset();
      visit();
    }
  }

  /// Calls `visit(row, place, count)` for the part of each row that is in the chunk, which starts
  /// at its element `chunk_start_`.
  template <class Visit>
  void for_rows_in_chunk(const Visit& visit) const {
    for (Index row = 0; row < rows_; ++row)
      visit(row, starts_[row],
            std::min(starts_[row + 1] - chunk_start_, chunk_length) - starts_[row]);
  }

  template <class Source>
  void apply(const RowValue& map, Index count, const Source& source, T* to) {
    const auto in = [&](std::size_t place) {
      return source(map.operands[place < map.operands.size() ? place : 0]);
    };
    loop_of<T>(map.function)(count, in(0), in(1), in(2), to);
  }

  /// A value at each element of the chunk.
  const T* elements(int id) {
    T* const to = elements_[id].data();
    if (in_chunk_[id]) return to;
    in_chunk_[id] = true;
    const RowValue& value = program_.values[id];
    if (value.per_row) {
      for_rows_in_chunk([&](Index row, Index place, Index count) {
        std::fill_n(to + place, count, of_rows_[id][row]);
      });
    } else if (value.code == RowValue::Code::load) {
      for_rows_in_chunk([&](Index row, Index place, Index count) {
        const StoredRow<T> from = row_of(in_, row);
        for (Index at = 0; at < count; ++at) to[place + at] = from[chunk_start_ + at];
      });
    } else {
      apply(
          value, std::min(length_ - chunk_start_, chunk_length),
          [&](int of) { return elements(of); }, to);
    }
    return to;
  }

  void compute_for_rows(int id) {
    const RowValue& value = program_.values[id];
    T* const to = of_rows_[id].data();
    if (value.code == RowValue::Code::map)
      return apply(value, rows_, [&](int of) { return of_rows_[of].data(); }, to);

    with_combiner(value.monoid, [&]<class Combiner>(Combiner monoid) {
      if (value.operands[0] == RowProgram::row) {  // it needs no copy
        for (Index row = 0; row < rows_; ++row) {
          const StoredRow<T> terms = row_of(in_, row);
          to[row] = static_cast<T>(
              folded(monoid, Combiner::identity, terms.data, terms.stride, terms.count));
        }
        return;
      }
      std::array<double, most_rows> totals;
      std::fill_n(totals.begin(), rows_, Combiner::identity);
      for_chunks([&] {
        const T* const terms = elements(value.operands[0]);
        for_rows_in_chunk([&](Index row, Index place, Index count) {
          totals[row] = folded(monoid, totals[row], terms + place, 1, count);
        });
      });
      for (Index row = 0; row < rows_; ++row) to[row] = static_cast<T>(totals[row]);
    });
  }

  void store_result() {
    if (program_.values.back().per_row) {
      for (Index row = 0; row < rows_; ++row)
        row_of(out_, row)[0] = of_rows_[program_.result()][row];
      return;
    }
    for_chunks([&] {
      const T* const results = elements(program_.result());
      for_rows_in_chunk([&](Index row, Index place, Index count) {
        const StoredRow<T> to = row_of(out_, row);
        for (Index at = 0; at < count; ++at) to[chunk_start_ + at] = results[place + at];
      });
    });
  }

  const RowProgram& program_;
  const BoundOperand &in_, &out_;

  Index batch_ = 0, first_row_ = 0, rows_ = 0;
  Index length_ = 0;                               ///< of those rows together
  std::array<Index, most_rows + 1> starts_ = {0};  ///< of each among them
  Index chunk_start_ = 0;                          ///< past 0 only in a long row
  std::bitset<RowProgram::most_values> in_chunk_;  ///< the values that `elements_` holds
  std::array<std::array<T, chunk_length>, RowProgram::most_values> elements_;
  std::array<std::array<T, most_rows>, RowProgram::most_values> of_rows_;
};

}  // namespace

void run_built_in(const built_in::AlongRows& kernel, Operands operands) {
  const BoundOperand& in = operands[0];
  const Index rows = in.shape.rows;
  double cost = 1;
  for (const RowValue& value : kernel.program.values)
    cost += value.per_row ? 0 : info_of(value.function).cost;
  with_compute_type(in.dtype, [&]<class T>(T) {
    parallel_for(in.shape.batch * rows, cost * work_in(in), [&](Index first, Index last) {
      RowInterpreter<T> interpreter(kernel.program, in, operands[1]);
      for (Index batch = first / rows; batch * rows < last; ++batch)
        interpreter.run(batch, std::max<Index>(first - batch * rows, 0),
                        std::min(last - batch * rows, rows));
    });
  });
}

}  // namespace dsl::detail
