# A segpipe run, with every option as resolved. `segpipe run` on this file repeats it.
inputs:
- /home/user/project/in/a.txt
- /home/user/project/in/b.txt
plugins:
- plugins/length.py
task:
  length:
    times: 2
seed: 0
versions:
  segpipe: 0.1.0
  numpy: 2.4.6
  scipy: 1.17.1
  numba: 0.68.1
  PyMaxflow: 1.3.2
  pillow: 13.1.0
