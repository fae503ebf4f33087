// The rules that rewrite nodes. Each is defined, with its reason, in rules/; pipeline.cpp orders
// them.
#pragma once

#include <string_view>
#include <vector>

#include "planner/rules/rewriter.hpp"

namespace dsl::detail {
namespace rules {

extern const Rule fold_transpose;

extern const Rule order_product_chain;

extern const Rule distribute_product;
extern const Rule push_sum_through_product;
extern const Rule split_fill;
extern const Rule expand_square;

extern const Rule diagonal_scales_sparse;
extern const Rule diagonal_scales_dense;
extern const Rule outer_product_as_broadcast;

extern const Rule push_mask;
extern const Rule mask_reads_sparse;
extern const Rule masked_product_to_sddmm;
extern const Rule mask_sparse_product;
extern const Rule sum_masked_product;
extern const Rule take_part_of_factors;

extern const Rule push_part;
extern const Rule push_values;

extern const Rule take_rows_early;
extern const Rule take_rows_late;
extern const Rule share_repeated_factor;
extern const Rule elementwise_messages;
extern const Rule update_taken_rows;
extern const Rule expand_segment_softmax;

extern const Rule inverse_to_solve;
extern const Rule collect_checks;

extern const Rule norm_as_sums;
extern const Rule drop_fence;
extern const Rule settle_order;

extern const Rule stream_tiles;

extern const Rule accumulate_long_sums;
extern const Rule choose_kernel_form;
extern const Rule pack_gathered_operand;
extern const Rule scatter_transposed_product;
extern const Rule map_in_product_order;

}  // namespace rules

/// Those of their names that a report can show, each once.
std::vector<std::string_view> rule_names();

}  // namespace dsl::detail
