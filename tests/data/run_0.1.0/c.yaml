plugins: length.py
task: length
