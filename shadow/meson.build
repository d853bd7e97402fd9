# The checker lives in the target and replaces the C library's functions, so it takes no sanitizer,
# and the compiler may assume nothing about those functions. Some run before a thread has a canary.
heap_flags = ['-U_FORTIFY_SOURCE', '-fno-builtin', '-fno-delete-null-pointer-checks',
  '-fasynchronous-unwind-tables', '-fno-stack-protector', '-Wno-format-nonliteral']
heap_flags += host_arch == 'aarch64' ? ['-mno-outline-atomics'] : []
heap_target = {
  'dependencies': dependency('libdw').partial_dependency(compile_args: true),
  'include_directories': root,
  'override_options': ['b_sanitize=none', 'b_coverage=false', 'b_lto=false', 'optimization=2'],
  'gnu_symbol_visibility': 'hidden',
}
heap_sources = [
  files('arena.c', 'bytes.c', 'compiler_support.c', 'forks.c', 'functions.c', 'heap.c', 'input.c',
    'leaks.c', 'libdw.c', 'lifetimes.c', 'modules.c', 'objects.c', 'options.c', 'packed.c',
    'report.c', 'runtime.c', 'say.c', 'signals.c', 'stacks.c', 'startup.c', 'symbols.c', 'system.c'),
  files('check_format.c', 'check_io.c', 'check_library.c', 'check_memory.c', 'check_string.c',
    'check_system.c', 'malloc.c', 'operators.c', 'other_allocators.c', 'private.c'),
  files('../arch' / host_arch / 'fault.c'),
]

# It links no C library, so that it has no symbol versions, and any loader takes it. Before glibc
# 2.34, dlsym() is in libdl; musl takes that name for its own.
heap_link_args = ['-nostdlib', '-Wl,-Bsymbolic-functions,-z,now,-z,defs,--eh-frame-hdr',
  '-Wl,--wrap=memcpy,--wrap=memset,--wrap=strlen,--exclude-libs=libgcc_eh.a',
  '-Wl,--no-as-needed,-l:libdl.so.2,--as-needed', '-lgcc_eh', '-lgcc']

# dlopen() must see its real caller, which takes a tail call. Everywhere else a tail call would
# drop the function's name from reports.
heap_library = shared_module('hwcov-heap', heap_sources,
  files('../arch' / host_arch / 'fault_entries.S'),
  c_args: heap_flags + ['-fno-optimize-sibling-calls'], link_args: heap_link_args,
  link_whole: static_library('hwcov-heap-loading', 'loading.c', c_args: heap_flags, pic: true,
    kwargs: heap_target),
  install: true, install_dir: get_option('libdir') / 'hwcov', kwargs: heap_target)

heap_libraries = [heap_library]
if has_i386_libc
  subdir('i386')
endif
