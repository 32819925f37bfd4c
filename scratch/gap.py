import pickle,numpy as np,segpipe,collections
from scipy.spatial import KDTree
from scipy import ndimage as N
from segpipe_plugins.solvers.hierarchy import Hierarchy
rng=np.random.default_rng(0);Y,X=np.indices((500,500))
C=[(k,sc.image) for k,sc,l,t in pickle.load(open('/tmp/plain_cache.pkl','rb')) if k not in('fluorescence','discs','print','noisy_discs','porous_volume')]
for n in 30,100,300:
  t=KDTree(rng.uniform(0,500,(n,2))).query(np.dstack([Y,X]))[1]
  for c in 1,3:
    for s in 0,10: C.append((f'vor{n}_{c}',(N.gaussian_filter(rng.uniform(20,235,(n,c))[t],(s/10,s/10,0))+rng.normal(0,s,(500,500,c))).clip(0,255).astype('u1')))
C.append(('ramp2d',np.dstack([X/2,Y/2,X*0+100]).astype('u1')))
R=collections.defaultdict(list)
for k,im in C:
    p=segpipe.prepare(im,channel_axis=-1,range=(0,255)); s=Hierarchy.of(p.energy,1200,p.pipeline.rng()).strengths[::-1].clip(.02,1)
    n=np.arange(15,int(len(s)/1.25)); g=s[n]/s[(n*1.25).astype(int)]; R[k].append((g.max(),n[g.argmax()]))
for k,r in R.items(): print(k,' '.join('%.1f@%d'%x for x in sorted(r)[-6:]))
