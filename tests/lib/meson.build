foreach name : ['decode', 'fuzz']
  test_depends += executable(name, '../../examples' / name + '.c', dependencies: hwcov_dep)
endforeach
test_depends += executable('fuzz-static', '../../examples/fuzz.c', link_with: libhwcov_static,
  include_directories: public_headers, dependencies: core_dependencies)

test_depends += executable('host', 'host.c', dependencies: [hwcov_dep, dependency('threads')])

# Like the tests of runs, these need the software source.
if is_variable('run_support')
  test('library', executable('test-library', 'test_library.c', dependencies: [test_support, hwcov_dep]),
    args: ['--jobs=2'], depends: test_depends, timeout: 600)
endif
