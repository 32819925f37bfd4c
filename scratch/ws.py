import sys,time,numpy as np,segpipe
sys.path.insert(0,"scratch");import hack
from pathlib import Path
from PIL import Image
from segpipe.report.scores import score
from segpipe.files.labels import read_truths
from segpipe_plugins.regularizers import cues
ps=sorted(Path('/work/shared/data/bsds500/train').glob('*.jpg'))[::2]
for a in sys.argv[1:]:
  o={'working_size':160000};exec(a);R=[]
  for p in ps:
    im=np.asarray(Image.open(p).convert('RGB')); T=read_truths(p.with_suffix('.npz'),im.shape[:2]);t=time.process_time()
    r=segpipe.segment(im,**o);R.append((*score(r.labels,T),len(r.models),float(r.energy)/1000,time.process_time()-t))
  print(a,np.mean(R,0).round(3).tolist(),flush=True)
