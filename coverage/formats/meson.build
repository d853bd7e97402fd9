core_sources += files('drcov.c',  'folder.c', 'html.c', 'json.c', 'json_frontier.c',
  'lcov.c', 'markdown.c', 'phrases.c', 'table.c')

# The files of page/, as C strings.
page_assets = configuration_data()
foreach name : ['head.html', 'body.html', 'style.css', 'data.js', 'charts.js', 'listing.js', 'main.js']
  text = import('fs').read('page' / name)
  page_assets.set('PAGE_' + name.underscorify().to_upper(),
    '"' + text.replace('\\', '\\\\').replace('?', '\\?').replace('"', '\\"').replace('\n', '\\n') + '"')
endforeach
configure_file(output: 'page_assets.h', configuration: page_assets)
