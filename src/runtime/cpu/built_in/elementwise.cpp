// Built-in kernels that compute or move one element at a time.
#include "codegen/prelude/math.hpp"
#include "graph/function_table.hpp"
#include "graph/sizes/layouts.hpp"
#include "runtime/cpu/blas/strided_matrix.hpp"
#include "runtime/cpu/built_in/built_in.hpp"
#include "runtime/cpu/built_in/function_loops.hpp"
#include "runtime/cpu/loops.hpp"
#include "runtime/cpu/streamed_copy.hpp"

namespace dsl::detail {
namespace {

constexpr Index chunk_length = 512;

constexpr Index square_side = 32;

template <class T>
using Chunk = std::array<T, chunk_length>;

/// Elements [first, first + count) of `shape`: in place if they are contiguous and of type `T`,
/// else converted into `chunk`.
template <class T>
const T* read_chunk(const BoundOperand& operand, const Shape& shape, Index first, Index count,
                    Chunk<T>& chunk) {
  const T* result = chunk.data();
  T* to = chunk.data();
  for_each_run(shape, operand.layout, first, count, [&](Index offset, Index stride, Index run) {
    with_storage_type(operand.dtype, [&]<class From>(From) {
      const From* from = operand.as<From>() + offset;
      if constexpr (std::is_same_v<T, From>) {
        if (run == count && stride == 1) return void(result = from);
      }
      for (Index at = 0; at < run; ++at) to[at] = static_cast<T>(from[at * stride]);
    });
    to += run;
  });
  return result;
}

double work_of_map(Function function, const BoundOperand& out) {
  return work_in(out) * (1 + info_of(function).cost) / 2;
}

/// Through the result's compute type. A `double` is rounded to 16 bits before it comes here.
template <class T>
void convert_elements(Operands operands) {
  const BoundOperand& out = operands.back();
  const Shape shape = stored_shape(out);
  const Index total = element_count(shape);
  parallel_for_each(
      ceil_div(total, chunk_length), work_of_map(Function::copy, out), [&](Index index) {
        const Index first = index * chunk_length, count = std::min(chunk_length, total - first);
        Chunk<T> chunk;
        const T* next = read_chunk(operands.front(), shape, first, count, chunk);
        with_storage_type(out.dtype, [&]<class To>(To) {
          for_each_run(shape, out.layout, first, count, [&](Index offset, Index stride, Index run) {
            To* const to = out.as<To>() + offset;
            for (Index at = 0; at < run; ++at) to[at * stride] = static_cast<To>(next[at]);
            next += run;
          });
        });
      });
}

template <class T>
void map_in_row_order(Function function, Operands operands) {
  const BoundOperand& out = operands.back();
  const Shape shape = stored_shape(out);
  const Index total = element_count(shape);
  const FunctionLoop<T> loop = loop_of<T>(function);
  const double work = work_of_map(function, out);
  parallel_for_each(ceil_div(total, chunk_length), work, [&](Index index) {
    const Index first = index * chunk_length, count = std::min(chunk_length, total - first);
    std::array<Chunk<T>, 3> chunks;
    std::array<const T*, 3> in = {};
    for (std::size_t place = 0; place < in.size(); ++place) {
      in[place] = place + 1 < operands.size()
                      ? read_chunk(operands[place], shape, first, count, chunks[place])
                      : in[0];
    }
    Chunk<T> results;
    const T* next = nullptr;
    for_each_run(shape, out.layout, first, count, [&](Index offset, Index stride, Index run) {
      T* to = out.as<T>() + offset;
      if (run == count && stride == 1) return loop(count, in[0], in[1], in[2], to);
      if (next == nullptr) {
        loop(count, in[0], in[1], in[2], results.data());
        next = results.data();
      }
      for (Index at = 0; at < run; ++at) to[at * stride] = *next++;
    });
  });
}

/// Each square of each operand is copied into the order of the result, and used up in the cache.
template <class T>
void map_in_squares(Function function, Operands operands) {
  using Matrix = StridedMatrix<T>;
  const BoundOperand& out = operands.back();
  const Shape& shape = out.shape;
  const FunctionLoop<T> loop = loop_of<T>(function);
  const Index down = ceil_div(shape.rows, square_side), across = ceil_div(shape.cols, square_side);
  const double work = work_of_map(function, out);
  for_each_row({shape.batch, down * across, 1}, work, [&](Index batch, Index square) {
    const Index i = square / across * square_side, j = square % across * square_side;
    const Matrix to = Matrix::of(out, batch).block(i, j, square_side, square_side);
    std::array<std::array<T, square_side * square_side>, 4> buffers;
    const auto buffer = [&](std::size_t place) {
      return to.runs_down() ? Matrix::packed(buffers[place].data(), to.rows, to.cols)
                            : Matrix::packed(buffers[place].data(), to.cols, to.rows).transposed();
    };
    const std::size_t inputs = operands.size() - 1;
    for (std::size_t place = 0; place < inputs; ++place) {
      const Layout& layout = operands[place].layout;
      const Matrix from{operands[place].as<T>() + layout.at(batch, i, j), to.rows, to.cols,
                        layout.row, layout.col};
      copy_matrix(from, buffer(place));
    }
    const auto in = [&](std::size_t place) { return buffers[place < inputs ? place : 0].data(); };
    loop(to.rows * to.cols, in(0), in(1), in(2), buffers[inputs].data());
    copy_matrix(buffer(inputs), to);
  });
}

template <class T>
void map_elements(Function function, Operands operands) {
  const bool crosswise = std::ranges::any_of(operands, has_long_columns);
  (crosswise ? map_in_squares<T> : map_in_row_order<T>)(function, operands);
}

/// Sets each stored element of `out` to `element(batch, row, column, entry)`.
template <class T, class Element>
void fill_by_position(const BoundOperand& out, const Element& element) {
  for_each_row(out.shape, 4 * work_in(out), [&](Index batch, Index i) {
    const StoredRow<T> row(out, batch, i);
    for (Index at = 0; at < row.count; ++at)
      row[at] = element(batch, i, row.column(at), row.first_entry + at);
  });
}

template <class T>
void sample_elements(Operands operands) {
  const BoundOperand& a = operands[0];
  fill_by_position<T>(operands[1], [&](Index k, Index i, Index j, Index) {
    return a.as<T>()[a.layout.at(k, i, j)];
  });
}

template <class T>
void realign_elements(Operands operands) {
  const BoundOperand& a = operands[0];
  fill_by_position<T>(operands[1], [&](Index k, Index, Index, Index entry) {
    const Index source = (*a.index_map)[entry];
    return source < 0 ? 0 : a.as<T>()[a.layout.at(k, source, 0)];
  });
}

/// Combines each entry of a sparse part into the entry of `out` that the index map names.
template <class T>
void paste_entries(Function function, Operands operands) {
  const BoundOperand &part = operands[0], &out = operands[1];
  const Index entries = part.pattern->entries();
  const FunctionLoop<T> loop = loop_of<T>(function);
  const Shape chunks{part.shape.batch, ceil_div(entries, chunk_length), 1};
  if (chunks.empty()) return;
  for_each_row(chunks, 4 * work_in(part), [&](Index k, Index chunk) {
    const Index first = chunk * chunk_length, count = std::min(chunk_length, entries - first);
    const auto target = [&](Index at) -> T& {
      return out.as<T>()[out.layout.at(k, (*out.index_map)[first + at], 0)];
    };
    Chunk<T> totals = {}, terms = {};
    for (Index at = 0; at < count; ++at) {
      totals[at] = target(at);
      terms[at] = part.as<T>()[part.layout.at(k, first + at, 0)];
    }
    loop(count, totals.data(), terms.data(), terms.data(), totals.data());
    for (Index at = 0; at < count; ++at) target(at) = totals[at];
  });
}

template <class T>
void generate_elements(bool is_noise, Operands operands) {
  const Layout& layout = operands[0].layout;
  fill_by_position<T>(operands.back(), [&](Index k, Index i, Index j, Index) -> T {
    const Index position = generator_position(layout, k, i, j);
    if (!is_noise) return position <= 0 ? 1 : 0;
    return prelude::math::noise(*operands[1].as<std::uint64_t>(), position);
  });
}

template <class T>
void densify_elements(Operands operands) {
  const BoundOperand& out = operands[1];
  for_each_row(out.shape, work_in(out), [&](Index batch, Index i) {
    const StoredRow<T> from(operands[0], batch, i), to(out, batch, i);
    for (Index col = 0; col < to.count; ++col) to[col] = 0;
    for (Index at = 0; at < from.count; ++at) to[from.column(at)] = from[at];
  });
}

}  // namespace

void run_built_in(const built_in::Map& kernel, Operands operands) {
  if (kernel.function == Function::copy && can_stream_copy(operands.front(), operands.back()))
    return stream_copy(operands.front(), operands.back());
  with_compute_type(operands.back().dtype,
                    [&]<class T>(T) { map_elements<T>(kernel.function, operands); });
}

void run_built_in(const built_in::Convert& /*kernel*/, Operands operands) {
  with_compute_type(operands.back().dtype, [&]<class T>(T) { convert_elements<T>(operands); });
}

void run_built_in(const built_in::Sample& /*kernel*/, Operands operands) {
  with_compute_type(operands.back().dtype, [&]<class T>(T) { sample_elements<T>(operands); });
}

void run_built_in(const built_in::Realign& /*kernel*/, Operands operands) {
  with_compute_type(operands.back().dtype, [&]<class T>(T) { realign_elements<T>(operands); });
}

void run_built_in(const built_in::Densify& /*kernel*/, Operands operands) {
  with_compute_type(operands.back().dtype, [&]<class T>(T) { densify_elements<T>(operands); });
}

void run_built_in(const built_in::Paste& kernel, Operands operands) {
  with_compute_type(operands.back().dtype,
                    [&]<class T>(T) { paste_entries<T>(kernel.function, operands); });
}

void run_built_in(const built_in::Generate& kernel, Operands operands) {
  with_compute_type(operands.back().dtype,
                    [&]<class T>(T) { generate_elements<T>(kernel.is_noise, operands); });
}

}  // namespace dsl::detail
