foreach name : ['decode', 'fuzz']
  test_depends += executable(name, '../../examples' / name + '.c', dependencies: hwcov_dep)
endforeach
test_depends += executable('host', 'host.c', dependencies: [hwcov_dep, dependency('threads')])

# The same programs as the users of release 0.1 have built them: against its header.
foreach name, source : {'fuzz': '../../examples/fuzz.c', 'decode': '../../examples/decode.c',
                        'fields': 'fields.c'}
  test_depends += executable(name + '-0.1', source, include_directories: 'release-0.1',
    link_with: libhwcov)
endforeach
test_depends += executable('fields', 'fields.c', dependencies: hwcov_dep)

link_command = '@0@ -fsanitize=@1@'.format(' '.join(cc.cmd_array()), get_option('b_sanitize'))
library_tests = executable('test-library', 'test_library.c', 'test_feedback.c',
  '../../cli/coverage_files.c', dependencies: [test_support, hwcov_dep],
  c_args: '-DLINK_COMMAND="@0@"'.format(link_command.replace(' -fsanitize=none', '')))
test('library', library_tests,
  args: ['--jobs=2'], depends: [test_depends, libhwcov_static], timeout: 600)
