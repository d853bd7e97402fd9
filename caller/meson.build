# It is part of the target, and so takes no sanitizer.
caller = executable('hwcov-caller', 'caller.c', 'sanitizer_coverage.c', include_directories: root,
  export_dynamic: true, gnu_symbol_visibility: 'hidden', link_args: '-Wl,-z,now',
  override_options: ['b_sanitize=none', 'b_coverage=false', 'b_lto=false', 'optimization=2'],
  install: true, install_dir: get_option('libdir') / 'hwcov')
