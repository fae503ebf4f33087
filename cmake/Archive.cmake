# `cpack` packs what `cmake --install` installs, as sparsefuse-<version>-<system>-<processor>.tar.gz.
set(CPACK_GENERATOR TGZ)
set(CPACK_SYSTEM_NAME ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES /\\.git/ /build/)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
