// SparseFuse: sparse, dense and batched linear algebra, planned and fused.
#pragma once

#include "dsl/dense.hpp"
#include "dsl/device.hpp"
#include "dsl/errors.hpp"
#include "dsl/io.hpp"
#include "dsl/lazy.hpp"
#include "dsl/ops/elementwise.hpp"
#include "dsl/ops/product.hpp"
#include "dsl/ops/reductions.hpp"
#include "dsl/ops/structure.hpp"
#include "dsl/options.hpp"
#include "dsl/plan.hpp"
#include "dsl/print.hpp"
#include "dsl/report.hpp"
#include "dsl/rng.hpp"
#include "dsl/runtime.hpp"
#include "dsl/sparse.hpp"
