# Each example checks its own result, so running it is a test.
function(add_example_test name)
  add_test(NAME example.${name} COMMAND ${ARGN})
  set_tests_properties(example.${name} PROPERTIES
                       ENVIRONMENT "SPARSEFUSE_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernels")
endfunction()

foreach(example attention als batched_solve conjugate_gradient embeddings gat gatv2
                gaussian_process gcn gin graphsage heat inspect_plan inverse_problem multigrid
                nearest_neighbours pagerank sentence_embeddings shortest_paths spectral_clustering
                triangle_count)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE sparsefuse::dsl)
  sparsefuse_warnings(${example})
  add_example_test(${example} ${example})
  if(NOT example STREQUAL attention)
    sparsefuse_precompile(${example} REUSE_FROM attention)
  endif()
endforeach()

target_link_libraries(sentence_embeddings PRIVATE nlohmann_json::nlohmann_json)

sparsefuse_precompile(attention PRIVATE <dsl/dsl.hpp> <algorithm> <filesystem> <fstream> <iostream>
                      <random>)

# Unoptimized and sanitized, these take minutes, and the rest run the same kinds of step.
set(slow_examples embeddings gat gatv2 gaussian_process gin graphsage inverse_problem
                  spectral_clustering)
list(TRANSFORM slow_examples PREPEND example. OUTPUT_VARIABLE slow_tests)
set_tests_properties(example.attention example.nearest_neighbours ${slow_tests} PROPERTIES
                     LABELS unsanitized)
if(SPARSEFUSE_SANITIZE)
  set_target_properties(${slow_examples} PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

find_package(Eigen3 3.4 QUIET CONFIG)
if(Eigen3_FOUND)
  add_executable(in_an_eigen_program in_an_eigen_program.cpp)
  target_link_libraries(in_an_eigen_program PRIVATE sparsefuse::dsl Eigen3::Eigen)
  sparsefuse_warnings(in_an_eigen_program)
  add_example_test(in_an_eigen_program in_an_eigen_program)
endif()

if(TARGET sparsefuse::mpi)
  foreach(example distributed_gcn distributed_poisson)
    add_executable(${example} ${example}.cpp)
    target_link_libraries(${example} PRIVATE sparsefuse::mpi)
    sparsefuse_warnings(${example})
    foreach(ranks 1 2 3)
      add_mpi_test(example.${example}.ranks${ranks} ${ranks} ${example})
    endforeach()
  endforeach()
endif()

add_example_test(nearest_neighbours.few nearest_neighbours 700)
add_example_test(inspect_plan.dot inspect_plan --dot)
add_example_test(inspect_plan.json inspect_plan --json)

add_example_test(attention.bad_file sh -c [["$0" "$1" 2>&1 || echo "exit code $?"]]
                 $<TARGET_FILE:attention> ${CMAKE_CURRENT_LIST_FILE})
set_tests_properties(example.attention.bad_file PROPERTIES PASS_REGULAR_EXPRESSION
                     "CMakeLists.txt:1: not a Matrix Market file.*exit code 1\n")

# Trains on a folder of four nodes, in which `file` holds `text`, and expects that output.
function(add_folder_test name file text expected)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/folders/${name})
  set(banner "%%MatrixMarket matrix coordinate pattern general\n")
  file(WRITE ${folder}/adjacency.mtx "${banner}4 4 2\n1 3\n2 4\n")
  file(WRITE ${folder}/features.mtx "${banner}4 2 2\n1 1\n2 2\n")
  file(WRITE ${folder}/labels.txt "0\n1\n0\n1\n")
  file(WRITE ${folder}/train.txt "0\n1\n")
  file(WRITE ${folder}/val.txt "2\n")
  file(WRITE ${folder}/test.txt "3\n")
  file(WRITE ${folder}/${file} "${text}")
  add_example_test(gcn.${name} sh -c [["$0" "$1" 2 2>&1 || echo "exit code $?"]]
                   $<TARGET_FILE:gcn> ${folder})
  set_tests_properties(example.gcn.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")
endfunction()

add_folder_test(crlf labels.txt "0\r\n1\r\n0\r\n1" "mean test accuracy over 2 seeds: 100.00%")
add_folder_test(bad_label labels.txt "0 1 x 1" "labels.txt: item 3 is not a whole.*exit code 1\n")
add_folder_test(few_labels labels.txt "0 1 0" "labels.txt has 3 labels.*exit code 1\n")
add_folder_test(bad_node test.txt "4" "test.txt: item 1 is not .* from 0 to 3.*exit code 1\n")
add_folder_test(no_nodes val.txt "" "val.txt: it is empty.*exit code 1\n")
add_folder_test(shared_node test.txt "1" "test.txt: node 1 is already listed.*exit code 1\n")

# Embeds the sentences in `ids` with a folder that has no weights, and expects that error.
function(add_sentences_test name config ids expected)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/folders/${name})
  file(WRITE ${folder}/config.json "${config}")
  file(WRITE ${folder}/ids.txt "${ids}")
  add_example_test(sentence_embeddings.${name}
                   sh -c [["$0" "$1" "$1/ids.txt" 2>&1 || echo "exit code $?"]]
                   $<TARGET_FILE:sentence_embeddings> ${folder})
  set_tests_properties(example.sentence_embeddings.${name} PROPERTIES
                       PASS_REGULAR_EXPRESSION "${expected}.*exit code 1\n")
endfunction()

set(three_places [[{"max_position_embeddings": 3}]])
add_sentences_test(no_weights "${three_places}" "[1, 2,3]\r\n4\t5 6 0 0\n\n" "model.safetensors: ")
add_sentences_test(too_long "${three_places}" "1 2 3 4" "ids.txt:1: 4 tokens, .* at most 3")
add_sentences_test(unknown_id "{}" "1\n2 30522" "ids.txt:2: '30522' is not .* from 0 to 30521")
add_sentences_test(words "{}" "101 7x 102" "ids.txt:1: '7x' is not")
add_sentences_test(empty_line "{}" "1\n\n2" "ids.txt:2: .*no tokens")
add_sentences_test(no_sentences "{}" "" "ids.txt: .*no sentences")
add_sentences_test(other_model [[{"model_type": "mpnet"}]] "1" "config.json: model_type is .mpnet")
