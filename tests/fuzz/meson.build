# Every build compiles the harnesses; scripts/fuzz-parsers links and runs them.
foreach name : ['coverage_file', 'elf', 'etm', 'ijon', 'pages', 'perf_data', 'pt', 'recording',
                'snapshot', 'triage']
  harness = static_library(name + '-harness', name + '.c', dependencies: core)
  executable(name, link_whole: harness, dependencies: core, link_args: '-fsanitize=fuzzer',
    build_by_default: false)
endforeach
