#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "dsl/errors.hpp"
#include "mpi/ranks/host_transfers.hpp"
#include "mpi/ranks/lifetime.hpp"

namespace dsl::detail {
namespace {

/// It has the same bits if its operands change places, as they may from one rank to the next.
template <class T>
T combine_terms(Combination combination, T a, T b) {
  if (combination == Combination::sum || std::isnan(a) || std::isnan(b)) return a + b;
  const bool is_ordered = a < b || (a == b && std::signbit(a));
  const T low = is_ordered ? a : b, high = is_ordered ? b : a;
  if (combination == Combination::norm) return std::hypot(low, high);
  return combination == Combination::max ? high : low;
}

Index numbers_in(std::span<const PartialResult> partials) {
  Index count = 0;
  for (const PartialResult& partial : partials) count += partial.count;
  return count;
}

bool has_doubles(std::span<const PartialResult> partials) {
  return std::ranges::count(partials, DType::f64, &PartialResult::dtype) > 0;
}

template <class T>
MPI_Datatype mpi_type_of() {
  return std::is_same_v<T, double> ? MPI_DOUBLE : MPI_FLOAT;
}

/// All the partials as one element, which MPI cannot cut, so that its operation knows which number
/// is which. The datatype carries the list.
template <class T>
class MixedElement {
 public:
  explicit MixedElement(std::vector<PartialResult>& partials) {
    MPI_Type_contiguous(static_cast<int>(numbers_in(partials)), mpi_type_of<T>(), &type);
    MPI_Type_commit(&type);
    MPI_Type_set_attr(type, list_key(), &partials);
    MPI_Op_create(combine_elements, /*commute=*/1, &operation);
  }
  MixedElement(const MixedElement&) = delete;
  MixedElement& operator=(const MixedElement&) = delete;
  ~MixedElement() {
    if (!may_release_mpi_objects()) return;
    MPI_Op_free(&operation);
    MPI_Type_free(&type);
  }

  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Op operation = MPI_OP_NULL;

 private:
  static int list_key() {
    static const int key = [] {
      int made = MPI_KEYVAL_INVALID;
      MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &made, nullptr);
      return made;
    }();
    return key;
  }

  static void combine_elements(void* theirs, void* ours, int* elements, MPI_Datatype* of_type) {
    if (*elements == 0) return;
    std::vector<PartialResult>* partials = nullptr;
    int is_set = 0;
    MPI_Type_get_attr(*of_type, list_key(), static_cast<void*>(&partials), &is_set);
    const T* term = static_cast<const T*>(theirs);
    T* result = static_cast<T*>(ours);
    for (const PartialResult& partial : *partials) {
      for (Index at = 0; at < partial.count; ++at, ++term, ++result)
        *result = combine_terms(partial.combination, *term, *result);
    }
  }
};

template <class Visit>
void visit_numbers(const PartialResult& partial, const Visit& visit) {
  if (partial.dtype == DType::f64)
    visit(std::span(reinterpret_cast<double*>(partial.data), partial.count));
  else
    visit(std::span(reinterpret_cast<float*>(partial.data), partial.count));
}

/// The call blocks, in `start`. One that did not would take longer, and would advance only in
/// `finish`.
template <class T>
class HostAllReduce final : public Transfer {
 public:
  HostAllReduce(const Communicator& ranks, std::vector<PartialResult> partials)
      : ranks_(ranks.handle()), partials_(std::move(partials)) {
    if (ranks.size() == 1 || numbers_in(partials_) == 0) {
      partials_.clear();
      return;
    }
    memory_ = allocate_host(all_reduce_bytes(partials_));
    packed_ = {static_cast<T*>(memory_.get()), static_cast<std::size_t>(numbers_in(partials_))};
    if (std::ranges::count(partials_, Combination::sum, &PartialResult::combination) <
        std::ssize(partials_))
      mixed_ = std::make_unique<MixedElement<T>>(partials_);
  }

  void start() override {
    if (packed_.empty()) return;
    require_mpi();
    T* next = packed_.data();
    for (const PartialResult& partial : partials_)
      visit_numbers(partial, [&](auto numbers) { next = std::ranges::copy(numbers, next).out; });
    if (mixed_) {
      MPI_Allreduce(MPI_IN_PLACE, packed_.data(), 1, mixed_->type, mixed_->operation, ranks_);
    } else {
      MPI_Allreduce(MPI_IN_PLACE, packed_.data(), static_cast<int>(packed_.size()),
                    mpi_type_of<T>(), MPI_SUM, ranks_);
    }
  }

  void finish() override {
    const T* next = packed_.data();
    for (const PartialResult& partial : partials_) {
      visit_numbers(partial, [&]<class Number>(std::span<Number> numbers) {
        // Which of two NaNs a sum keeps depends on their order.
        for (Number& number : numbers) {
          const T result = *next++;
          number = std::isnan(result) ? std::numeric_limits<Number>::quiet_NaN()
                                      : static_cast<Number>(result);
        }
      });
    }
  }

  Index workspace_bytes() const override { return static_cast<Index>(packed_.size_bytes()); }
  std::string_view route() const override { return "MPI"; }

 private:
  MPI_Comm ranks_;
  std::vector<PartialResult> partials_;
  std::shared_ptr<void> memory_;
  std::span<T> packed_;
  std::unique_ptr<MixedElement<T>> mixed_;
};

}  // namespace

Index all_reduce_bytes(std::span<const PartialResult> partials) {
  return numbers_in(partials) * (has_doubles(partials) ? 8 : 4);
}

std::unique_ptr<Transfer> new_host_all_reduce(const Communicator& ranks,
                                              std::vector<PartialResult> partials) {
  constexpr Index most = std::numeric_limits<int>::max();
  if (const Index count = numbers_in(partials); count > most && ranks.size() > 1)
    throw ShapeError(fmt::format("an all-reduce takes at most {} numbers, not {}", most, count));
  if (has_doubles(partials))
    return std::make_unique<HostAllReduce<double>>(ranks, std::move(partials));
  return std::make_unique<HostAllReduce<float>>(ranks, std::move(partials));
}

}  // namespace dsl::detail
