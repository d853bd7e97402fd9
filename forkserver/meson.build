core_sources += files('target_options.c')
core_sources += files('afl/client.c', 'afl/cmplog.c', 'afl/handshake.c', 'afl/input.c',
  'afl/milestones.c', 'afl/screening.c', 'afl/server.c', 'afl/status.c')
core_sources += files('contest/contest.c', 'contest/dispute.c', 'contest/side.c')
core_sources += files('feedback/feedback.c', 'feedback/labels.c', 'feedback/probes.c')
core_sources += files('files/landlock.c', 'files/start_files.c', 'files/store.c',
  'files/temporary.c')
core_sources += files('harness/call.c', 'harness/harness.c', 'harness/search.c',
  'harness/stripped.c')
core_sources += files('input/corpus.c', 'input/delivery.c', 'input/exchange.c', 'input/file.c',
  'input/history.c', 'input/messages.c', 'input/name.c', 'input/socket.c')
core_sources += files('process/companions.c', 'process/early_calls.c', 'process/early_returns.c',
  'process/environment.c', 'process/executable.c', 'process/follow.c', 'process/handover.c',
  'process/heap.c', 'process/heap_names.c', 'process/heap_private.c', 'process/heap_static.c',
  'process/initial_stack.c', 'process/inject.c', 'process/keeper.c', 'process/launch.c',
  'process/layouts.c', 'process/listener.c', 'process/loader.c', 'process/loop.c',
  'process/namespaces.c', 'process/notices.c', 'process/objects.c', 'process/pages.c',
  'process/patches.c', 'process/preloads.c', 'process/program.c', 'process/release.c',
  'process/replace.c', 'process/requests.c', 'process/retirement.c', 'process/run.c',
  'process/service.c', 'process/serving.c', 'process/session.c', 'process/sysroot.c',
  'process/sysroot_calls.c', 'process/sysroot_exec.c', 'process/timeline.c', 'process/tracee.c',
  'process/unpacked.c', 'process/vdso.c')
core_sources += files('runner/ending.c', 'runner/patch_trial.c', 'runner/policy.c',
  'runner/repeat.c', 'runner/review.c', 'runner/runner.c', 'runner/uninit.c')
core_sources += files('stack/frame.c', 'stack/runtimes.c', 'stack/unwind.c')
core_sources += files('teardown/flow.c', 'teardown/rehearsal.c', 'teardown/search.c',
  'teardown/sites.c', 'teardown/static_exit.c')
core_sources += configure_file(output: 'syscall_names.h', capture: true,
  command: [find_program('syscall-names'), cc.cmd_array()])
