# The agent's own objects, in a test's process. The supervisor stays out, as the two share names.
# On AArch64 the agent keeps a register to itself, which Criterion's code would not leave alone.
if host_arch == 'x86_64'
  test('agent', executable('test-agent',
    files('host.c', 'test_buffers.c', 'test_descriptors.c', 'test_table.c', 'test_threads.c'),
    objects: agent_image.extract_all_objects(recursive: false),
    include_directories: root, dependencies: criterion), args: ['--jobs=2'])
endif
