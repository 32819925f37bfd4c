import sys,time,numpy as np,segpipe
from pathlib import Path
from PIL import Image
from segpipe.report.scores import score
from segpipe.files.labels import read_truths
from skimage.segmentation import felzenszwalb
ps=sorted(Path('/work/shared/data/bsds500',sys.argv[1]).glob('*.jpg'))[::int(sys.argv[2])]
rows=[];pl=[]
for i,p in enumerate(ps):
    im=np.asarray(Image.open(p).convert('RGB')); t=time.process_time(); r=segpipe.segment(im); t=time.process_time()-t
    f=np.nan
    if i%5==1: f=time.process_time(); felzenszwalb(im,300,1.5,500); f=time.process_time()-f
    s=score(r.labels,read_truths(p.with_suffix('.npz'),im.shape[:2]))
    rows.append((*s,t,t/f,len(r.models)))
    if r.facts.get('plain'): pl.append((p.stem,round(s[0],2)))
rows=np.array(rows);print(rows.mean(0).round(4),np.nanmedian(rows,0)[3:].round(3),'one',(rows[:,-1]==1).sum(),pl)
