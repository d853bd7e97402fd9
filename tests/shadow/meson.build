add_languages('cpp', native: false)
faulty_flags = ['-w', '-g', '-U_FORTIFY_SOURCE']
optimized = ['-O2', '-fomit-frame-pointer', '-D_FORTIFY_SOURCE=2']
heap_programs = {
  'faults': ['faults.c', ['-O0', '-fno-builtin'], []],
  'faults-fortified': ['faults.c', optimized, []],
  'operators': ['operators.cc', ['-O0', '-fsized-deallocation'], []],
  'fixed-operators': ['operators.cc', ['-O0', '-fno-pie'], ['-no-pie']],
  'own-operators': ['operators.cc', ['-O0', '-fsized-deallocation', '-DOWN_OPERATORS'], []],
  'correct': ['correct.c', ['-O2', '-fno-builtin'], []],
  'limits': ['limits.c', optimized, []],
  'limits-static': ['limits.c', [], ['-static']],
  'faults-static': ['faults.c', ['-O0', '-fno-builtin'], ['-static']],
  'correct-static': ['correct.c', ['-O2', '-fno-builtin', '-fPIE'], ['-static-pie']],
  'turns-static': ['turns.c', ['-O1', '-fno-builtin'], ['-static']],
  'pool': ['pool.c', ['-O0', '-fno-builtin'], []],
  'turns': ['turns.c', ['-O1', '-fno-builtin'], []],
  'harness': ['harness.c', ['-O0', '-fno-builtin'], []],
  'own-allocator-hidden': ['own_allocator.c', ['-fno-builtin'],
    ['-Wl,--version-script=' + meson.current_source_dir() / 'programs/hide_all.map']],
  'own-allocator': ['own_allocator.c', ['-fno-builtin'], []],
  'overflows': ['overflows.c', ['-O0'], []],
  'overflows-optimized': ['overflows.c', ['-O2'], []],
  'overflows-static': ['overflows.c', ['-O2', '-fno-pie', '-fstack-protector-strong'], ['-static']],
  'neighbours': ['neighbours.c', ['-O2'], []],
  'frames': ['frames.cc', ['-O0'], ['-pthread']],
  'frames-optimized': ['frames.cc', ['-O2', '-fstack-protector-strong'],
    ['-pthread', '-static-libgcc', '-static-libstdc++']],
  'frames-static': ['frames.cc', ['-O2', '-fno-pie'], ['-pthread', '-static']],
}
if host_arch == 'x86_64'
  heap_programs += {'instructions': ['x86_64/instructions.c', ['-O1'], []]}
endif
# The judge.
asan = ['-fsanitize=address']
if cc.links('int main(void) { return 0; }', args: asan, name: 'AddressSanitizer')
  heap_programs += {
    'faults-asan': ['faults.c', asan + ['-O0', '-fno-builtin'], asan],
    'overflows-asan': ['overflows.c', asan + ['-O0'], asan],
    'operators-asan': ['operators.cc', asan + ['-O0', '-fsized-deallocation'], asan],
  }
endif

as_target = ['b_sanitize=none', 'b_coverage=false', 'cpp_std=gnu++17']
foreach name, recipe : heap_programs
  test_depends += executable(name, 'programs' / recipe[0], c_args: faulty_flags + recipe[1],
    cpp_args: faulty_flags + recipe[1], link_args: recipe[2], override_options: as_target)
endforeach
foreach name : has_i386_libc ? ['correct', 'correct-static', 'faults', 'faults-static',
    'faults-fortified', 'frames', 'frames-optimized', 'frames-static', 'operators', 'overflows',
    'overflows-optimized'] : []
  recipe = heap_programs[name]
  flags = faulty_flags + recipe[1] + i386_args
  slow_depends += executable(name + '-32', 'programs' / recipe[0], c_args: flags, cpp_args: flags,
    link_args: recipe[2] + '-m32', override_options: as_target, build_by_default: false)
endforeach
musl = find_program('musl-gcc', required: false)
if musl.found() and not meson.is_cross_build()
  foreach name : ['faults', 'correct']
    foreach suffix, flags : {'-musl': [], '-musl-static': ['-static']}
      test_depends += custom_target(name + suffix, input: 'programs' / name + '.c',
        output: name + suffix, depend_files: 'programs/cases.h',
        command: [musl, faulty_flags, '-D_GNU_SOURCE', '-O0', '-fno-builtin', flags, '@INPUT@',
          '-o', '@OUTPUT@'])
    endforeach
  endforeach
endif
test_depends += [heap_libraries,
  shared_module('wrapper', 'programs/wrapper.c', override_options: as_target)]

test_programs += {'shadow': files('allocators.c', 'correct.c', 'input.c', 'library.c', 'matrix.c',
  'option.c', 'overflows.c', 'private.c', 'resets.c', 'ways.c')}
