// The paths between the emulated devices, all of which are joined.
#include "emulator/contexts.hpp"
#include "emulator/exports.hpp"

namespace sparsefuse_test::emulator {
namespace {

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  const int count = state().machine.devices;
  require(device >= 0 && device < count && peer >= 0 && peer < count, "there is no such device");
  *can = device != peer ? 1 : 0;
  return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  require(flags == 0, "the flags must be 0");
  auto& opened = immortal<std::set<std::pair<int, CUcontext>>>();
  return opened.emplace(current_device(), peer).second ? CUDA_SUCCESS
                                                       : CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
}

}  // namespace

Exports peer_exports() {
  return {SPARSEFUSE_EMULATED(cuDeviceCanAccessPeer), SPARSEFUSE_EMULATED(cuCtxEnablePeerAccess)};
}

}  // namespace sparsefuse_test::emulator
