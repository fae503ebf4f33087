#include "property/memory.hpp"

#include <algorithm>
#include <utility>

#include "fixtures/tensors.hpp"

namespace sparsefuse_test::property {

Placement::Placement(const oracle::Shape& of_shape, Order of_order, Dice& dice)
    : shape(of_shape), order(of_order) {
  const Index m = std::max<Index>(shape.rows, 1), n = std::max<Index>(shape.cols, 1);
  row_stride = n;
  if (order == Order::column_major) {
    row_stride = 1;
    col_stride = m;
  } else if (order == Order::padded) {
    col_stride = dice.between(1, 2);
    row_stride = n * col_stride + dice.between(1, 3);
  }
  const Index matrix_span = (m - 1) * row_stride + (n - 1) * col_stride + 1;
  batch_stride = matrix_span + (order == Order::padded ? 5 : 0);
  span = (shape.batch - 1) * batch_stride + matrix_span;

  const auto [stride, extent] = dice.pick({std::pair(&batch_stride, shape.batch),
                                           std::pair(&row_stride, m), std::pair(&col_stride, n)});
  if (order == Order::repeated) *stride = 0;
  if (order == Order::reversed) {
    origin = (extent - 1) * *stride;
    *stride = -*stride;
  }
}

Buffer::Buffer(const oracle::Reference& column, bool is_double, dsl::Device device)
    : expected_(column) {
  if (is_double) {
    elements_ = make_tensor<dsl::Vector<double>>(column, device);
  } else {
    elements_ = make_tensor<dsl::Vector<float>>(column, device);
  }
}

oracle::Reference Buffer::expected_at(const Placement& at) const {
  oracle::Reference values(oracle::Form::dense, at.shape, 0);
  for_each_position(at.shape, [&](Index k, Index i, Index j) {
    values.at(k, i, j) = expected_.at(0, at.address(k, i, j), 0);
  });
  return values;
}

void Buffer::expect_write(const Placement& at, const oracle::Reference& values) {
  for_each_position(at.shape, [&](Index k, Index i, Index j) {
    expected_.at(0, at.address(k, i, j), 0) = values.at(k, i, j);
  });
}

testing::AssertionResult Buffer::is_as_expected() const {
  return std::visit([&](const auto& elements) { return holds(elements, expected_); }, elements_);
}

}  // namespace sparsefuse_test::property
