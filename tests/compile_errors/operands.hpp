// What the statements in CMakeLists.txt may use.
#include <dsl/dsl.hpp>

extern dsl::Vector<float> v;
extern dsl::Matrix<float> M;
extern dsl::Sparse<float> S;
extern dsl::Matrix<double> wide;
