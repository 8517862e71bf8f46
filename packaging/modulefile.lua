-- Installed in PREFIX/share/modulefiles/ck-build-analysis/. PREFIX is derived from this file's path.
local prefix = myFileName():match("^(.*)/share/modulefiles/")

whatis("Description: a build-time profiler for C++, HIP and CUDA projects")
whatis("Version: " .. myModuleVersion())
prepend_path("PATH", pathJoin(prefix, "bin"))
prepend_path("MANPATH", pathJoin(prefix, "share/man"))
