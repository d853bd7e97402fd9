server_threads = dependency('threads')
test_depends += [
  executable('isolate', 'programs/isolate.c', override_options: as_target),
  executable('real-peer', 'programs/real_peer.c', override_options: as_target),
  executable('vault', 'programs/vault.c', override_options: as_target),
  executable('vault-fixed', 'programs/vault.c', c_args: '-DFIXED', override_options: as_target),
  executable('server', 'programs/server.c', dependencies: server_threads,
    override_options: as_target),
  executable('server-static', 'programs/server.c', dependencies: server_threads,
    link_args: '-static', override_options: as_target),
]

test_programs += {
  'network': files('isolated.c', 'test_messages.c', 'test_servers.c', 'test_simulation.c',
    'test_sequences.c', 'test_tools.c', '../../campaign/mutator.c'),
}
