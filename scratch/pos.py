import numpy as np,cv2
from segpipe_plugins.deep.dinov2 import Dinov2
rng=np.random.default_rng(0); o={}
N=168
def pink(): return (128+sum(cv2.resize(rng.normal(size=(k,k,3))*8+rng.normal(size=(k,k,1))*18,(N,N),interpolation=2) for k in (10,20,40,80,160))).clip(0,255)
def leaves():
  im=np.zeros((N,N,3))
  for r in np.sort(2/rng.uniform(.003,1,3000)**.5)[::-1]: cv2.circle(im,rng.integers(N,size=2).tolist(),int(r),(rng.uniform(40,200)+rng.normal(0,15,3)).tolist(),-1)
  return cv2.GaussianBlur(im,(0,0),.7)
def flat(): return np.zeros((N,N,3))+rng.uniform(0,255,3)+rng.normal(0,rng.uniform(0,30),(N,N,1))
F=Dinov2(patches=144)
for g in pink,leaves,flat: o[g.__name__]=np.array([F._vectors(g().astype('f'))/100 for _ in range(8)])
np.savez('/tmp/deepcache/pos2.npz',**o)
