// SparseFuse's worker for the everyday workloads. Those on fresh patterns time a whole `eval`, and
// the others a compiled plan.
#include <array>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <memory>
#include <string>
#include <vector>

#include "workers/plan_forms.hpp"

namespace {

using bench::computing;
using bench::Forms;
using bench::Parameters;
using Matrix = dsl::Matrix<float>;
using Sparse = dsl::Sparse<double>;
using Vector = dsl::Vector<double>;

struct Files {
  explicit Files(const Parameters& parameters)
      : folder(parameters.text("operands") + "/"), graph(parameters.text("graph")) {}

  template <class T = double>
  dsl::Sparse<T> matrix() const {
    return dsl::read_sparse<T>(folder + graph + ".npz");
  }
  Vector vector() const { return Vector(dsl::read_dense<double>(folder + graph + "_vector.npy")); }
  Matrix operator[](const std::string& name) const {
    return dsl::read_dense<float>(folder + name + ".npy");
  }

  std::string folder, graph;
};

template <class T>
std::vector<double> numbers_of(const dsl::Sparse<T>& result) {
  return bench::entries_of(result);
}
template <class Dense>
std::vector<double> numbers_of(const Dense& result) {
  return bench::elements_of(result);
}

/// Times `work(make())`, without the `make()`.
template <class Make, class Work>
Forms each_time(const std::string& description, Make make, Work work) {
  using Operand = decltype(make());
  const auto operand = std::make_shared<Operand>(make());
  const auto result = std::make_shared<decltype(work(*operand))>();
  return {{description, [=] { *result = work(*operand); }, [=] { return numbers_of(*result); },
           [=] {
             *result = decltype(work(*operand))();
             *operand = make();
           }}};
}

/// Nothing is remembered of a pattern that was just built.
template <class T = double, class Formula>
Forms on_fresh(const Files& in, Formula formula) {
  const dsl::Sparse<T> S = in.matrix<T>();
  const auto make = [n = S.rows(), entries = S.to_coo()] {
    return dsl::Sparse<T>::from_coo(n, n, entries.rows, entries.cols, entries.values);
  };
  return each_time("eval", make, [=](const dsl::Sparse<T>& fresh) {
    return dsl::ResultOf<decltype(formula(fresh))>(formula(fresh));
  });
}

Forms from_coo(const Files& in) {
  const auto triplets = dsl::read_dense<double>(in.folder + "triplets.npy");
  const dsl::Index count = triplets.cols(), n = in.matrix().rows();
  const double* const first = triplets.data();
  const std::vector<std::int32_t> rows(first, first + count),
      cols(first + count, first + 2 * count);
  const std::vector<double> values(first + 2 * count, first + 3 * count);
  return each_time(
      "from_coo", [] { return 0; },
      [=](int) { return Sparse::from_coo(n, n, rows, cols, values); });
}

Forms assemble(const Files& in) {
  const auto elements = dsl::read_batch<double>(in.folder + "elements.npy");
  const auto sum =
      dsl::assemble(elements, dsl::read_indices(in.folder + "corners.npy"), in.matrix().rows());
  const Sparse K = sum;
  K.values() *= 0;  // what is checked must come from the plan
  return bench::running(dsl::compile(assign(K, sum)), K.values());
}

Forms block_matrix(const Files& in) {
  using Blocks = std::array<Sparse, 4>;
  const auto make = [n = in.matrix().rows(), entries = in.matrix().to_coo()] {
    Blocks blocks;
    for (Sparse& block : blocks)
      block = Sparse::from_coo(n, n, entries.rows, entries.cols, entries.values);
    return blocks;
  };
  return each_time("eval", make, [](const Blocks& b) {
    return Sparse(vstack(hstack(b[0], b[1]), hstack(b[2], b[3])));
  });
}

Forms standardize(const Files& in) {
  const Matrix X = in["samples"];
  const dsl::Lazy centred = X - col_mean(X);
  return computing(centred / sqrt(col_mean(square(centred))));
}

Forms covariance(const Files& in) {
  const Matrix X = in["samples"];
  const dsl::Lazy centred = X - col_mean(X);
  return computing(centred.t() * centred / (X.rows() - 1));
}

Forms distances(const Files& in) {
  const Matrix X = in["points"], Y = in["centres"];
  return computing(sqrt(relu(row_sum(square(X)) + row_sum(square(Y)).t() - 2 * (X * Y.t()))));
}

Forms logistic_gradient(const Files& in) {
  const Matrix X = in["samples"];
  return computing(X.t() * (sigmoid(X * in["coefficients"]) - in["outcomes"]));
}

Forms pagerank_step(const Files& in) {
  const Sparse S = in.matrix();
  const Vector degrees = row_sum(S) + 1;
  return computing(0.85 * (S.t() * (in.vector() / degrees)) + 0.15);
}

template <auto Make>
Forms with_files(const Parameters& parameters) {
  return Make(Files(parameters));
}

template <auto Formula>
Forms fresh(const Parameters& parameters) {
  return on_fresh(Files(parameters), Formula);
}

template <auto Formula>
Forms planned(const Parameters& parameters) {
  return computing(Formula(Files(parameters)));
}

Forms transposed_spmv(const Files& in) {
  return on_fresh(in, [x = in.vector()](const Sparse& S) { return S.t() * x; });
}

Forms transposed_spmm(const Files& in) {
  return on_fresh<float>(in, [X = in["samples"]](const auto& S) { return S.t() * X; });
}

Forms shift(const Files& in) {
  return on_fresh(
      in, [I = Sparse::identity(in.matrix().rows())](const Sparse& S) { return S - 0.5 * I; });
}

constexpr auto transpose = [](const Sparse& S) { return S.t(); };
constexpr auto symmetric_part = [](const Sparse& S) { return S + S.t(); };
constexpr auto mutual = [](const Sparse& S) { return hadamard(S, S.t()); };
constexpr auto normal_matrix = [](const Sparse& S) { return S.t() * S; };
constexpr auto laplacian = [](const Sparse& S) { return diag(row_sum(S)) - S; };
constexpr auto row_stochastic = [](const Sparse& S) { return S / row_sum(S); };
constexpr auto column_sums = [](const Sparse& S) { return col_sum(S); };
constexpr auto lower_triangle = [](const Sparse& S) { return tril(S); };
constexpr auto main_diagonal = [](const Sparse& S) { return diagonal(S); };
constexpr auto densify = [](const Sparse& S) { return S.dense(); };
constexpr auto threshold = [](const Sparse& S) { return prune(hadamard(S, S > 0.5)); };
constexpr auto submatrix = [](const Sparse& S) {
  const dsl::Index quarter = S.rows() / 4;
  return S.block(quarter, quarter, 2 * quarter, 2 * quarter);
};
constexpr auto normalize = [](const Sparse& S) {
  const dsl::Lazy scale = rsqrt(row_sum(S));
  return diag(scale) * S * diag(scale);
};

constexpr auto spmv = [](const Files& in) { return in.matrix() * in.vector(); };
constexpr auto residual = [](const Files& in) {
  const Vector x = in.vector();
  return norm(x - in.matrix() * x);
};
constexpr auto dense_by_sparse = [](const Files& in) {
  return relu(in["activations"] * in.matrix<float>());
};
constexpr auto thin_layer = [](const Files& in) { return relu(in["tall"] * in["small"]); };
constexpr auto gram = [](const Files& in) {
  const Matrix X = in["tall"];
  return X.t() * X;
};
constexpr auto perceptron = [](const Files& in) {
  return relu(in["samples"] * in["hidden_weights"] + in["hidden_bias"]) * in["output_weights"];
};
constexpr auto layer_norm = [](const Files& in) { return dsl::layer_norm(in["samples"]); };
constexpr auto log_shares = [](const Files& in) { return log_softmax(in["logits"]); };
constexpr auto unit_rows = [](const Files& in) {
  const Matrix X = in["samples"];
  return X / row_norm(X);
};

}  // namespace

int main(int argc, char** argv) {
  return bench::serve(argc, argv,
                      {
                          {"from_coo", with_files<from_coo>},
                          {"assemble", with_files<assemble>},
                          {"block_matrix", with_files<block_matrix>},
                          {"layer_norm", planned<layer_norm>},
                          {"standardize", with_files<standardize>},
                          {"covariance", with_files<covariance>},
                          {"distances", with_files<distances>},
                          {"logistic_gradient", with_files<logistic_gradient>},
                          {"pagerank_step", with_files<pagerank_step>},
                          {"transposed_spmv", with_files<transposed_spmv>},
                          {"transposed_spmm", with_files<transposed_spmm>},
                          {"shift", with_files<shift>},
                          {"transpose", fresh<transpose>},
                          {"symmetric_part", fresh<symmetric_part>},
                          {"mutual", fresh<mutual>},
                          {"normal_matrix", fresh<normal_matrix>},
                          {"laplacian", fresh<laplacian>},
                          {"row_stochastic", fresh<row_stochastic>},
                          {"column_sums", fresh<column_sums>},
                          {"lower_triangle", fresh<lower_triangle>},
                          {"main_diagonal", fresh<main_diagonal>},
                          {"densify", fresh<densify>},
                          {"threshold", fresh<threshold>},
                          {"submatrix", fresh<submatrix>},
                          {"normalize", fresh<normalize>},
                          {"spmv", planned<spmv>},
                          {"residual", planned<residual>},
                          {"dense_by_sparse", planned<dense_by_sparse>},
                          {"thin_layer", planned<thin_layer>},
                          {"gram", planned<gram>},
                          {"perceptron", planned<perceptron>},
                          {"log_shares", planned<log_shares>},
                          {"unit_rows", planned<unit_rows>},
                      });
}
