# A freestanding image that is built into the supervisor, which loads it into each target.
agent_image = executable('hwcov-agent',
  files('annotations.c', 'comparisons.c'),
  files('clock.c', 'code.c', 'coverage.c', 'delivery.c', 'heap.c', 'input_path.c', 'input_watch.c',
    'interception.c', 'journal.c', 'journal_files.c',
    'journal_memory.c', 'journal_process.c', 'limits.c', 'link.c', 'main.c', 'memmove.c',
    'probes.c', 'pt_writer.c', 'server.c', 'signals.c', 'snapshot.c', 'syscalls.c', 'tasks.c',
    'threads.c', 'worker.c'),
  files('bpf.c', 'compat.c', 'debuggers.c', 'deferred.c', 'filters.c', 'parent.c',
    'user_dispatch.c'),
  machine_sources,
  include_directories: root,
  pie: true,
  c_args: ['-mgeneral-regs-only', '-fno-stack-protector', '-fno-strict-aliasing',
    '-fno-asynchronous-unwind-tables', '-U_FORTIFY_SOURCE', '-fno-sanitize=all',
    machine_c_args],
  link_args: ['-nostdlib', '-static-pie', '-Wl,-e,agent_start', '-Wl,-z,norelro',
    '-Wl,-z,noseparate-code'],
  gnu_symbol_visibility: 'hidden',
  override_options: ['b_sanitize=none', 'b_coverage=false', 'b_lto=false',
    'optimization=2'])

# Compilers do not report what .incbin reads, so this file is made anew whenever the image is.
core_sources += custom_target('agent-embedded', input: ['embed.S', agent_image],
  output: 'embedded.S',
  command: [find_program('sed'), '-n', '-e', 's|AGENT_IMAGE_PATH|"@INPUT1@"|', '-e', 'w @OUTPUT@',
    '@INPUT0@'])
