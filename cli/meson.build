cli_sources = files('commands.c', 'help.c', 'main.c', 'options.c', 'progress.c', 'target_options.c')

# running a target
cli_sources += files('afl.c', 'doctor.c', 'doctor_text.c', 'dropin.c', 'foreground.c', 'run.c')
cli_sources += files('doctor_hardware.c')

# recordings
cli_sources += files('decode.c', 'decode_report.c')

# coverage reports
cli_sources += files('cov.c', 'diff.c', 'frontier.c', 'merge.c', 'reports.c')

# campaigns and crashes
cli_sources += files('fuzz.c', 'fuzz_watch.c', 'regress.c', 'triage.c', 'triage_shared.c')
cli_sources += files('saved_target.c')
