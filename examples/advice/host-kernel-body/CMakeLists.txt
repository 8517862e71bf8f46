# These flags compile HIP with clang and lld alone, without a ROCm installation.
foreach(side before after)
  add_library(host-kernel-body-${side} OBJECT launch.cpp)
  target_include_directories(host-kernel-body-${side} PRIVATE ${side} .)
  target_compile_options(host-kernel-body-${side} PRIVATE -x hip -nogpuinc -nogpulib --offload-arch=gfx90a -Wextra -Werror)
endforeach()
