# The tests that need a GPU or its doubles, a few suites to a process. Under emulation, compiling
# kernels is most of their time. Those labelled `thorough` are left to ./dev sanitize, which in
# turn skips the `unsanitized` ones.

function(add_gpu_shard name filter order)
  cmake_parse_arguments(PARSE_ARGV 3 shard "" "" "LABELS;ENVIRONMENT")
  set(test cuda.${name}.${order})
  add_test(NAME ${test} COMMAND sparsefuse_tests --gtest_brief=1 --gtest_filter=${filter})
  set(environment ${kernel_cache} SPARSEFUSE_TEST_THREAD_ORDER=${order} ${shard_ENVIRONMENT})
  # With the lock, one order of a shard compiles its kernels and the others find them cached.
  set_tests_properties(${test} PROPERTIES
                       ENVIRONMENT "${environment}" LABELS "${shard_LABELS}"
                       RESOURCE_LOCK cuda.${name} TIMEOUT 1800
                       FAIL_REGULAR_EXPRESSION "\\] 0 tests from 0 test suites ran")
endfunction()

set(orders shuffled reversed forward)

# Adds the value tests that `filter` picks, in every thread order. EVERYDAY puts one in ./dev test.
function(add_value_shard name filter)
  foreach(order IN LISTS orders)
    if("EVERYDAY" IN_LIST ARGN AND order STREQUAL shuffled)
      add_gpu_shard(${name} ${filter} ${order})
    else()
      add_gpu_shard(${name} ${filter} ${order} LABELS thorough)
    endif()
  endforeach()
endfunction()

set(taken "Gpu*:RandomExpressions.*")
foreach(suite Attention Factorization KnownFault SparseProduct)
  add_value_shard(${suite} "${suite}.*/cuda_*" EVERYDAY)
  string(APPEND taken ":${suite}.*")
endforeach()
foreach(suite Accuracy Assign Elementwise FactorizationAccuracy MaskedSparseProduct Product Reduction
              Softmax Structure)
  add_value_shard(${suite} "${suite}.*/cuda_*")
  string(APPEND taken ":${suite}.*")
endforeach()
add_value_shard(others "*/cuda_*-${taken}")

foreach(shard RANGE 11)
  add_value_shard(RandomExpressions${shard} "RandomExpressions.*/cuda_${shard}")
endforeach()

# The suites of this folder. Those named GpuEmulated* look inside the doubles, even beside a GPU.
add_gpu_shard(explain "GpuExplain*" shuffled LABELS unsanitized)
add_gpu_shard(backend "Gpu*-GpuExplain*:GpuEmulated*" shuffled)
add_gpu_shard(calls "GpuEmulated*" shuffled ENVIRONMENT SPARSEFUSE_TEST_GPU=emulated)
