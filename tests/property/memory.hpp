// The memory under a random program's dense inputs and targets, and what it should hold.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <dsl/dsl.hpp>
#include <type_traits>
#include <variant>

#include "fixtures/random.hpp"
#include "oracle/reference.hpp"

namespace sparsefuse_test::property {

enum class Order : std::uint8_t { row_major, column_major, padded, reversed, repeated };

/// Where the elements of a dense tensor lie in a buffer.
struct Placement {
  /// Starts at element 0. A `repeated` order has a stride of 0, so it cannot be written to.
  Placement(const oracle::Shape& of_shape, Order of_order, Dice& dice);

  Index address(Index k, Index i, Index j) const {
    return origin + k * batch_stride + i * row_stride + j * col_stride;
  }

  oracle::Shape shape;
  Order order;
  Index origin = 0;
  Index batch_stride = 0;
  Index row_stride = 0;
  Index col_stride = 1;
  Index span = 1;  ///< from the lowest address to the highest
};

/// One allocation. Every element that no tensor covers is NaN, so a stray read or write shows.
class Buffer {
 public:
  Buffer(const oracle::Reference& column, bool is_double, dsl::Device device);

  Index size() const { return expected_.shape.rows; }

  template <class Tensor>
  Tensor view(const Placement& at) const {
    using T = typename Tensor::value_type;
    const auto& elements = std::get<dsl::Vector<T>>(elements_);
    const auto all = dsl::Batch<T>::view(elements.data() + at.origin, at.shape.batch, at.shape.rows,
                                         at.shape.cols, at.batch_stride, at.row_stride,
                                         at.col_stride, elements.device());
    if constexpr (std::is_same_v<Tensor, dsl::Batch<T>>) {
      return all;
    } else {
      return Tensor(all[0]);
    }
  }

  /// What a tensor at that place should hold.
  oracle::Reference expected_at(const Placement& at) const;
  void expect_write(const Placement& at, const oracle::Reference& values);
  testing::AssertionResult is_as_expected() const;

 private:
  std::variant<dsl::Vector<float>, dsl::Vector<double>> elements_;
  oracle::Reference expected_;
};

}  // namespace sparsefuse_test::property
