# Old programs align their stack to 4 bytes only, which SSE code would not bear. The checker must see
# both sizes of the C library's types for files. Shared structs hold its addresses in 64 bits.
narrow_flags = heap_flags + i386_args + ['-mno-sse', '-U_FILE_OFFSET_BITS',
  '-Wno-int-to-pointer-cast']

heap_libraries += shared_module('hwcov-heap', heap_sources,
  files('../../arch/x86_64/i386/fault_entries.S'),
  c_args: narrow_flags + ['-fno-optimize-sibling-calls'], link_args: heap_link_args + '-m32',
  link_whole: static_library('hwcov-heap-loading', '../loading.c', c_args: narrow_flags, pic: true,
    kwargs: heap_target),
  install: true, install_dir: get_option('libdir') / 'hwcov/i386', kwargs: heap_target)
