# Every build compiles the harnesses; scripts/fuzz-parsers links and runs them.
cli_parts = {'saved_target': files('../../cli/saved_target.c')}
foreach name : ['capture', 'coverage_file', 'elf', 'etm', 'frames', 'ijon', 'location', 'pages', 'perf_data',
                'pt', 'recording', 'saved_target', 'snapshot', 'symbol_list', 'triage']
  harness = static_library(name + '-harness', name + '.c', dependencies: core)
  executable(name, cli_parts.get(name, []), link_whole: harness, dependencies: core,
    link_args: '-fsanitize=fuzzer', build_by_default: false)
endforeach
