// The real NVRTC compiles and reports, but the image that comes back holds the source text.
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "emulator/address_sanitizer.hpp"
#include "emulator/exports.hpp"
#include "emulator/image.hpp"

namespace sparsefuse_test::emulator {
namespace {

struct Program {
  Image image;
  bool compiled = false;
};

auto& programs() { return immortal<Registry<nvrtcProgram, Program>>(); }

/// Empty for a cubin of a virtual architecture.
std::string image_of(nvrtcProgram handle, bool ptx) {
  const Program& program = programs().at(handle, "the program");
  require(program.compiled, "the program is not compiled");
  if (program.image.is_ptx && !ptx) return "";
  return Image{ptx, program.image.architecture, program.image.source}.encoded();
}

nvrtcResult copy_image(nvrtcProgram program, bool ptx, char* to) {
  const std::string image = image_of(program, ptx);
  image.copy(to, image.size());
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcVersion(int* major, int* minor) {
  return SPARSEFUSE_REAL(nvrtc, nvrtcVersion)(major, minor);
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  return SPARSEFUSE_REAL(nvrtc, nvrtcGetNumSupportedArchs)(count);
}

nvrtcResult nvrtcGetSupportedArchs(int* architectures) {
  return SPARSEFUSE_REAL(nvrtc, nvrtcGetSupportedArchs)(architectures);
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* name,
                               int header_count, const char* const* headers,
                               const char* const* header_names) {
  require(header_count == 0, "the emulator takes no headers");
  const nvrtcResult status =
      SPARSEFUSE_REAL(nvrtc, nvrtcCreateProgram)(program, source, name, 0, headers, header_names);
  if (status != NVRTC_SUCCESS) return status;
  programs().adopt(*program, {.image = {.source = source}});
  ++state().live.programs;
  return status;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  programs().remove(*program, "the program");
  --state().live.programs;
  return SPARSEFUSE_REAL(nvrtc, nvrtcDestroyProgram)(program);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram handle, int count, const char* const* options) {
  Program& program = programs().at(handle, "the program");
  const auto compile = SPARSEFUSE_REAL(nvrtc, nvrtcCompileProgram);
  // Its optimizer and assembler would be most of a sanitized run, and what they make is never
  // executed. Its declarations of textures and of the device runtime are a quarter of the rest.
  // The tests without sanitizers go through all that.
  std::vector<const char*> words(options, options + count);
  if (address_sanitized()) words.insert(words.end(), {"--fdevice-syntax-only", "--minimal"});
  // Other threads may compile, or use the device, meanwhile.
  state().mutex.unlock();
  const nvrtcResult status = compile(handle, static_cast<int>(words.size()), words.data());
  state().mutex.lock();
  if (status != NVRTC_SUCCESS) return status;

  for (int n = 0; n < count; ++n) {
    const std::string_view option = options[n];
    if (!option.starts_with("-arch=") && !option.starts_with("--gpu-architecture=")) continue;
    program.image.is_ptx = option.find("=compute_") != std::string_view::npos;
    program.image.architecture = std::stoi(options[n] + option.find('_') + 1);
  }
  require(program.image.architecture != 0, "no option names the architecture");
  program.compiled = true;
  return status;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, std::size_t* size) {
  programs().at(program, "the program");
  return SPARSEFUSE_REAL(nvrtc, nvrtcGetProgramLogSize)(program, size);
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  programs().at(program, "the program");
  return SPARSEFUSE_REAL(nvrtc, nvrtcGetProgramLog)(program, log);
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, std::size_t* size) {
  *size = image_of(program, false).size();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, std::size_t* size) {
  *size = image_of(program, true).size();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* to) { return copy_image(program, false, to); }
nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* to) { return copy_image(program, true, to); }

}  // namespace

std::string real_ptx(const std::string& source, int architecture) {
  const std::string target = fmt::format("-arch=compute_{}", architecture);
  const std::array options{target.c_str(), "-std=c++20", "-default-device"};
  nvrtcProgram program = nullptr;
  SPARSEFUSE_REAL(nvrtc, nvrtcCreateProgram)(&program, source.c_str(), "", 0, nullptr, nullptr);
  const nvrtcResult status =
      SPARSEFUSE_REAL(nvrtc, nvrtcCompileProgram)(program, options.size(), options.data());
  std::size_t size = 0;
  SPARSEFUSE_REAL(nvrtc, nvrtcGetPTXSize)(program, &size);
  std::string ptx(size, '\0');
  SPARSEFUSE_REAL(nvrtc, nvrtcGetPTX)(program, ptx.data());
  SPARSEFUSE_REAL(nvrtc, nvrtcDestroyProgram)(&program);
  require(status == NVRTC_SUCCESS, "NVRTC refuses the source");
  return ptx;
}

Exports nvrtc_exports() {
  return {
      SPARSEFUSE_EMULATED(nvrtcVersion),           SPARSEFUSE_EMULATED(nvrtcGetNumSupportedArchs),
      SPARSEFUSE_EMULATED(nvrtcGetSupportedArchs), SPARSEFUSE_EMULATED(nvrtcCreateProgram),
      SPARSEFUSE_EMULATED(nvrtcDestroyProgram),    SPARSEFUSE_EMULATED(nvrtcCompileProgram),
      SPARSEFUSE_EMULATED(nvrtcGetProgramLogSize), SPARSEFUSE_EMULATED(nvrtcGetProgramLog),
      SPARSEFUSE_EMULATED(nvrtcGetCUBINSize),      SPARSEFUSE_EMULATED(nvrtcGetCUBIN),
      SPARSEFUSE_EMULATED(nvrtcGetPTXSize),        SPARSEFUSE_EMULATED(nvrtcGetPTX)};
}

}  // namespace sparsefuse_test::emulator
