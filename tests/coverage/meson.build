test_programs += {'coverage': files('fixture.c', 'test_counts.c', 'test_cov.c', 'test_files.c',
  'test_filters.c', 'test_formats.c', 'test_frontier.c', 'test_lines.c', 'test_overview.c',
  'test_symbols.c', 'test_usage.c', 'test_versions.c')}
