label_sources = files('labels/absent.c', 'uninit/absent.c')
if has_labels
  label_sources = files('labels/cells.c', 'labels/events.c', 'labels/input.c', 'labels/labels.c',
    'labels/nodes.c', 'labels/numbers.c', 'labels/routines.c', 'labels/simplify.c',
    'labels/syscalls.c', 'labels/tables.c', 'labels/texts.c')
  label_sources += files('uninit/marks.c', 'uninit/routines.c', 'uninit/syscalls.c',
    'uninit/uninit.c', 'tools/following.c')
endif

agent_sources = [
  files('adoption.c', 'handler.c', 'main.c'),
  files('core/call_lock.c', 'core/core.c', 'core/ids.c',
    'core/interception.c', 'core/journal.c', 'core/limits.c', 'core/link.c',
    'core/memmove.c', 'core/threads.c'),
  files('signal/deferred.c', 'signal/delivery.c', 'signal/signals.c'),
  files('code/hiding.c'),
  files('code/code.c', 'code/coverage.c', 'code/patches.c', 'code/pt_writer.c'),
  files('tools/annotations.c', 'tools/comparisons.c', 'tools/heap.c', 'tools/objects.c',
    'tools/probes.c'),
  files('world/descriptor_journal.c', 'world/descriptors.c', 'world/input.c',
    'world/output.c'),
  files('world/clock.c', 'world/cpu_time.c', 'world/file_times.c', 'world/random.c',
    'world/timeline.c', 'world/timers.c', 'world/waits.c'),
  files('files/copy.c', 'files/entries.c', 'files/files.c', 'files/listing.c', 'files/paths.c',
    'files/place.c', 'files/resolve.c', 'files/sockets.c', 'files/status.c', 'files/sysroot.c'),
  files('snapshot/attic.c', 'snapshot/brk.c', 'snapshot/memory.c', 'snapshot/objects.c',
    'snapshot/presence.c', 'snapshot/regions.c', 'snapshot/shared.c', 'snapshot/streams.c',
    'snapshot/process.c', 'snapshot/snapshot.c'),
  files('snapshot/parking.c', 'snapshot/registrations.c', 'snapshot/threads.c'),
  files('network/addresses.c', 'network/handles.c', 'network/idle.c', 'network/network.c',
    'network/options.c', 'network/peer.c', 'network/readiness.c', 'network/scheduler.c',
    'network/sockets.c', 'network/tasks.c', 'network/transfer.c', 'network/waits.c',
    'network/alarms.c', 'network/stalls.c'),
  files('run/locations.c', 'run/redirects.c', 'run/server.c', 'run/start.c', 'run/worker.c'),
  files('syscall/bpf.c', 'syscall/compat.c', 'syscall/debuggers.c', 'syscall/dispatch.c',
    'syscall/filters.c', 'syscall/memory.c', 'syscall/parent.c', 'syscall/process.c',
    'syscall/futex.c', 'syscall/identity.c', 'syscall/proc_ids.c',
    'syscall/settings.c', 'syscall/table.c', 'syscall/tasks.c', 'syscall/user_dispatch.c'),
  label_sources,
  machine_sources,
]
agent_i386_sources = files('run/hook_imports.c')

# {name: [its own sources, flags]}. The second builds a fifth faster without debug information.
agent_kinds = {'agent': [machine_64_sources, []]}
if has_i386
  agent_kinds += {
    'agent_i386': [[machine_i386_sources, agent_i386_sources], ['-DAGENT_I386=1', '-g0']],
  }
endif

# Freestanding images that are built into the supervisor, which loads one into each target.
agent_images = {}
foreach name, kind : agent_kinds
  image = executable('hwcov-' + name.replace('_', '-'), agent_sources, kind[0],
    include_directories: root,
    pie: true,
    c_args: ['-mgeneral-regs-only', '-fno-stack-protector', '-fno-strict-aliasing',
      '-fno-asynchronous-unwind-tables', '-U_FORTIFY_SOURCE', '-fno-sanitize=all',
      machine_c_args, kind[1]],
    link_args: ['-nostdlib', '-static-pie', '-Wl,-e,agent_start', '-Wl,-z,norelro',
      '-Wl,-z,noseparate-code'],
    gnu_symbol_visibility: 'hidden',
    override_options: ['b_sanitize=none', 'b_coverage=false', 'b_lto=false',
      'optimization=2'])
  agent_images += {name: image}

  # Compilers do not report what .incbin reads, so this file is made anew whenever the image is.
  core_sources += custom_target(name + '-embedded', input: ['embed.S', image],
    output: name + '_embedded.S',
    command: [find_program('sed'), '-n', '-e', 's|IMAGE_PATH|"@INPUT1@"|',
      '-e', 's|IMAGE_NAME|' + name + '_image|', '-e', 'w @OUTPUT@', '@INPUT0@'])
endforeach
agent_image = agent_images['agent']
