#include "codegen/cuda/cuda_item_kernels.hpp"

#include "codegen/cuda/cuda_emitter.hpp"
#include "codegen/prelude_text.hpp"

namespace dsl::detail {

std::string emit_cuda_item_kernels(std::string_view text,
                                   std::initializer_list<std::string_view> bodies) {
  CodeWriter out;
  out.line("namespace prelude = dsl::detail::prelude;");
  out.line("using prelude::threads_per_block;");
  for (const std::string_view body : bodies) {
    write_entry(out, body, fmt::format("prelude::ItemArguments<prelude::{}>", body),
                "prelude::for_items(args)");
  }
  return kernel_source(
             {prelude_text::gpu_abi, prelude_text::index_abi, prelude_text::gpu_items, text},
             out.text())
      .text;
}

}  // namespace dsl::detail
