import sys; sys.path.insert(0,'scratch')
from look import *
import plain_structure as ps
u=lambda x:np.clip(x,0,255).round().astype('u1')
for k in 'fluorescence','stained':
  R=[];A=[]
  for p in sorted((D/'nuclei'/k).glob('????????.png'))[int(sys.argv[1])::2]:
    im=np.asarray(Image.open(p));t=np.asarray(Image.open(str(p)[:-4]+'_truth.png'));f=im*1.
    rs=[segpipe.segment(u(x)) for x in (f,f+10,f*.9)]+[segpipe.segment(im,working_size=200000),segpipe.segment(im[5:,5:])]
    R.append([ps.found(r.regions,t[-r.labels.shape[0]:,-r.labels.shape[1]:]) for r in rs]);
    if len(np.unique(t))==126: print('125:',np.array(R[-1])*125)
    if np.ptp(R[-1])>.25: print(p.stem,np.round(R[-1],2),[(len(r.models),int(r.facts.get('plain',0))) for r in rs]) if len(sys.argv)>2 else 0
  R=np.array(R);print(k,R.mean(0).round(3),abs(R-R[:,:1]).mean(0).round(3))
