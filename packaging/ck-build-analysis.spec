# Packages the files that dist.sh has installed in %%{staged}.
Name: ck-build-analysis
Version: %{package_version}
Release: 1
Summary: %{package_summary}
License: MIT
Recommends: cmake ninja-build
# The binary is static and already stripped.
AutoReqProv: no
%global __os_install_post %{nil}
%global _build_id_links none

%description
%{package_summary}.

%install
cp -a "%{staged}/." "%{buildroot}"

%files
/usr/bin/%{name}
/usr/share/bash-completion/completions/%{name}
/usr/share/zsh/site-functions/_%{name}
/usr/share/fish/vendor_completions.d/%{name}.fish
%doc /usr/share/man/man1/*
%doc /usr/share/doc/%{name}
%license /usr/share/licenses/%{name}
