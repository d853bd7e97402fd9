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

foreach name, sources : test_programs
  program = executable('test-' + name, sources, dependencies: test_support)
  test(name, program, args: ['--jobs=2', '--filter=!(slow_*)'], depends: test_depends,
    timeout: 1500, priority: name == 'run' ? 1 : 0)  # the longest goes first
  test(name + '-slow', program, args: ['--jobs=2', '--filter=slow_*'], timeout: 1500, suite: 'slow')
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
