# What the compiler says to a user's mistake. Misuses that a type trait can see, whose message is
# the compiler's own, are in types_test.cpp.

set(includes "$<TARGET_PROPERTY:sparsefuse_tests,INCLUDE_DIRECTORIES>")
set(compile ${CMAKE_CXX_COMPILER} -std=c++20 -Werror)
set(include_flags "-I$<JOIN:${includes},;-I>")

# The statements share one parse of the library's headers.
configure_file(operands.hpp operands.hpp COPYONLY)
add_test(NAME CompileError.OperandsCompile
         COMMAND ${compile} "${include_flags}" -x c++-header operands.hpp -o operands.hpp.gch
         COMMAND_EXPAND_LISTS)
set_tests_properties(CompileError.OperandsCompile PROPERTIES
                     FIXTURES_SETUP operands LABELS unsanitized)

function(add_compile_test name statement)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "void use() { @statement@; }\n" @ONLY)
  add_test(NAME CompileError.${name}
           COMMAND ${compile} "${include_flags}" -fsyntax-only -include operands.hpp ${name}.cpp
           COMMAND_EXPAND_LISTS)
  set_tests_properties(CompileError.${name} PROPERTIES
                       ENVIRONMENT LC_ALL=C FIXTURES_REQUIRED operands LABELS unsanitized)
endfunction()

function(rejects name statement message)
  add_compile_test(${name} "${statement}")
  set_tests_properties(CompileError.${name} PROPERTIES
                       PASS_REGULAR_EXPRESSION "error: [^\n]*${message}")
endfunction()

# The right way to write each misuse below, which shows that they fail for their own reasons.
add_compile_test(ControlCompiles [[
  M.cast<double>() + wide;
  M.copy_from(S.dense());
  S.copy_from(M.mask(S));
  M.col(0).copy_from(2 * v);
  softmax(v.t());
  S.mask(!S);
  diag(v);
  dsl::compile(assign(M, -M));
  v = dsl::Vector<float>(M * M);
  grad(sum(M.t()), M);
  hstack(M, S.dense());
  dsl::compile(assign(take_rows(M, {0}), M));
  sum(M).value()]])

rejects(MixedElementTypes     "M + wide"                "float and double do not mix")
rejects(MixedTarget           "M.copy_from(wide)"       "float and double do not mix")
rejects(IntegerElements       "dsl::Vector<int> whole"  "must be float or double")
rejects(SparseToDenseTarget   "M.copy_from(S)"          "use .dense")
rejects(DenseToSparseTarget   "S += M"                  "use .mask")
rejects(SparseToDense         "dsl::Matrix<float> D = -S" "conversion")
rejects(MatrixToVector        "dsl::Vector<float> x = -M" "conversion")
rejects(AssignmentToTemporary "M.col(0) = 2 * v"        "(discards qualifiers|no viable overloaded '=')")
rejects(SoftmaxOfVector       "softmax(v)"              "works along rows")
rejects(DenseMask             "M.mask(M)"               "a mask must be sparse")
rejects(ComplementOnDense     "M.mask(!S)"              "needs a sparse operand")
rejects(DiagOfMatrix          "diag(M)"                 "needs a vector")
rejects(ValueOfMatrix         "(-M).value()"            "needs a scalar expression")
rejects(AssignToExpression    "dsl::compile(assign(M.t(), M))" "must be a tensor")
rejects(DiscardedAssign       "assign(M, -M)"           "nodiscard")
rejects(CholeskyOfSparse      "cholesky(S)"             "a factorization needs a dense matrix or batch")
rejects(SvdOfSparse           "svd(S)"                  "a decomposition needs a dense matrix or batch")
rejects(CholeskyOfHalf        "cholesky(M.cast<dsl::half>())" "a factorization needs float or double")
rejects(MixedNarrowTypes      "M + M.cast<dsl::half>()" "do not mix")
rejects(SolveForSparse        "solve(M, S)"             "a right-hand side must be a dense")
rejects(KrylovOfMixedTypes    "solve(wide, v, dsl::Cg{})" "do not mix")
rejects(WhileExpression       "dsl::Plan().run_while(sum(v) > 0, 9)" "needs a Scalar tensor")
rejects(MixedStack            "hstack(M, S)"            "all dense or all sparse")
rejects(ScatterOfSparse       "scatter_rows(S, {0}, 1)" "needs dense rows")
rejects(AssignToRowsOfResult  "dsl::compile(assign(take_rows(-M, {0}), M))" "must be a tensor")
rejects(GradOfMatrix          "grad(M * M, M)"          "needs a scalar loss")
rejects(GradForExpression     "grad(sum(M.t()), M.t())" "taken for a tensor")
