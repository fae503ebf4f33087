// The entry points around the kernels in prelude/sparse_products.
#include "codegen/code_writer.hpp"
#include "codegen/cuda/cuda_emitter.hpp"
#include "codegen/formulas.hpp"
#include "codegen/operand_text.hpp"
#include "codegen/prelude_text.hpp"
#include "ir/monoids.hpp"

namespace dsl::detail {

KernelSource emit_cuda_product(const SparseBySparse& kernel, const StepPlan& step,
                               const PatternTable& patterns) {
  using enum SparseBySparse::Method;
  const OperandText text(step, patterns);
  const auto index_type = [&](int place) { return text.index_type(step.operands[place].pattern); };
  const std::string types =
      fmt::format("T, {}, {}, {}", index_type(0), index_type(1), index_type(2));
  const SemiringTerms terms = kernel.semiring ? kernel.semiring->choice.terms : SemiringTerms{};
  CodeWriter out;
  write_preamble(out, "", step.operands.back().dtype);
  write_entry(
      out, "run", "ProductArguments",
      kernel.method == by_rows
          ? fmt::format("product_by_rows<{}, {}, {}>(args)", types, combiner_of(terms.monoid),
                        combiner_of(terms.combine))
          : fmt::format("product_by_dots<{}, {}>(args)", types, kernel.method == summed_dots));
  if (kernel.method == summed_dots)
    write_entry(out, "finish", "ProductArguments", "finish_product_sum<T>(args)");
  if (kernel.by_cusparse) {
    write_entry(out, "widen", "VendorProductArguments", "widen_values<T>(args)");
    write_entry(out, "adopt", "VendorProductArguments",
                fmt::format("adopt_values<T, {}>(args)", index_type(2)));
  }
  return kernel_source(
      {prelude_text::gpu_abi, prelude_text::math, prelude_text::combiners, prelude_text::gpu_group,
       prelude_text::gpu_team, prelude_text::product_abi, prelude_text::gpu_terms,
       prelude_text::gpu_product, prelude_text::gpu_vendor_product},
      out.text());
}

KernelSource emit_cuda_product_pattern(bool wide) {
  CodeWriter out;
  out.line("using namespace dsl::detail::prelude;");
  for (const bool lists : {false, true}) {
    for (const std::string_view rows : {"light_rows", "heavy_rows"}) {
      write_entry(out, fmt::format("{}_{}", lists ? "list" : "count", rows),
                  "ProductPatternArguments",
                  fmt::format("take_{}<{}, {}>(args)", rows, wide ? "long" : "int", lists));
    }
  }
  return kernel_source(
      {prelude_text::gpu_abi, prelude_text::index_abi, prelude_text::math, prelude_text::combiners,
       prelude_text::gpu_group, prelude_text::gpu_team, prelude_text::product_abi,
       prelude_text::product_pattern_abi, prelude_text::gpu_terms, prelude_text::gpu_column_sets,
       prelude_text::gpu_product_pattern},
      out.text());
}

}  // namespace dsl::detail
