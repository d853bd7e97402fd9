core_sources += files('cobertura.c', 'drcov.c', 'folder.c', 'html.c', 'html_code.c',
  'html_frontier.c', 'json.c', 'json_frontier.c', 'lcov.c', 'markdown.c', 'phrases.c', 'summary.c',
  'table.c', 'versions.c')

# The files of page/, as C strings. The scripts become one, in this order.
page_files = {
  'HEAD': ['head.html'], 'BODY': ['body.html'], 'STYLE': ['style.css'],
  'SCRIPT': ['data.js', 'address.js', 'widgets.js', 'treemap.js', 'growth.js', 'overview.js',
             'frontier.js', 'conditions.js', 'listing.js', 'function.js', 'main.js'],
}
page_assets = configuration_data()
foreach macro, names : page_files
  text = ''
  foreach name : names
    text += import('fs').read('page' / name)
  endforeach
  page_assets.set('PAGE_' + macro,
    '"' + text.replace('\\', '\\\\').replace('?', '\\?').replace('"', '\\"').replace('\n', '\\n') + '"')
endforeach
configure_file(output: 'page_assets.h', configuration: page_assets)
