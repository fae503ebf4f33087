# The programs that only the GPU bundle has. `pack` makes the archive, and `run` is its script.
list(TRANSFORM CUDAToolkit_INCLUDE_DIRS APPEND /.. OUTPUT_VARIABLE toolkit_roots)
set(vendor_libraries "")
foreach(name cudart nvrtc cusparse cublas cusolver)
  find_library(SPARSEFUSE_${name}_LIBRARY ${name} HINTS ${toolkit_roots} PATH_SUFFIXES lib64 lib)
  if(NOT SPARSEFUSE_${name}_LIBRARY)
    message(STATUS "No lib${name}: the GPU bundle is left out")
    return()
  endif()
  list(APPEND vendor_libraries ${SPARSEFUSE_${name}_LIBRARY})
endforeach()

# Unlike the library, these call CUDA directly, as a user's own code would.
add_library(bundle_vendor STATIC vendor.cpp vendor_factorizations.cpp vendor_spgemm.cpp)
target_include_directories(bundle_vendor PUBLIC ${PROJECT_SOURCE_DIR}/bench
                           ${PROJECT_SOURCE_DIR}/examples)
target_include_directories(bundle_vendor SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(bundle_vendor PUBLIC sparsefuse::dsl ${vendor_libraries})

add_executable(find_gpu find_gpu.cpp)
target_link_libraries(find_gpu PRIVATE sparsefuse::dsl)

add_executable(probes driver.cpp graph_probes.cpp probes.cpp routine_probes.cpp solver_probes.cpp
               spgemm_probes.cpp stream_probes.cpp tensor_core_probes.cpp)
target_link_libraries(probes PRIVATE bundle_vendor ${CMAKE_DL_LIBS})

add_executable(race attention_backward.cpp race.cpp rivals.cpp workloads.cpp)
target_link_libraries(race PRIVATE bundle_vendor)

add_executable(race_training gcn_epoch.cpp graphsage_step.cpp race_training.cpp)
target_link_libraries(race_training PRIVATE bundle_vendor)

add_executable(race_attention race_attention.cpp)
target_link_libraries(race_attention PRIVATE bundle_vendor)

add_executable(race_cg race_cg.cpp)
target_link_libraries(race_cg PRIVATE bundle_vendor)

add_executable(race_decompositions race_decompositions.cpp vendor_decompositions.cpp)
target_link_libraries(race_decompositions PRIVATE bundle_vendor)

add_executable(race_factorizations race_factorizations.cpp)
target_link_libraries(race_factorizations PRIVATE bundle_vendor)

add_executable(race_spgemm race_spgemm.cpp)
target_link_libraries(race_spgemm PRIVATE bundle_vendor)

add_executable(fallbacks fallbacks.cpp)
target_link_libraries(fallbacks PRIVATE sparsefuse::dsl)

set(programs fallbacks find_gpu probes race race_attention race_cg race_decompositions
    race_factorizations race_spgemm race_training)
foreach(target bundle_vendor ${programs})
  sparsefuse_warnings(${target})
  sparsefuse_precompile(${target} REUSE_FROM attention)
endforeach()

if(BUILD_TESTING)
  add_test(NAME gpu_bundle.script COMMAND ${PROJECT_SOURCE_DIR}/tests/gpu_bundle/check)
  set_tests_properties(gpu_bundle.script PROPERTIES LABELS unsanitized TIMEOUT 300)

  add_custom_target(bundle_programs)
  add_dependencies(bundle_programs ${programs}
                   sparsefuse_tests als attention batched_solve conjugate_gradient gat
                   gaussian_process gcn heat inspect_plan inverse_problem multigrid pagerank
                   spectral_clustering triangle_count)
endif()
