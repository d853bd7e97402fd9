# It is part of the target, and so takes no sanitizer. It is linked with an empty stand-in for the C
# library, and so names no versions. Before glibc 2.34, dlsym() is in libdl.
caller_sources = files('caller.c', 'sanitizer_coverage.c')
caller_flags = ['-fPIC', '-U_FORTIFY_SOURCE', '-fno-stack-protector']
caller_options = ['b_sanitize=none', 'b_coverage=false', 'b_lto=false', 'b_asneeded=false',
  'b_lundef=false', 'optimization=2']
caller_link_args = ['-nodefaultlibs', '-pie', '-Wl,-z,now,--unresolved-symbols=ignore-all',
  '-Wl,--no-as-needed,-l:libdl.so.2']

caller = [executable('hwcov-caller', caller_sources, include_directories: root,
  c_args: caller_flags, link_args: caller_link_args, override_options: caller_options,
  export_dynamic: true, gnu_symbol_visibility: 'hidden',
  install: true, install_dir: get_option('libdir') / 'hwcov')]
if has_i386_libc
  subdir('i386')
endif
