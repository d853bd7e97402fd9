# The checker lives in the target and replaces the C library's functions, so it takes no sanitizer,
# and the compiler may assume nothing about those functions.
heap_flags = ['-U_FORTIFY_SOURCE', '-fno-builtin', '-fno-delete-null-pointer-checks',
  '-fasynchronous-unwind-tables', '-ftls-model=initial-exec', '-Wno-format-nonliteral']
heap_options = ['b_sanitize=none', 'b_coverage=false', 'b_lto=false', 'optimization=2']
heap_includes = [root, include_directories('../arch' / host_arch)]

# dlopen() must see its real caller, which takes a tail call. Everywhere else a tail call would
# drop the function's name from reports.
heap_loading = static_library('hwcov-heap-loading', 'loading.c', c_args: heap_flags, pic: true,
  include_directories: heap_includes, override_options: heap_options,
  gnu_symbol_visibility: 'hidden')

heap_library = shared_module('hwcov-heap',
  files('arena.c', 'check_format.c', 'check_io.c', 'check_memory.c', 'check_string.c',
    'check_system.c', 'heap.c', 'input.c', 'leaks.c', 'lifetimes.c', 'malloc.c', 'operators.c',
    'options.c', 'other_allocators.c', 'packed.c',
    'report.c', 'runtime.c', 'signals.c', 'stacks.c', 'startup.c', 'symbols.c',
    '../arch' / host_arch / 'fault.c'),
  c_args: heap_flags + ['-fno-optimize-sibling-calls'],
  link_args: ['-static-libgcc', '-Wl,-Bsymbolic-functions,-z,now,-z,defs'],
  link_whole: heap_loading,
  dependencies: dependency('libdw').partial_dependency(compile_args: true),
  include_directories: heap_includes, override_options: heap_options,
  gnu_symbol_visibility: 'hidden', install: true, install_dir: get_option('libdir') / 'hwcov')
