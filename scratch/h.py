import pickle,numpy as np,segpipe,sys
from skimage import data
from segpipe_plugins.solvers.hierarchy import Hierarchy
C=[(k,sc.image) for k,sc,l,t in pickle.load(open('/tmp/plain_cache.pkl','rb')) if l.max()==1 and k in 'noise texture stack stackz grass gravel porous porous_volume'.split()]
C+=[('gravel128',data.gravel()[:128,:128,None]),('grass128',data.grass()[:128,:128,None])]
for k,im in C:
    print(k,im.shape,end=' ')
    for st in 0,1:
        if st: a,b=np.quantile(im,[.001,.999]); im=((im-a)/(b-a)*255).clip(0,255)
        p=segpipe.prepare(im,channel_axis=-1,range=(0,255)); h=Hierarchy.of(p.energy,1200,p.pipeline.rng())
        print(h.strengths[::-1][[0,2,6,14,30]].round(3),end=' ')
    print()
