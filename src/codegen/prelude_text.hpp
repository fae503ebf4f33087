// The text of the files in prelude/, embedded at build time without their includes.
#pragma once

#include <string_view>

namespace dsl::detail::prelude_text {

extern const std::string_view abi;
extern const std::string_view math;
extern const std::string_view narrow;
extern const std::string_view narrow_vectors;
extern const std::string_view activations;
extern const std::string_view trigonometry;
extern const std::string_view combiners;
extern const std::string_view compensated;
extern const std::string_view lanes;
extern const std::string_view reductions;
extern const std::string_view products;
extern const std::string_view dense_products;
extern const std::string_view row_runs;
extern const std::string_view transposes;
extern const std::string_view panel;
extern const std::string_view tile_abi;
extern const std::string_view top_list;
extern const std::string_view strip_lanes;
extern const std::string_view microkernel;
extern const std::string_view strip_operands;
extern const std::string_view strip_products;
extern const std::string_view strip_results;
extern const std::string_view gpu_abi;
extern const std::string_view gpu_group;
extern const std::string_view gpu_sweep;
extern const std::string_view gpu_built_in;
extern const std::string_view gpu_rows;
extern const std::string_view gpu_residual;
extern const std::string_view product_abi;
extern const std::string_view product_pattern_abi;
extern const std::string_view gpu_team;
extern const std::string_view gpu_terms;
extern const std::string_view gpu_product;
extern const std::string_view gpu_vendor_product;
extern const std::string_view gpu_column_sets;
extern const std::string_view gpu_product_pattern;
extern const std::string_view tensor_abi;
extern const std::string_view gpu_values;
extern const std::string_view factory_elements;
extern const std::string_view gpu_factories;
extern const std::string_view duplicate_sum;
extern const std::string_view gpu_selections;
extern const std::string_view gpu_largest;
extern const std::string_view gpu_factorization;
extern const std::string_view gpu_subnormal_pivots;
extern const std::string_view gpu_long_product;
extern const std::string_view gpu_sparse_solvers;
extern const std::string_view small_batches;
extern const std::string_view small_matrices;
extern const std::string_view gpu_tile;
extern const std::string_view gpu_small_matrices;
extern const std::string_view decomposition_codes;
extern const std::string_view wide_product;
extern const std::string_view rotations;
extern const std::string_view small_decompositions;
extern const std::string_view gpu_small_decompositions;
extern const std::string_view gpu_decomposition;
extern const std::string_view gpu_strip;
extern const std::string_view gpu_tile_operands;
extern const std::string_view gpu_staging;
extern const std::string_view gpu_tile_products;
extern const std::string_view gpu_tile_top;
extern const std::string_view gpu_ptx;
extern const std::string_view gpu_tensor_cores;
extern const std::string_view index_abi;
extern const std::string_view gpu_items;
extern const std::string_view gpu_scan_and_sort;
extern const std::string_view array_kernels;
extern const std::string_view derivation_kernels;
extern const std::string_view join_kernels;
extern const std::string_view tile_map_kernels;
extern const std::string_view control_abi;
extern const std::string_view gpu_host_values;
extern const std::string_view gpu_loop;
extern const std::string_view convergence;
extern const std::string_view gpu_convergence;

}  // namespace dsl::detail::prelude_text
