import sys,time,numpy as np,segpipe
from pathlib import Path
from PIL import Image
from segpipe.report.scores import score
from segpipe.files.labels import read_truths
from segpipe import groups,Solution
from segpipe_plugins.solvers.cells import on_cells
R=[]
for p in sorted(Path('/work/shared/data/bsds500/train').glob('*.jpg'))[::2]:
    im=np.asarray(Image.open(p).convert('RGB')); T=read_truths(p.with_suffix('.npz'),im.shape[:2])
    r=segpipe.segment(im,plain=False); P=segpipe.prepare(im,working_size=160000); l=r.labels.ravel()-1
    e=P.energy.scaled(r.facts['strength']*.8); m=e.fit(groups.by_label(l))
    a=P.pipeline.solve(e,Solution(m,l,[])).labels; b=e.expand_near_boundaries(m,l,3)
    R.append([x for y in (l,a,b) for x in score(y.reshape(im.shape[:2])+1,T)])
print(np.mean(R,0).round(3))
