core_sources += files('cache.c', 'error.c', 'file.c', 'options.c', 'process.c', 'ranges.c', 'shared_memory.c',
  'table.c', 'text.c', 'thread.c', 'vec.c')
core_sources += files('document.c', 'plain.c', 'pool.c')
core_sources += files('installed.c')
config.set_quoted('HWCOV_FOLDER_IN_PREFIX', get_option('libdir') / 'hwcov')
config.set_quoted('HWCOV_FOLDER', get_option('prefix') / get_option('libdir') / 'hwcov')
