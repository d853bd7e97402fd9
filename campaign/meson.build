core_sources += files('aim.c', 'plan.c', 'resume.c', 'seeds.c', 'afl_setup.c', 'status.c', 'stopping.c',
  'supervisor.c', 'words.c')

# afl-fuzz loads it, and so it takes no sanitizer.
message_mutator = shared_module('hwcov-messages', 'mutator.c', '../forkserver/input/messages.c',
  '../base/error.c', '../base/vec.c', name_prefix: '', include_directories: root,
  dependencies: dependency('libxxhash'),
  gnu_symbol_visibility: 'hidden', c_args: '-fno-sanitize=all', link_args: '-Wl,-z,defs',
  override_options: ['b_sanitize=none', 'b_coverage=false'],
  install: true, install_dir: get_option('libdir') / 'hwcov')
