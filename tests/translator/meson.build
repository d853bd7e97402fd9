if has_codegen
  test_programs += {'translator': files(host_arch / 'test_tool.c', host_arch / 'sample.S')}
endif
