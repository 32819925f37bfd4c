import numpy as np, segpipe, pickle
from pathlib import Path
from segpipe import groups
from segpipe.imaging import enlarge
from segpipe_plugins.solvers.cells import on_cells
from segpipe_plugins.regularizers.cues import total_evidence
for p in sorted(Path('/work/shared/data/bsds500/train').glob('*.jpg')):
  pr=segpipe.prepare(p); e=pr.energy; s=e.sites; c=on_cells(e,1200).cells.astype(int); n=c.max()+1
  potts=e.regularizers[0]; E=s.neighbours().astype(int); E=E[c[E[:,0]]!=c[E[:,1]]]
  ev=np.array([total_evidence([q],s,E) for q in potts.cues])
  a,b=np.sort(c[E],1).T; u,inv=np.unique(a*n+b,return_inverse=True)
  G=groups.by_label(c); H=[(G@t.statistics(t.samples(s))).toarray().astype(np.int32) for t in e.term.terms]
  full=enlarge(c.reshape(s.layers.shape),pr.scene.image.shape[:2]).ravel()
  T=[]
  for k,t in enumerate(np.load(p.with_suffix('.npz'))['segmentations']):
    t=np.unique(t.ravel(),return_inverse=True)[1]; m=np.bincount(full*(t.max()+1)+t,minlength=n*(t.max()+1)).reshape(n,-1); i,j=m.nonzero(); T.append(np.c_[np.full(len(i),k),i,j,m[i,j]])
  o=(2*s.positions+1)/np.array(s.layers.shape)-1
  pickle.dump(dict(id=p.stem,cells=c.reshape(s.layers.shape),n=np.bincount(c),pairs=np.c_[u//n,u%n],inv=inv,E=E,ev=ev,level=(E[:,1]-E[:,0]>1),r2=(o**2).sum(1)[E[:,0]],H=H,T=np.vstack(T),lab=s.layers['lab']),open(f'/tmp/deepcache/{p.stem}.pk','wb'))
