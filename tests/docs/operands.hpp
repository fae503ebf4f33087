// The operands that snippets in the manual use without declaring them.
#pragma once

#include <dsl/dsl.hpp>
#include <iostream>
#include <vector>

extern dsl::Matrix<float> Q, K, U, V, Y;
extern dsl::Sparse<float> S;
extern dsl::Sparse<double> A, L, P, R;

// A row of the table of functions must name one.
#define DSL_PUBLIC_FUNCTION(name, ...) inline constexpr auto name##_row = detail::Function::name;
