// Eigen's worker. Eigen threads its sparse products itself; dense rows are shared out here.
#include <Eigen/Dense>
#include <Eigen/Sparse>
#include <algorithm>
#include <string>

#include "eigen_inverse.hpp"
#include "worker.hpp"

namespace {

using bench::Buffer;
using bench::CsrBuffers;
using bench::Form;
using bench::Forms;
using bench::Parameters;

/// A width that Eigen is also given as a compile-time constant.
constexpr int usual_width = 64;

template <class T>
auto as_sparse(const CsrBuffers<T>& csr) {
  return Eigen::Map<const Eigen::SparseMatrix<T, Eigen::RowMajor>>(
      csr.n, csr.n, csr.values.size(), csr.offsets.data(), csr.cols.data(), csr.values.data());
}

template <int Width = Eigen::Dynamic>
auto as_matrix(const Buffer<float>& buffer, int width) {
  using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Width, Eigen::RowMajor>;
  const auto rows = static_cast<Eigen::Index>(buffer.size()) / width;
  return Eigen::Map<Matrix, Eigen::Aligned64>(buffer.data(), rows, width);
}

auto as_vector(const Buffer<double>& buffer) {
  const auto size = static_cast<Eigen::Index>(buffer.size());
  return Eigen::Map<Eigen::VectorXd, Eigen::Aligned64>(buffer.data(), size);
}

template <int Width>
Form product_form(const CsrBuffers<float>& S, int k, bool with_bias_and_relu) {
  const auto X = bench::random<float>(S.n, k, 1), bias = bench::random<float>(1, k, 2);
  const auto Y = bench::zeros<float>(S.n, k);
  const auto run = [=] {
    auto result = as_matrix<Width>(Y, k);
    result.noalias() = as_sparse(S) * as_matrix<Width>(X, k);
    if (!with_bias_and_relu) return;
    const auto added = as_matrix<Width>(bias, k);
#pragma omp parallel for
    for (int i = 0; i < S.n; ++i) result.row(i) = (result.row(i) + added.row(0)).cwiseMax(0.0F);
  };
  return {Width == Eigen::Dynamic ? "dynamic width" : "fixed width", run, contents_of(Y)};
}

template <bool with_bias_and_relu>
Forms product(const Parameters& parameters) {
  const CsrBuffers S(bench::graph(parameters));
  const int k = parameters.number("k");
  Forms forms{product_form<Eigen::Dynamic>(S, k, with_bias_and_relu)};
  if (k == usual_width) forms.push_back(product_form<usual_width>(S, k, with_bias_and_relu));
  return forms;
}

Forms cg_step(const Parameters& parameters) {
  const CsrBuffers A(graphs::stencil<double>(parameters.number("size")));
  const auto r = bench::random<double>(A.n, 1, 1), p = bench::random<double>(A.n, 1, 1);
  const Buffer<double> x(A.n), q(A.n);
  const auto run = [=, rr = as_vector(r).squaredNorm()]() mutable {
    as_vector(q).noalias() = as_sparse(A) * as_vector(p);
    const double alpha = rr / as_vector(p).dot(as_vector(q));
    as_vector(x) += alpha * as_vector(p);
    as_vector(r) -= alpha * as_vector(q);
    const double next_rr = as_vector(r).squaredNorm();
    as_vector(p) = as_vector(r) + next_rr / rr * as_vector(p);
    rr = next_rr;
  };
  return {{"threaded product, vector expressions", run, contents_of(x)}};
}

Forms dense_chain(const Parameters& parameters) {
  const int m = parameters.number("rows"), n = parameters.number("cols");
  const auto A = bench::random<float>(m, n, 1), B = bench::random<float>(m, n, 2),
             C = bench::random<float>(m, n, 3);
  const Buffer<float> sums(m);
  const auto run = [=] {
    const auto a = as_matrix(A, n), b = as_matrix(B, n), c = as_matrix(C, n);
#pragma omp parallel for
    for (int i = 0; i < m; ++i) {
      sums.data()[i] = (a.row(i).cwiseProduct(b.row(i)) + c.row(i)).cwiseMax(0.0F).sum();
    }
  };
  return {{"one expression a row", run, contents_of(sums)}};
}

Forms symmetrize(const Parameters& parameters) {
  const int n = parameters.number("n");
  const auto A = bench::random<float>(n, n, 1), sum = bench::zeros<float>(n, n);
  const auto in_blocks = [=](int side) -> Form {
    const auto run = [=] {
      const auto a = as_matrix(A, n);
#pragma omp parallel for
      for (int i = 0; i < n; i += side) {
        for (int j = 0; j < n; j += side) {
          const int rows = std::min(side, n - i), cols = std::min(side, n - j);
          as_matrix(sum, n).block(i, j, rows, cols) =
              a.block(i, j, rows, cols) + a.block(j, i, cols, rows).transpose();
        }
      }
    };
    return {"blocks of " + std::to_string(side), run, contents_of(sum)};
  };
  return {in_blocks(8), in_blocks(16), in_blocks(64)};
}

}  // namespace

int main(int argc, char** argv) {
  return bench::serve(argc, argv,
                      {{"spmm", product<false>},
                       {"spmm_relu", product<true>},
                       {"cg_step", cg_step},
                       {"dense_chain", dense_chain},
                       {"symmetrize", symmetrize},
                       {"inverse", bench::eigen_inverse}});
}
