# The system calls and signals of 32-bit programs.
# As old programs are, these are built without large file support.
old_args = [i386_args, '-U_FILE_OFFSET_BITS']
foreach name, link : {'calls': '-no-pie', 'frames': '-pie'}
  test_depends += executable(name, 'programs' / name + '.c', c_args: old_args,
    link_args: [i386_args, link, '-lm'], include_directories: root, override_options: as_target)
endforeach
test_programs += {'i386-calls': run_support + files('../reset/bed.c', 'test_calls.c')}

# The rest is for the slow stage: above all, the tests of resets, files and sockets again, with
# their programs in 32 bits.
on_demand = {'include_directories': root, 'override_options': as_target, 'build_by_default': false}
libraries_32 = {}
foreach name, library : {
  'pool': ['../reset/programs/pool.c', []],
  'dawn': ['../reset/programs/dawn.c', []],
  'early': ['../reset/programs/plugin.c', '-DNAME="early"'],
  'late': ['../reset/programs/plugin.c', '-DNAME="late"'],
  'early-files': ['../files/programs/early.c', []],
}
  libraries_32 += {name: shared_library(name, library[0], c_args: [i386_args, library[1]],
    link_args: [i386_args, '-lm'], kwargs: on_demand)}
endforeach

# {name: {source, link flags, library, flags for the compiler}}
programs_32 = {
  'pooled': {'source': '../reset/programs/pooled.c', 'library': 'pool'},
  'moments': {'source': '../reset/programs/moments.c', 'library': 'dawn'},
  'residue-static': {'source': '../reset/programs/residue.c', 'link': '-static'},
  'parser': {'source': '../reset/programs/parser.c', 'link': '-Wl,-z,now'},
  'starter-stripped': {'source': '../reset/programs/starter.c', 'link': ['-static', '-s']},
  'operations': {'source': '../files/programs/operations.c'},
  'converter': {'source': '../files/programs/converter.c', 'library': 'early-files'},
  'server': {'source': '../network/programs/server.c'},
  'server-static': {'source': '../network/programs/server.c', 'link': '-static'},
}
foreach name : ['identity', 'large', 'mappings', 'objects', 'opener', 'reader', 'residue',
                'settings', 'starter']
  programs_32 += {name: {'source': '../reset/programs' / name + '.c'}}
endforeach
programs_32 += {'sizes': {'source': 'programs/sizes.c'}}
foreach name : ['filters', 'introspection', 'limits']
  programs_32 += {name: {'source': '../programs' / name + '.c'}}
endforeach

targets_32 = []
foreach name, library : libraries_32
  targets_32 += library
endforeach
foreach name, program : programs_32
  targets_32 += executable(name, program['source'], c_args: old_args,
    link_args: [i386_args, program.get('link', []), '-lm'],
    link_with: 'library' in program ? libraries_32[program['library']] : [], kwargs: on_demand)
endforeach

again_32 = executable('test-i386-again', run_support,
  files('../run/test_as_native.c', '../reset/bed.c', '../reset/test_snapshot.c',
    '../reset/test_start.c', '../reset/test_state.c', '../reset/test_threads.c',
    '../reset/test_time.c', '../files/test_operations.c', '../files/test_private.c',
    '../network/isolated.c', '../network/test_simulation.c', '../network/test_tools.c',
    '../network/test_servers.c'),
  c_args: '-DTESTS_I386', dependencies: test_support, build_by_default: false)
slow_depends += [again_32, targets_32]
# By its path, as meson builds a test's own program by default. That suite runs no program of ours.
test('i386-again', find_program('env'), suite: 'slow', timeout: 1500,
  args: [again_32.full_path(), '--jobs=2', '--filter=!(programs/*)'])
