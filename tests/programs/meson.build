# Tiny programs for hwcov to run, one a behaviour. They are built the same way in every build.
add_languages('cpp', native: false)
plain = ['b_sanitize=none', 'b_coverage=false', 'optimization=2']

libraries = {}
foreach name, library : {
  'linked': ['library.c', '-DROLE=ROLE_LIBRARY'],
  'plugin-a': ['plugin.c', '-DROLE=ROLE_PLUGIN'],
  'plugin-b': ['plugin.c', ['-DROLE=ROLE_PLUGIN', '-DSECOND']],
}
  libraries += {name: shared_library(name, library[0], 'announce.c', c_args: library[1],
    include_directories: root, override_options: plain)}
  test_depends += libraries[name]
endforeach
test_depends += shared_library('preload-main', 'preload_main.c', override_options: plain)

# {name: {sources, flags for the compiler, link flags, libraries, rpath}}
programs = {
  'branches-lazy': {'sources': files('branches.c'), 'link': ['-pie', '-Wl,-z,lazy']},
  'branches-no-pie': {'sources': files('branches.c'), 'flags': ['-fno-pie'], 'link': ['-no-pie']},
  'branches-static': {'sources': files('branches.c'), 'link': ['-static']},
  'branches-static-pie': {'sources': files('branches.c'), 'link': ['-static-pie']},
  'branches-stripped': {'sources': files('branches.c'), 'link': ['-s'],
    'flags': ['-fno-asynchronous-unwind-tables', '-fno-plt']},
  'exceptions': {'sources': files('exceptions.cpp')},
  'exceptions-static': {'sources': files('exceptions.cpp'), 'link': ['-static', '-s']},
  'filters': {'sources': files('filters.c')},
  'hot_calls': {'sources': files('hot_calls.c')},
  'hot_calls-static': {'sources': files('hot_calls.c'), 'link': ['-static']},
  'hot_calls-mixed': {'sources': files('hot_calls.c'), 'link': ['-Wl,-z,noseparate-code']},
  'introspection': {'sources': files('introspection.c')},
  'linked': {'sources': files('linked.c'), 'libraries': libraries['linked']},
  'picky': {'sources': files('picky.c')},
  'gated': {'sources': files('gated.c')},
  'magic': {'sources': files('magic.c'), 'flags': ['-O0', '-g']},
  'phases': {'sources': files('phases.c'), 'flags': ['-O0']},
  'stream': {'sources': files('stream.c'), 'flags': ['-O0']},
  'plugins': {'sources': files('plugins.c'), 'rpath': '$ORIGIN'},
}
foreach name : ['backtrace', 'branches', 'coroutines', 'crash', 'limits', 'longjmp', 'misbehave',
                'processes', 'signal_altstack', 'signal_handlers', 'signal_restart',
                'signal_suspend', 'surroundings', 'thread_life', 'threads', 'threads_contended',
                'vdso']
  programs += {name: {'sources': files(name + '.c')}}
endforeach
exercise = static_library('exercise', 'exercise.c', include_directories: root,
  override_options: plain)
announce_flags = []
subdir(host_arch)

announce = static_library('announce', 'announce.c', c_args: announce_flags, include_directories: root,
  override_options: plain)
foreach name, program : programs
  test_depends += executable(name, program['sources'], include_directories: root,
    c_args: program.get('flags', []), link_args: program.get('link', ['-Wl,-z,now']),
    link_with: program.get('libraries', []), link_whole: announce,
    build_rpath: program.get('rpath', ''), override_options: plain)
endforeach

if has_i386_libc
  subdir('i386')
endif
