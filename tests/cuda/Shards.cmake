# The tests that need a GPU or its emulator, a few suites to a process. Under emulation, compiling
# kernels is most of their time. Those labelled `thorough` are left to ./dev sanitize, which in
# turn skips the `unsanitized` ones. Only ./dev test-large runs the `large` ones.

function(add_gpu_shard name filter)
  cmake_parse_arguments(PARSE_ARGV 2 shard "" "" "LABELS;ENVIRONMENT")
  add_test(NAME cuda.${name} COMMAND sparsefuse_tests --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(cuda.${name} PROPERTIES
                       ENVIRONMENT "${kernel_cache};${shard_ENVIRONMENT}" LABELS "${shard_LABELS}"
                       TIMEOUT 1800 FAIL_REGULAR_EXPRESSION "\\] 0 tests from 0 test suites ran")
endfunction()

# ./dev test runs these shards of value tests too, and only there does NVRTC assemble their kernels.
set(everyday Factorization KnownFault SparseProduct RandomExpressions0)

function(add_value_shard name filter)
  if(NOT name IN_LIST everyday)
    set(labels thorough)
  endif()
  if(SPARSEFUSE_SANITIZE)
    set(orders SPARSEFUSE_TEST_THREAD_ORDER=all)
  endif()
  add_gpu_shard(${name} ${filter} LABELS ${labels} ENVIRONMENT ${orders})
endfunction()

set(suites Accuracy Assign Attention Elementwise Factorization FactorizationAccuracy KnownFault
           MaskedSparseProduct Product Reduction Softmax SparseProduct Structure)
unsanitized_value_tests(cuda unsanitized)
list(JOIN suites ".*:" taken)
add_value_shard(others "*/cuda_*-Gpu*:RandomExpressions.*:${taken}.*:${unsanitized}")
set_tests_properties(cuda.others PROPERTIES COST 1000)  # the longest starts first
string(REPLACE : ";" filters ${unsanitized})
foreach(filter IN LISTS filters)
  string(REGEX MATCH "^[A-Za-z]+" suite ${filter})
  add_gpu_shard(large.${suite} ${filter} LABELS large)
endforeach()
foreach(suite IN LISTS suites)
  add_value_shard(${suite} "${suite}.*/cuda_*")
endforeach()
foreach(shard RANGE 11)
  add_value_shard(RandomExpressions${shard} "RandomExpressions.*/cuda_${shard}")
endforeach()

# The suites of this folder. Those named GpuEmulated* look inside the emulator, even beside a GPU.
add_gpu_shard(explain "GpuExplain*" LABELS unsanitized)
add_gpu_shard(backend "Gpu*-GpuExplain*:GpuEmulated*")
add_gpu_shard(calls "GpuEmulated*" ENVIRONMENT SPARSEFUSE_TEST_GPU=emulated)
