from real import *
import sys
print(np.mean([sc(prep(p).solve().labels,np.load(p.with_suffix('.npz'))['segmentations']) for p in paths(sys.argv[1])],0))
