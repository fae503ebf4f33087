// Kernels that find the patterns of assemblies and Kronecker products.
#pragma once

#include "codegen/prelude/patterns/index_abi.hpp"

namespace dsl::detail::prelude {

// The position that each element goes to.
struct PlaceElements {
  void operator()(long element) const {
    const long own = element / width;
    rows.set(element, row_dofs[own]);
    columns.set(element, col_dofs[own / height * width + element % width]);
  }

  GpuIndices row_dofs, col_dofs;
  long height, width;
  GpuIndices rows, columns;
};

// Some rows or columns of an assembly. Its elements come in groups: those of each row that the list
// names, or else the copies of each of the whole's elements.
struct AssemblyPart {
  long first_source(long row) const { return sources.offsets[whole.offsets[row]]; }
  long column_of(long source) const { return whole.columns[sources.row_of(source)]; }

  GpuCsr whole, sources;
  GpuCsr list;  // for columns, its transpose
  long of_columns, groups;
  GpuIndices starts;  // of the groups
};

struct CountPartElements {
  void operator()(long group) const {
    if (of.of_columns != 0) return of.starts.set(group, of.list.length(of.column_of(group)));
    const long row = of.list.columns[group];
    of.starts.set(group, of.first_source(row + 1) - of.first_source(row));
  }

  AssemblyPart of;
};

struct PlacePartElements {
  void operator()(long at) const {
    const long group = of.starts.segment_of(at, of.groups), within = at - of.starts[group];
    if (of.of_columns != 0) {
      const long entry = of.sources.row_of(group);
      place(at, of.whole.row_of(entry),
            of.list.columns[of.list.offsets[of.whole.columns[entry]] + within], group);
    } else {
      const long source = of.first_source(of.list.columns[group]) + within;
      place(at, group, of.column_of(source), source);
    }
  }

  void place(long at, long row, long col, long source) const {
    rows.set(at, row);
    columns.set(at, col);
    elements.set(at, of.sources.columns[source]);
  }

  AssemblyPart of;
  GpuIndices rows, columns, elements;
};

// A dense one has no arrays.
struct KroneckerSide {
  long start(long row) const { return offsets.data != nullptr ? offsets[row] : row * cols; }
  long length(long row) const { return start(row + 1) - start(row); }
  long column(long element) const {
    return offsets.data != nullptr ? columns[element] : element % cols;
  }

  GpuIndices offsets, columns;
  long rows, cols;
};

struct CountKronecker {
  void operator()(long row) const {
    counts.set(row, a.length(row / b.rows) * b.length(row % b.rows));
  }

  KroneckerSide a, b;
  GpuIndices counts;
};

struct ListKronecker {
  void operator()(long entry) const {
    const long row = to.row_of(entry), within = entry - to.offsets[row];
    const long across = b.length(row % b.rows);
    const long x = a.start(row / b.rows) + within / across;
    const long y = b.start(row % b.rows) + within % across;
    to.columns.set(entry, a.column(x) * b.cols + b.column(y));
    from_a.set(entry, x);
    from_b.set(entry, y);
  }

  KroneckerSide a, b;
  GpuCsr to;
  GpuIndices from_a, from_b;
};

}  // namespace dsl::detail::prelude
