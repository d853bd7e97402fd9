cli_sources = files(
  # parsing and dispatch
  'commands.c', 'help.c', 'log.c', 'main.c', 'options.c', 'preload.c', 'typos.c',
  # shared by several commands
  'coverage_files.c', 'replay_options.c', 'foreground.c', 'progress.c', 'reports.c', 'saved_target.c',
  # running a target
  'afl.c', 'doctor.c', 'doctor_text.c', 'dropin.c', 'run.c',
  # recordings
  'decode.c', 'decode_report.c',
  # coverage reports
  'cov.c', 'diff.c', 'frontier.c', 'merge.c',
  # servers
  'seeds.c', 'send.c',
  # campaigns and crashes
  'fuzz.c', 'fuzz_watch.c', 'regress.c', 'resume.c', 'solve.c', 'solve_report.c', 'triage.c',
  'bucket_replay.c', 'debug.c', 'reproduce.c',
)
