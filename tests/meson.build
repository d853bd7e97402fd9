# Each folder adds Criterion programs: {name: sources}. Their files mirror the sources.
test_programs = {}
# What those programs run or read, and so must be built first.
test_depends = [hwcov, smt_program, caller, message_mutator, seeds_program]
# What only the suites named slow_* need. Those run in the slow stage alone.
slow_depends = [hwcov]

subdir('support')
subdir('programs')
subdir('base')
subdir('arch')
subdir('image')
subdir('decoders')
subdir('containers')
subdir('translator')
subdir('collector')
subdir('forkserver')
subdir('guest')
subdir('run')
subdir('probes')
subdir('labels')
subdir('reset')
subdir('files')
subdir('network')
subdir('capture')
subdir('coverage')
subdir('triage')
subdir('solver')
subdir('campaign')
subdir('shadow')
subdir('uninit')
subdir('lib')
subdir('libraries')
subdir('manual')
subdir('fuzz')
if has_i386_libc
  subdir('i386')
  subdir('i386/tools')
endif

slow_cases = ['slow_*']
# CI's time is limited, so it runs these only without ASan.
if has_asan
  # They are about the agent, which no sanitizer checks, or about a long search.
  foreach suite : ['crashes', 'delivery', 'introspection', 'linking', 'mutants', 'own_filter',
      'processes', 'programs', 'riddles', 'runtimes', 'signals', 'simulation', 'snapshot', 'solving',
      'stock', 'threads', 'time', 'tools', 'wide']
    slow_cases += suite + '/*'
  endforeach
  # They wait for other tools, or take the same paths as a shorter case.
  slow_cases += [
    'campaign/from_a_stripped*', 'campaign/resuming*', 'commands/leave_nothing*',
    'commands/only_those*', 'formats/*chromium', 'input/behaves_as_a_real_file',
    'kinds/hangs_belong*', 'kinds/stripped_program*', 'lines/an_inlined*', 'manual/file_parser',
    'mappings/survive*', 'matrix/checked_functions*', 'objects/are_alike*', 'sequences/a_hang*',
    'store/a_kill*',
  ]
endif
slow = '|'.join(slow_cases)

foreach name, sources : test_programs
  program = executable('test-' + name, sources, asan_options, dependencies: test_support)
  test(name, program, args: ['--jobs=2', f'--filter=!(@slow@)'], depends: test_depends,
    timeout: 1500, priority: name == 'run' ? 1 : 0)  # the longest goes first
  test(name + '-slow', program, args: ['--jobs=2', f'--filter=@(@slow@)'], timeout: 1500,
    suite: 'slow')
endforeach
alias_target('slow-programs', slow_depends)
add_test_setup('quick', exclude_suites: 'slow', is_default: true)

# The agent's own objects, in a test's process. The supervisor stays out, as the two share names.
# On AArch64 the agent keeps a register to itself, which Criterion's code would not leave alone.
if host_arch == 'x86_64'
  test('agent', executable('test-agent',
    files('agent/host.c', 'agent/test_buffers.c', 'agent/test_descriptors.c',
      'agent/test_table.c', 'agent/test_threads.c'),
    files('agent/test_i386.c'), i386_conversion_sources,
    objects: agent_image.extract_all_objects(recursive: false),
    include_directories: root, dependencies: criterion), args: ['--jobs=2'])
endif
