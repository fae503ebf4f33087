# Installs the library, its headers, and the package that find_package(sparsefuse) finds.
# The package holds only relative paths, so the prefix can be moved afterwards.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

block()
  set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/sparsefuse)
  get_target_property(library_type sparsefuse TYPE)

  install(TARGETS sparsefuse EXPORT sparsefuse-targets
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/dsl TYPE INCLUDE)
  install(EXPORT sparsefuse-targets NAMESPACE sparsefuse:: DESTINATION ${package_dir})
  if(TARGET sparsefuse_mpi)  # apart, as a machine with no MPI must not load it
    install(TARGETS sparsefuse_mpi EXPORT sparsefuse-mpi-targets)
    install(EXPORT sparsefuse-mpi-targets NAMESPACE sparsefuse:: DESTINATION ${package_dir})
    install(FILES ${CMAKE_CURRENT_LIST_DIR}/Mpi.cmake DESTINATION ${package_dir})
  endif()

  configure_file(${CMAKE_CURRENT_LIST_DIR}/sparsefuse-config.cmake.in sparsefuse-config.cmake @ONLY)
  write_basic_package_version_file(sparsefuse-config-version.cmake COMPATIBILITY SameMinorVersion)
  install(FILES ${PROJECT_BINARY_DIR}/sparsefuse-config.cmake
                ${PROJECT_BINARY_DIR}/sparsefuse-config-version.cmake
                ${CMAKE_CURRENT_LIST_DIR}/Amd.cmake
                ${CMAKE_CURRENT_LIST_DIR}/Blas.cmake
                ${CMAKE_CURRENT_LIST_DIR}/OpenMPRuntime.cmake
          DESTINATION ${package_dir})
endblock()
