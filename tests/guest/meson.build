# Programs for tests/guest/run. The stand-ins single-step them, so they bind early, and where
# the dynamic loader would be traced too, a static one serves.
guest_options = ['b_sanitize=none', 'b_coverage=false']
executable('subject', 'subject.c', known_flow_source, include_directories: root,
  c_args: '-DWITH_PLUG_INS', link_args: '-Wl,-z,now', override_options: guest_options)
executable('subject-static', 'subject.c', known_flow_source, include_directories: root,
  link_args: '-static-pie', override_options: guest_options)
shared_module('flow', known_flow_source, link_args: '-nostdlib', override_options: guest_options)

if host_arch == 'aarch64'
  subdir('aarch64')
endif
