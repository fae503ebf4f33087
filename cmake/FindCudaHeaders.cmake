# Sets SPARSEFUSE_HAS_CUDA, and with it CUDAToolkit_INCLUDE_DIRS and CUDAToolkit_LIBRARY_DIR.
# CMake's own module insists on nvcc and the runtime library, and this project uses neither.
set(SPARSEFUSE_HAS_CUDA FALSE)
if(SPARSEFUSE_CUDA)
  block(PROPAGATE SPARSEFUSE_HAS_CUDA CUDAToolkit_INCLUDE_DIRS CUDAToolkit_LIBRARY_DIR)
    set(roots ${CUDAToolkit_ROOT} $ENV{CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH}
              /usr/local/cuda /opt/cuda)
    set(platform targets/${CMAKE_SYSTEM_PROCESSOR}-linux)
    # A search is skipped if its variable is set, so these have names that no parent project uses.
    find_path(sparsefuse_cuda_include nvrtc.h
              HINTS ${roots} PATH_SUFFIXES ${platform}/include include NO_CACHE)
    set(folder ${sparsefuse_cuda_include})
    # By its soname, as NVIDIA's wheels have no libnvrtc.so.
    find_library(sparsefuse_nvrtc libnvrtc.so.13 HINTS ${folder}/.. PATH_SUFFIXES lib64 lib NO_CACHE)
    if(EXISTS ${folder}/cuda.h AND EXISTS ${folder}/cusparse.h AND EXISTS ${folder}/cublas_v2.h
       AND EXISTS ${folder}/cusolverDn.h)
      file(STRINGS ${folder}/cuda.h version REGEX "^#define CUDA_VERSION ")
      string(REGEX MATCH "[0-9]+" version "${version}")
      if(version GREATER_EQUAL 13000 AND version LESS 14000)
        set(SPARSEFUSE_HAS_CUDA TRUE)
        set(CUDAToolkit_INCLUDE_DIRS ${folder})
        cmake_path(GET sparsefuse_nvrtc PARENT_PATH CUDAToolkit_LIBRARY_DIR)
      endif()
    endif()
  endblock()
endif()
message(STATUS "SparseFuse CUDA backend: ${SPARSEFUSE_HAS_CUDA}")
