from real import *
import sys, yaml, shutil
from PIL import Image
from segpipe.contracts.task import Batch, Job
from segpipe.api import _pipeline
ps=[paths()[i] for i in (13,14,15,10,26,25,0,1,197,63,79,134,94,106,186,199,187,112)]
import segpipe_plugins.tasks.segment.task as T
old=T.Segment._problem
def new(self,data,*a): now['id']=Path(data).stem; return old(self,data,*a)
T.Segment._problem=new
col=np.array([[0,0,0],[230,25,75],[60,180,75],[255,225,25],[0,130,200],[245,130,48],[145,30,180],[70,240,240],[240,50,230],[210,245,60],[250,190,212],[0,128,128],[220,190,255],[170,110,40]]*3,'u1')
rows=[[np.asarray(Image.open(p)) for p in ps]]
for c in sys.argv[2:]:
  cfg=yaml.safe_load(open(sys.argv[1])); o=yaml.safe_load(c); pl=_pipeline(cfg,o); t=time.process_time()
  m=pl.task.fit_batch(Batch([Job(p,pl,float,()) for p in ps],pl)); import json; m=[x['model']['mean'] for x in json.loads(m)]
  rows.append([col[segpipe.segment(p,cfg,**o|dict(models=m)).labels] for p in ps]); print(c,len(m),time.process_time()-t)
im=np.vstack([np.hstack([cv2.resize(a,(180,125),interpolation=0) for a in r[h:h+9]]) for h in (0,9) for r in rows]); Image.fromarray(im).save('/tmp/deep1.png')
