// `s.t() * x`, by adding each row of `s` into sums for its columns. The rows are cut into parts
// that have sums of their own, at places that depend on the sizes alone, so results repeat exactly.
#include <algorithm>
#include <bit>

#include "ir/monoids.hpp"
#include "runtime/cpu/built_in/sparse_products.hpp"
#include "runtime/cpu/loops.hpp"
#include "runtime/patterns/csr.hpp"

namespace dsl::detail {
namespace {

/// Each part clears and adds up a sum for every column, so it needs several entries for each.
Index scattering_parts(const Pattern& pattern) {
  constexpr Index least_entries = 1 << 14, entries_for_each_column = 3, most_parts = 1024;
  const Index each = std::max(least_entries, entries_for_each_column * pattern.cols());
  const Index parts = std::clamp<Index>(pattern.entries() / each, 1, most_parts);
  return static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(parts)));
}

template <class T, class Reduce, class Combine>
class ScatteredProductStep final : public BoundStep {
 public:
  explicit ScatteredProductStep(const StepContext& context)
      : s_(context.operands[0]),
        x_(context.operands[1]),
        out_(context.operands[2]),
        parts_(scattering_parts(*s_.pattern)),
        cols_(s_.shape.cols) {
    MemoryLimit().check(bytes(), [] { return "the sums of a transposed product"; });
    sums_ = allocate_host(bytes());
  }

  Index workspace_bytes() const override { return bytes(); }

  void run() override {
    for (Index batch = 0; batch < out_.shape.batch; ++batch) {
      for (Index j = 0; j < out_.shape.cols; ++j) {
        parallel_for_each(parts_, 2 * work_in(s_), [&](Index part) {
          visit_csr(*s_.pattern, [&](const auto& csr) { add_part(csr, batch, j, part); });
        });
        store_column(batch, j);
      }
    }
  }

 private:
  Index bytes() const { return saturating_product(parts_ * cols_, sizeof(double)); }
  double* sums_of(Index part) const { return static_cast<double*>(sums_.get()) + part * cols_; }

  template <class I>
  void add_part(const Csr<I> csr, Index batch, Index j, Index part) const {
    double* const sums = sums_of(part);
    std::fill_n(sums, cols_, Reduce::identity);
    const EntryValues<T> values(s_, batch);
    const T* const weights = x_.as<T>() + x_.layout.at(batch, 0, j);
    const Index stride = x_.layout.row, last = csr.first_row_of_part(part + 1, parts_);
    for (Index i = csr.first_row_of_part(part, parts_); i < last; ++i) {
      const double weight = weights[i * stride];
      for (Index entry = csr.offsets[i], end = csr.offsets[i + 1]; entry < end; ++entry) {
        double& sum = sums[csr.columns[entry]];
        sum = Reduce::combine(sum, Combine::template combine<double>(values[entry], weight));
      }
    }
  }

  void store_column(Index batch, Index j) const {
    T* const result = out_.as<T>() + out_.layout.at(batch, 0, j);
    parallel_for(cols_, static_cast<double>(parts_ * cols_), [&](Index first, Index last) {
      double* const totals = sums_of(0);
      for (Index part = 1; part < parts_; ++part) {
        const double* const sums = sums_of(part);
        for (Index col = first; col < last; ++col)
          totals[col] = Reduce::combine(totals[col], sums[col]);
      }
      for (Index col = first; col < last; ++col)
        result[col * out_.layout.row] = static_cast<T>(totals[col]);
    });
  }

  const BoundOperand &s_, &x_, &out_;
  Index parts_, cols_;
  std::shared_ptr<void> sums_;
};

}  // namespace

std::unique_ptr<BoundStep> bind_scattered_product(SemiringTerms terms, const StepContext& context) {
  std::unique_ptr<BoundStep> step;
  with_compute_type(context.operands.back().dtype, [&]<class T>(T) {
    with_combiner(terms.monoid, [&]<class Reduce>(Reduce) {
      with_combiner(terms.combine, [&]<class Combine>(Combine) {
        step = std::make_unique<ScatteredProductStep<T, Reduce, Combine>>(context);
      });
    });
  });
  return step;
}

}  // namespace dsl::detail
