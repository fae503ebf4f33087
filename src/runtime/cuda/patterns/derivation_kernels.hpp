// The module of codegen/prelude/patterns/derivation_kernels.hpp.
#pragma once

#include "codegen/prelude/patterns/derivation_kernels.hpp"
#include "codegen/prelude_text.hpp"
#include "runtime/cuda/fixed_kernels.hpp"

namespace dsl::detail {

using DerivationKernels = ItemKernels<
    prelude_text::derivation_kernels, prelude::FindSegments, prelude::CheckTransposedRows,
    prelude::RankTransposedRows, prelude::RelistTransposedRows, prelude::CountWindow,
    prelude::ListWindow, prelude::MarkShared, prelude::CountMerged, prelude::ListMerged,
    prelude::CountPart, prelude::ListPart, prelude::MarkDistinct, prelude::CountDistinct,
    prelude::ListDistinct, prelude::RankColumns, prelude::MapEntries, prelude::ListByFormula,
    prelude::FindFirstPlaces, prelude::MarkFirstUses, prelude::ListFirstUses>;

}  // namespace dsl::detail
