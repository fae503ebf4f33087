// Precompiled kernels: the `library` lowering, and whatever has no sweep.
#pragma once

#include <span>

#include "runtime/backend.hpp"

namespace dsl::detail {

/// The kernel's operands, then its result.
using Operands = std::span<const BoundOperand>;

void run_built_in(const built_in::Map& kernel, Operands operands);
void run_built_in(const built_in::Convert& kernel, Operands operands);
void run_built_in(const built_in::Sample& kernel, Operands operands);
void run_built_in(const built_in::Realign& kernel, Operands operands);
void run_built_in(const built_in::Densify& kernel, Operands operands);
void run_built_in(const built_in::Paste& kernel, Operands operands);
void run_built_in(const built_in::PlaceEntries& kernel, Operands operands);
void run_built_in(const built_in::CopyRows& kernel, Operands operands);
void run_built_in(const built_in::Generate& kernel, Operands operands);
void run_built_in(const built_in::Total& kernel, Operands operands);
void run_built_in(const built_in::AlongRows& kernel, Operands operands);
void run_built_in(const built_in::RowTop& kernel, Operands operands);
void run_built_in(const built_in::SumAcross& kernel, Operands operands);
void run_built_in(const built_in::Product& kernel, Operands operands);
void run_built_in(const built_in::SampledDots& kernel, Operands operands);
void run_built_in(const built_in::SemiringProduct& kernel, Operands operands);
void run_built_in(const built_in::Residual& kernel, Operands operands);

}  // namespace dsl::detail
