# The python3 on PATH is often one without the system's packages, so each candidate is asked.
python_probe = '''
import importlib.util, sys
needed = ("tomllib", "rich", "numpy", "scipy", "matplotlib", "jinja2")
print(sys.executable)
print(", ".join(name for name in needed if not importlib.util.find_spec(name)) or "nothing")
'''
lfx_python = ''
python_lacks = ''
foreach name : ['python3', '/usr/bin/python3']
  candidate = find_program(name, native: true, required: false)
  if candidate.found() and python_lacks != 'nothing'
    answer = run_command(candidate, '-c', python_probe, check: false)
    if answer.returncode() == 0
      lfx_python = answer.stdout().split('\n')[0]
      python_lacks = answer.stdout().split('\n')[1]
    endif
  endif
endforeach

if python_lacks != 'nothing'
  problem = lfx_python == '' ? 'there is no python3' : lfx_python + ' lacks ' + python_lacks
  if get_option('tools').enabled()
    error('cannot build the lfx command: ' + problem)
  endif
  warning('leaving out the lfx command: ' + problem)
  subdir_done()
endif

configure_file(
  input: 'lfx.in',
  output: 'lfx',
  configuration: {
    'PYTHON': lfx_python,
    'PACKAGE_PARENT': meson.project_source_root() / 'python',
    'BENCH': '../bench/lfx-bench',
    'CHECK': '../check/lfx-check',
    'SWEEPS': meson.project_source_root() / 'sweeps',
    'MACHINES': meson.project_source_root() / 'machines',
    'INCLUDE': meson.project_source_root() / 'include',
    'HAS_EXPLORER': build_explorer.to_int(),
    'EXPLORE': '../check/explore/lfx-explore',
    'SIMULATE': '../bench/simulate/lfx-simulate',
    'MACHINE': meson.project_source_root() / 'machine',
    'ADAPTERS': meson.project_source_root() / 'queues/adapters',
  },
)

install_data(
  configure_file(
    input: 'lfx.in',
    output: 'lfx.installed',
    configuration: {
      'PYTHON': lfx_python,
      'PACKAGE_PARENT': from_bindir['data'],
      'BENCH': 'lfx-bench',
      'CHECK': 'lfx-check',
      'SWEEPS': from_bindir['data'] / 'sweeps',
      'MACHINES': from_bindir['data'] / 'machines',
      'INCLUDE': from_bindir['include'],
      'HAS_EXPLORER': build_explorer.to_int(),
      'EXPLORE': 'lfx-explore',
      'SIMULATE': 'lfx-simulate',
      'MACHINE': from_bindir['data'] / 'machine',
      'ADAPTERS': from_bindir['data'] / 'adapters',
    },
  ),
  rename: 'lfx',
  install_dir: get_option('bindir'),
  install_mode: 'rwxr-xr-x',
)
install_subdir(
  '../python/lfxlab',
  install_dir: data_dir,
  exclude_directories: [
    '__pycache__',
    'compiling/__pycache__',
    'explore/__pycache__',
    'report/__pycache__',
    'report/figures/__pycache__',
    'running/__pycache__',
    'simulate/machines/__pycache__',
    'simulate/__pycache__',
    'stats/__pycache__',
    'sweep/__pycache__',
    'vm/__pycache__',
  ],
)
install_subdir('../sweeps', install_dir: data_dir / 'sweeps', strip_directory: true)
install_subdir('../machines', install_dir: data_dir / 'machines', strip_directory: true)
