// The worker that calls by hand the LAPACK that SparseFuse links, to show what the library adds.
#include "lapack_loops.hpp"

namespace {

bench::Forms cholesky(const bench::Parameters& parameters) {
  return bench::potrf_loops({parameters, batches::positive_definite});
}

bench::Forms inverse(const bench::Parameters& parameters) {
  return bench::getri_loops({parameters, batches::needing_pivots});
}

}  // namespace

int main(int argc, char** argv) {
  return bench::serve(argc, argv, {{"cholesky", cholesky}, {"inverse", inverse}});
}
