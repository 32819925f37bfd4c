import sys,time,numpy as np,segpipe
from pathlib import Path
from PIL import Image
from segpipe.report.scores import score
from segpipe.files.labels import read_truths
ps=sorted(Path('/work/shared/data/bsds500/train').glob('*.jpg'))[::5]
rng=np.random.default_rng(0);R=[]
u=lambda x:np.clip(x,0,255).round().astype('u1')
for p in ps:
    im=np.asarray(Image.open(p).convert('RGB')); T=read_truths(p.with_suffix('.npz'),im.shape[:2])
    a=segpipe.segment(im).labels; f=im.astype(float)
    row=[score(segpipe.segment(u(x)).labels,a[None])[0] for x in (f+rng.normal(0,.4,im.shape),f+10,f*.9)]
    row+=[score(segpipe.segment(im[5:,5:]).labels,a[None,5:,5:])[0],score(a,T)[0]]
    row+=[score(segpipe.segment(im,working_size=w).labels,T)[0] for w in (77000,160000)]
    R.append(row)
print('noise offset gain crop | 38k 77k 154k',np.mean(R,0).round(3))
