# files and their names
core_sources += files('code.c', 'debug_file.c', 'demangle.c', 'dynamic.c', 'elf.c', 'go_table.c',
  'module.c', 'suggest.c', 'symbols.c', 'zstd_sections.c')
# what instructions refer to
core_sources += files('references.c', 'tracking.c')
# programs that a loader or a packer brings in
core_sources += files('loaded.c', 'starter.c')
# the sweep
core_sources += files('descent.c', 'discovery.c', 'leads.c', 'linear.c', 'sweep.c',
  'sweep_cache.c', 'unwind.c')
# where variables lie, for --stack and --globals
core_sources += files('objects/accesses.c', 'objects/bases.c', 'objects/frames.c', 'objects/globals.c',
  'objects/graph.c', 'objects/store.c', 'objects/values.c', 'objects/variables.c')
# what is counted, and where
core_sources += files('location.c', 'numbering.c', 'pattern.c', 'scope.c', 'slots.c', 'space.c')

# Only for their demanglers, of C++ and of Rust.
core_dependencies += [cc.find_library('stdc++'),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h')]
