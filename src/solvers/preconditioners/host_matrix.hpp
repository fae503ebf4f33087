// Preconditioners that need a matrix's entries are made on the host, in `double`.
#pragma once

#include <span>
#include <vector>

#include "runtime/patterns/pattern.hpp"
#include "solvers/preconditioners/approximate_inverse.hpp"

namespace dsl::detail {

/// A sparse matrix of `double`, in the host's memory.
class HostMatrix {
 public:
  /// It shares the memory of a tensor that is such already.
  explicit HostMatrix(const Untyped& matrix);

  const Untyped& tensor() const { return tensor_; }
  const Pattern& pattern() const { return *tensor_.term->array.pattern; }
  Index rows() const { return tensor_.shape().rows; }
  std::span<double> values() const {
    return {reinterpret_cast<double*>(tensor_.term->array.data),
            static_cast<std::size_t>(pattern().entries())};
  }

  /// To within the rounding of `dtype`.
  bool is_symmetric(DType dtype) const;

 private:
  Untyped tensor_;
};

/// The type and the device of the matrix that a preconditioner is for.
struct Home {
  /// A copy of an expression on the host, or the tensor itself if that is at home.
  Untyped take(const Untyped& on_host) const;

  Type type;
  Device device;
};

/// A column on the host.
Untyped host_vector(std::span<const double> values);

std::shared_ptr<const ApproximateInverse> incomplete_factors(const HostMatrix& a, const Home& home);
std::shared_ptr<const ApproximateInverse> multigrid(const HostMatrix& a, const Home& home);

}  // namespace dsl::detail
