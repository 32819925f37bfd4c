from real import *
from segpipe import groups
from segpipe.imaging import enlarge
from segpipe_plugins.solvers.cells import on_cells
from segpipe_plugins.regularizers.cues import total_evidence,Cue
from segpipe_plugins.deep.snapping import CUES
C=[]
for p in paths():
  pr=prep(p); e=pr.energy; s=e.sites; c=on_cells(e,1200).cells.astype(int); n=c.max()+1
  E=s.neighbours().astype(int); E=E[c[E[:,0]]!=c[E[:,1]]]; F=s.features(['dinov2'])/100
  ev=np.array([total_evidence([q],s,E) for q in (*CUES,Cue(of='dinov2',sigma=0),Cue(of='dinov2',kind='step',sigma=0),Cue(of='dinov2',sigma=1))]+[np.linalg.norm(F[E[:,0]]-F[E[:,1]],axis=1)])
  a,b=np.sort(c[E],1).T; u,inv=np.unique(a*n+b,return_inverse=True)
  G=groups.by_label(c); t=e.term.terms[0]; H=[(G@t.statistics(t.samples(s))).toarray().astype(np.int32),np.bincount(c).astype(np.int32)[:,None]]
  full=enlarge(c.reshape(s.layers.shape),pr.scene.image.shape[:2]).ravel(); T=[]
  for k,t in enumerate(np.load(p.with_suffix('.npz'))['segmentations']):
    t=np.unique(t.ravel(),return_inverse=True)[1]; m=np.bincount(full*(t.max()+1)+t,minlength=n*(t.max()+1)).reshape(n,-1); i,j=m.nonzero(); T.append(np.c_[np.full(len(i),k),i,j,m[i,j]])
  o=(2*s.positions+1)/np.array(s.layers.shape)-1
  d=dict(id=p.stem,cells=c.reshape(s.layers.shape),n=np.bincount(c),pairs=np.c_[u//n,u%n],inv=inv,ev=ev[:8],level=(E[:,1]-E[:,0]>1),r2=(o**2).sum(1)[E[:,0]],H=H,T=np.vstack(T))
  f=((G@F)/d['n'][:,None]).astype('f'); k=coarse(d,[f*1.5,f],300)
  l=k['cells'].ravel(); k['ev']=ev[:,l[E[:,0]]!=l[E[:,1]]]; k['f']=k['fs'][1]; del k['cells'],k['ds'],k['fs']; C.append(k)
pickle.dump(C,open('/tmp/deepcache/real.pkl','wb'))
