// The oracle's operations that select or rearrange elements. None of them rounds.
#include <algorithm>
#include <iterator>

#include "oracle/bounds.hpp"
#include "oracle/reference.hpp"

namespace sparsefuse_test::oracle {
namespace {

template <class Keep>
Reference selected(const Reference& a, Form form, const Keep& keep) {
  return generate(form, a.shape, a.epsilon,
                  [&](Index k, Index i, Index j) { return keep(i, j) ? a.at(k, i, j) : absent; });
}

Reference reshaped(Reference a, const Shape& shape) {
  a.shape = shape;
  return a;
}

}  // namespace

Reference Reference::t() const {
  return generate(form, {shape.batch, shape.cols, shape.rows}, epsilon,
                  [&](Index k, Index i, Index j) { return at(k, j, i); });
}

Reference Reference::dense() const {
  return selected(*this, is_sparse() ? Form::dense : form, [](Index, Index) { return true; });
}

Reference Reference::mask(const Reference& pattern) const {
  return selected(*this, Form::sparse,
                  [&](Index i, Index j) { return pattern.at(0, i, j).stored; });
}

Reference Reference::mask(const Outside& outside) const {
  return selected(*this, Form::sparse,
                  [&](Index i, Index j) { return !outside.pattern.at(0, i, j).stored; });
}

Reference Reference::values() const {
  Reference column(Form::dense, {shape.batch, 0, 1}, epsilon);
  std::copy_if(cells.begin(), cells.end(), std::back_inserter(column.cells),
               [](const Cell& cell) { return cell.stored; });
  column.shape.rows = std::ssize(column.cells) / std::max<Index>(shape.batch, 1);
  return column;
}

Reference Reference::with_values(const Reference& column) const {
  auto next = column.cells.begin();
  return generate(Form::sparse, {column.shape.batch, shape.rows, shape.cols}, column.epsilon,
                  [&](Index, Index i, Index j) { return at(0, i, j).stored ? *next++ : absent; });
}

Reference Reference::block(Index top, Index left, Index m, Index n) const {
  return generate(form, {shape.batch, m, n}, epsilon,
                  [&](Index k, Index i, Index j) { return at(k, top + i, left + j); });
}

Reference Reference::col(Index j) const { return block(0, j, shape.rows, 1).dense(); }

Reference Reference::operator[](Index item) const {
  return generate(form, {1, shape.rows, shape.cols}, epsilon,
                  [&](Index, Index i, Index j) { return at(item, i, j); });
}

Reference tril(const Reference& a, Index diagonal) {
  return selected(a, a.form, [&](Index i, Index j) { return j - i <= diagonal; });
}

Reference triu(const Reference& a, Index diagonal) {
  return selected(a, a.form, [&](Index i, Index j) { return j - i >= diagonal; });
}

Reference band(Index m, Index n, Index below, Index above) {
  Reference ones(Form::sparse, {1, m, n}, 0);
  for_each_position(ones.shape, [&](Index, Index i, Index j) {
    if (i - j <= below && j - i <= above) ones.at(0, i, j) = exactly(1);
  });
  return ones;
}

Reference block_diagonal(const std::vector<Index>& lengths) {
  std::vector<std::size_t> blocks;
  for (std::size_t block = 0; block < lengths.size(); ++block)
    blocks.insert(blocks.end(), lengths[block], block);
  Reference ones(Form::sparse, {1, std::ssize(blocks), std::ssize(blocks)}, 0);
  for_each_position(ones.shape, [&](Index, Index i, Index j) {
    if (blocks[i] == blocks[j]) ones.at(0, i, j) = exactly(1);
  });
  return ones;
}

Reference diag(const Reference& a) {
  return generate(Form::sparse, {a.shape.batch, a.shape.rows, a.shape.rows}, a.epsilon,
                  [&](Index k, Index i, Index j) { return i == j ? a.at(k, i, 0) : absent; });
}

Reference diagonal(const Reference& a) {
  return generate(Form::dense, {a.shape.batch, std::min(a.shape.rows, a.shape.cols), 1}, a.epsilon,
                  [&](Index k, Index i, Index) { return a.at(k, i, i); });
}

Reference prune(const Reference& a) {
  return generate(Form::sparse, a.shape, a.epsilon, [&](Index k, Index i, Index j) {
    const Cell& cell = a.at(k, i, j);
    if (cell.error > 0 && cell.error >= std::abs(cell.value)) return undetermined;
    return cell.value == 0 ? absent : cell;
  });
}

Reference ones_like(const Reference& a) {
  return generate(a.form, a.shape, a.epsilon, [&](Index k, Index i, Index j) {
    return a.at(k, i, j).stored ? exactly(1) : absent;
  });
}

Reference flatten(const Reference& a) {
  return reshaped(a, {1, a.shape.batch, a.shape.rows * a.shape.cols});
}

Reference unflatten(const Reference& a, Index m, Index n) {
  return reshaped(a, {a.shape.rows, m, n});
}

Reference split_cols(const Reference& a, Index heads) {
  const Index width = a.shape.cols / heads;
  return generate(Form::dense, {heads, a.shape.rows, width}, a.epsilon,
                  [&](Index k, Index i, Index j) { return a.at(0, i, k * width + j); });
}

Reference concat_cols(const Reference& a) {
  const Index width = a.shape.cols;
  return generate(Form::dense, {1, a.shape.rows, a.shape.batch * width}, a.epsilon,
                  [&](Index, Index i, Index j) { return a.at(j / width, i, j % width); });
}

}  // namespace sparsefuse_test::oracle
