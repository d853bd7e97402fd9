core_sources += files('afl/client.c', 'afl/cmplog.c', 'afl/handshake.c', 'afl/input.c',
  'afl/milestones.c', 'afl/screening.c', 'afl/server.c', 'afl/status.c')
core_sources += files('contest/contest.c', 'contest/dispute.c', 'contest/side.c')
core_sources += files('feedback/feedback.c', 'feedback/labels.c',
  'feedback/probes.c')
core_sources += files('files/landlock.c', 'files/start_files.c',
  'files/store.c', 'files/temporary.c')
core_sources += files('harness/call.c', 'harness/harness.c', 'harness/search.c',
  'harness/stripped.c')
core_sources += files('input/corpus.c')
core_sources += files('input/exchange.c', 'input/messages.c', 'input/socket.c', 'process/serving.c')
core_sources += files('input/delivery.c', 'input/file.c', 'input/history.c', 'input/name.c')
core_sources += files('process/environment.c', 'process/executable.c', 'process/follow.c',
  'process/handover.c', 'process/heap.c', 'process/heap_names.c', 'process/layouts.c',
  'process/heap_private.c', 'process/heap_static.c', 'process/inject.c', 'process/keeper.c',
  'process/launch.c', 'process/listener.c', 'process/loop.c', 'process/pages.c',
  'process/namespaces.c', 'process/notices.c',
  'process/program.c', 'process/requests.c', 'process/run.c', 'process/service.c',
  'process/session.c', 'process/timeline.c', 'process/tracee.c', 'process/unpacked.c')
core_sources += files('process/early_calls.c', 'process/early_returns.c',
  'process/patches.c', 'process/vdso.c')
core_sources += files('process/companions.c', 'process/release.c')
core_sources += files('process/loader.c', 'process/replace.c')
core_sources += files('runner/policy.c', 'runner/repeat.c', 'runner/review.c', 'runner/runner.c', 'runner/uninit.c')
core_sources += files('runner/ending.c', 'teardown/flow.c', 'teardown/search.c',
  'teardown/sites.c', 'teardown/static_exit.c', 'teardown/rehearsal.c')
core_sources += files('target_options.c')
core_sources += files('stack/frame.c', 'stack/runtimes.c', 'stack/unwind.c')
core_sources += files('process/objects.c', 'process/retirement.c')
core_sources += configure_file(output: 'syscall_names.h', capture: true,
  command: [find_program('syscall-names'), cc.cmd_array()])
core_sources += files('runner/patch_trial.c')
core_sources += files('process/initial_stack.c', 'process/sysroot.c', 'process/sysroot_calls.c',
  'process/sysroot_exec.c')
core_sources += files('process/preloads.c')
