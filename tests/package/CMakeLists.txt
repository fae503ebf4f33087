add_test(NAME package.find_package
         COMMAND ${CMAKE_COMMAND} -DBUILD_DIR=${PROJECT_BINARY_DIR} -DCONFIG=$<CONFIG>
                 -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/scratch -DGENERATOR=${CMAKE_GENERATOR}
                 -DCXX=${CMAKE_CXX_COMPILER} "-DDEPENDENCY_PREFIXES=${CMAKE_PREFIX_PATH}"
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/install_and_use.cmake)

# Never built here: this gives clang-tidy and editors a compile command.
add_library(package_consumer OBJECT EXCLUDE_FROM_ALL consumer/main.cpp)
target_link_libraries(package_consumer PRIVATE sparsefuse::dsl)
sparsefuse_warnings(package_consumer)
