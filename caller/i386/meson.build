caller += executable('hwcov-caller', caller_sources, include_directories: root,
  c_args: caller_flags + i386_args, link_args: caller_link_args + '-m32',
  override_options: caller_options, export_dynamic: true, gnu_symbol_visibility: 'hidden',
  install: true, install_dir: get_option('libdir') / 'hwcov/i386')
