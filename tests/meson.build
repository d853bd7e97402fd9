# Each folder adds Criterion programs: {name: sources}. Their files mirror the sources.
test_programs = {}
# What those programs run or read, and so must be built first.
test_depends = [hwcov]

subdir('support')
subdir('programs')
subdir('base')
subdir('arch')
subdir('image')
subdir('decoders')
subdir('containers')
subdir('translator')
subdir('collector')
subdir('agent')
subdir('forkserver')
subdir('guest')
subdir('run')
subdir('probes')
subdir('reset')
subdir('coverage')
subdir('triage')
subdir('campaign')
subdir('shadow')
subdir('lib')
subdir('fuzz')

foreach name, sources : test_programs
  test(name, executable('test-' + name, sources, dependencies: test_support),
    args: ['--jobs=2'], depends: test_depends, timeout: 1500,
    priority: name == 'run' ? 1 : 0)  # the longest goes first
endforeach
