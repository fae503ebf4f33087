// A recommender, by alternating least squares. It finds short vectors for users and for items whose
// dot products match the known ratings. With one side fixed, each vector of the other solves a
// small system of its own: sparse products build them all, and a batched Cholesky solves them.
#include <fmt/core.h>

#include <cmath>
#include <cstddef>
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>
#include <random>
#include <vector>

namespace {

using Matrix = dsl::Matrix<double>;
using Sparse = dsl::Sparse<double>;

constexpr dsl::Index users = 600, items = 400, rank = 6;
constexpr double lambda = 0.05;

double predicted(const Matrix& U, const Matrix& V, dsl::Index user, dsl::Index item) {
  double rating = 0;
  for (dsl::Index f = 0; f < rank; ++f) rating += U(user, f) * V(item, f);
  return rating;
}

/// Each user rates about an eighth of the items, by tastes that the model has to discover.
Sparse generated_ratings() {
  const Matrix tastes = Matrix::random(users, rank, 1), traits = Matrix::random(items, rank, 2);
  std::mt19937 random;
  std::vector<dsl::Index> rows, cols;
  std::vector<double> ratings;
  for (dsl::Index user = 0; user < users; ++user) {
    for (dsl::Index item = 0; item < items; ++item) {
      if (random() % 8 != 0) continue;
      rows.push_back(user);
      cols.push_back(item);
      ratings.push_back(predicted(tastes, traits, user, item));
    }
  }
  return Sparse::from_coo(users, items, rows, cols, ratings);
}

/// The best vector for each row of R, given a vector v for each column. A row's Gram matrix is the
/// sum of v v^T over the columns that it rates, which is a sparse product once those are flattened.
dsl::Lazy<Matrix> best_factors(const Sparse& R, const Matrix& fixed) {
  const auto v = unflatten(fixed, rank, 1);
  const auto gram = unflatten(ones_like(R) * flatten(v * v.t()), rank, rank);
  const auto L = cholesky(gram + lambda * Matrix::identity(rank, fixed.device()));
  return flatten(cholesky_solve(L, unflatten(R * fixed, rank, 1)));
}

/// The root mean square error of the ratings, by plain loops.
double plain_error(const dsl::Coo<double>& ratings, const Matrix& U, const Matrix& V) {
  double squares = 0;
  for (std::size_t e = 0; e < ratings.values.size(); ++e)
    squares += std::pow(predicted(U, V, ratings.rows[e], ratings.cols[e]) - ratings.values[e], 2);
  return std::sqrt(squares / static_cast<double>(ratings.values.size()));
}

}  // namespace

int main() try {
  constexpr int sweeps = 20;
  const dsl::Device device = dsl::default_device();
  const Sparse by_user = generated_ratings().to(device), by_item = by_user.t();
  const Matrix U = Matrix::zeros(users, rank, device), V = Matrix::random(items, rank, 3, device);
  fmt::print("{} users, {} items, {} ratings\n", users, items, by_user.nnz());

  // Two plans, because the items must see the users' new vectors.
  const dsl::Plan fit_users = dsl::compile(assign(U, best_factors(by_user, V)));
  const dsl::Plan fit_items = dsl::compile(assign(V, best_factors(by_item, U)));
  const auto misfit = norm((U * V.t()).mask(by_user) - by_user);
  double error = 0;
  for (int sweep = 1; sweep <= sweeps; ++sweep) {
    fit_users.run();
    fit_items.run();
    error = misfit.value() / std::sqrt(static_cast<double>(by_user.nnz()));
    fmt::print("sweep {:2}: root mean square error {:.5f}\n", sweep, error);
  }

  const double expected = plain_error(by_user.to_coo(), U.to(dsl::cpu()), V.to(dsl::cpu()));
  if (expected < 0.02 && std::fabs(error - expected) < 1e-10) return 0;
  std::cerr << "error: the model does not fit the ratings\n";
  return 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
