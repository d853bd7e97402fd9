test_programs += {'translator': files('test_tool.c', 'sample.S')}
