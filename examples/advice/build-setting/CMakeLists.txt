# ThinLTO generates the code at link time. This needs clang and lld.
foreach(side before after)
  add_units(build-setting-${side}-objects mix.cpp.in 6)
  target_sources(build-setting-${side}-objects PRIVATE version.cpp)
  target_compile_options(build-setting-${side}-objects PRIVATE -O2 -flto=thin)
  set_target_properties(build-setting-${side}-objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
endforeach()

add_library(build-setting-before SHARED EXCLUDE_FROM_ALL $<TARGET_OBJECTS:build-setting-before-objects>)
target_link_options(build-setting-before PRIVATE -flto=thin -fuse-ld=lld)

add_library(build-setting-after SHARED EXCLUDE_FROM_ALL $<TARGET_OBJECTS:build-setting-after-objects>)
target_link_options(build-setting-after PRIVATE -flto=thin -fuse-ld=lld LINKER:--thinlto-cache-dir=thinlto-cache)
