// A strip of rows on the CPU. Each row has a lane, so a tile is kept column by column, and nothing
// that runs along a row crosses lanes.
#pragma once

#include "codegen/prelude/combiners.hpp"
#include "codegen/prelude/lanes.hpp"
#include "codegen/prelude/tiles/tile_abi.hpp"

namespace dsl::detail::prelude {

// The columns of one tile.
struct TileSpan {
  long first;
  int count;
  const unsigned long long* words;  // null if the mask fills it
  long earlier;                     // columns of the strip's tiles before it
};

class Strip {
 public:
  explicit Strip(StripWork& work)
      : top(work.strip * strip_rows),
        rows(work.domain.rows - top < strip_rows ? int(work.domain.rows - top) : strip_rows),
        work_(work) {
    work.scratch_bytes = 0;
  }

  // All scratch is taken first. A call that is given none only measures it.
  template <class T>
  T* take(long count) {
    const long start = work_.scratch_bytes;
    work_.scratch_bytes += (count * sizeof(T) + 63) / 64 * 64;
    return has_scratch() ? (T*)((char*)work_.scratch + start) : nullptr;
  }
  bool has_scratch() const { return work_.scratch != nullptr; }

  template <class T>
  T* take_column_sums(long count) {
    const long start = column_sum_bytes_;
    column_sum_bytes_ += count * sizeof(T);
    return has_scratch() ? (T*)((char*)work_.column_sums + start) : nullptr;
  }

  const TileOperand& operand(int place) const { return work_.operands[place]; }
  long member_of(const TileOperand& of) const { return work_.member / of.repeats; }
  template <class Stored>
  Stored* matrix(const TileOperand& of) const {
    return (Stored*)of.data + member_of(of) * of.batch;
  }

  // Lanes past the last row repeat it.
  long row_in(int lane) const { return top + (lane < rows ? lane : rows - 1); }
  long cols() const { return work_.domain.cols; }

  template <class T>
  long cols_to_keep() const {
    const long most = work_.kept_bytes / (strip_rows * sizeof(T));
    return cols() < most ? cols() : most;
  }

  template <class Body>
  void for_each_tile(Body body) const {
    long earlier = 0;
    for_tiles(work_.domain, work_.strip, tile_cols,
              [&](long first, int count, const unsigned long long* words) {
                body(TileSpan{first, count, words, earlier});
                earlier += count;
              });
  }

  const long top;
  const int rows;

 private:
  StripWork& work_;
  long column_sum_bytes_ = 0;
};

// The vectors of a kernel whose widest type is `Widest`. All have as many lanes.
template <class Widest>
struct StripLanes {
  static constexpr int count = width<Widest>;
  template <class T>
  using Of = typename VectorOf<T, count * sizeof(T)>::Aligned;

  template <class T>
  static Of<T>& at(T* lanes) {
    return *(Of<T>*)lanes;
  }

  template <class T, class V>
  static Of<T> converted(V x) {
    return __builtin_convertvector(x, Of<T>);
  }

  // `x` in the lanes that the mask has in column `c`, of those from row `r`.
  template <class Op, class V>
  static V masked(const TileSpan& tile, int c, int r, V x) {
    if (tile.words == nullptr) return x;
    using Word = typename math::Traits<V>::Word;
    static constexpr Word bits[] = {1,   2,   4,    8,    16,   32,   64,    128,
                                    256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    const math::Bits<V> own = *(const typename VectorOf<Word, sizeof(V)>::Unaligned*)bits << r;
    return (own & Word(tile.words[c])) != 0 ? x : math::splat<V>(Op::identity);
  }
};

// A value for each row.
template <class T>
struct PerRow {
  PerRow() = default;
  explicit PerRow(double x) {
    for (T& each : lanes) each = T(x);
  }
  operator T*() { return lanes; }

  template <class Stored>
  void load(const Strip& strip, int place) {
    const TileOperand& from = strip.operand(place);
    const Stored* const column = strip.matrix<Stored>(from);
    for (int r = 0; r < strip_rows; ++r) lanes[r] = column[strip.row_in(r) * from.row];
  }

  void store(const Strip& strip, int place) const {
    const TileOperand& to = strip.operand(place);
    for (int r = 0; r < strip.rows; ++r) strip.matrix<T>(to)[(strip.top + r) * to.row] = lanes[r];
  }

  alignas(2 *
          vector_bytes) T lanes[strip_rows];  // a vector of floats is summed into one of doubles
};

// Division is slow, and one by a power of two gives the same bits as a product.
template <class T>
struct RowDivisor {
  explicit RowDivisor(const PerRow<T>& divisors) {
    for (int r = 0; r < strip_rows; ++r) {
      reciprocals.lanes[r] = 1 / divisors.lanes[r];
      is_power_of_two &= math::binade(divisors.lanes[r]) == math::abs(divisors.lanes[r]);
    }
  }

  template <class V>
  V divide(V x, V divisor, int r) const {
    return is_power_of_two ? x * *(const V*)(reciprocals.lanes + r) : x / divisor;
  }

  PerRow<T> reciprocals;
  bool is_power_of_two = true;
};

// What brings sums that were relative to one shift to the next. A shift falls only where its row
// has summed nothing, or nothing finite.
template <class V>
inline V rescaling(V shift, V next) {
  return math::exp_up_to_zero(shift < next ? shift - next : V{});
}

}  // namespace dsl::detail::prelude
